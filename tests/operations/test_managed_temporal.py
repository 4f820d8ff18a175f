"""A Temporal that denies its operator service to clients, as Temporal Cloud does."""

import socket
import subprocess

import pytest

from service.embedded import runtime
from service.embedded.process import LOOPBACK, free_port
from tests.support.servers import programs
from tests.support.waiting import eventually

CADDYFILE = """
{
    admin off
    auto_https off
    servers {
        protocols h1 h2c
    }
}
http://:%(port)d {
    bind %(host)s
    handle /temporal.api.operatorservice.v1.OperatorService/* {
        header Content-Type application/grpc
        header Grpc-Status 7
        header Grpc-Message "Request unauthorized."
        respond 200
    }
    handle {
        reverse_proxy h2c://%(temporal)s
    }
}
"""


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex((LOOPBACK, port)) == 0


@pytest.fixture
def managed(servers, tmp_path, monkeypatch):
    """The address of a proxy in front of the real server."""
    monkeypatch.setitem(runtime.VERSIONS, "caddy", "2")
    port = free_port()
    where = {"host": LOOPBACK, "port": port, "temporal": servers.temporal.address}
    (tmp_path / "Caddyfile").write_text(CADDYFILE % where)
    with subprocess.Popen(
        [programs("caddy") / "caddy", "run"], cwd=tmp_path, env={"HOME": tmp_path}
    ) as proxy:
        try:
            eventually(lambda: is_listening(port))
            yield f"{LOOPBACK}:{port}"
        finally:
            proxy.kill()


def test_with_the_search_attributes_made_everything_works(deploy, managed):
    deployment = deploy()
    deployment.settings["temporal_address"] = managed

    migrated = deployment.run("migrate")
    assert migrated.returncode == 0, migrated.stderr
    deployment.start("up")
    deployment.project().activate()
    checked = deployment.run("doctor")
    assert checked.returncode == 0 and "with the search attributes" in checked.stdout, checked.stdout


def test_without_them_each_command_says_how_to_make_them(deploy, managed, servers):
    deployment, bare = deploy(), servers.new_namespace()

    for command in ("migrate", "up", "doctor"):
        ended = deployment.run(command, temporal_address=managed, temporal_namespace=bare)
        said = " ".join((ended.stdout + ended.stderr).split())
        assert ended.returncode == 1
        assert f"tcld namespace search-attributes add --namespace {bare}" in said
        assert all(f"Handoff{name}=Keyword" in said for name in ("Project", "To", "State"))
