"""No Docker engine is needed: Compose reads the file, and its commands run as plain processes."""

import asyncio
import json
import os
import re
import shutil
import stat
import subprocess
import sys
import tomllib
from pathlib import Path
from uuid import uuid4

import httpx
import psycopg
import pytest

from service.embedded import runtime, temporal
from service.embedded.postgres import Postgres
from service.embedded.process import LOOPBACK, free_port
from service.settings import Settings
from tests.support.deployment import Deployment, Process
from tests.support.servers import programs, start
from tests.support.waiting import PATIENCE_SECONDS, eventually

ROOT = Path(__file__).parents[2]
OURS = ("migrate", "api", "worker")
ENGINE = {"HANDOFF_ENGINE_URL": "http://engine.invalid:4000"}


class Checkout:
    def __init__(self, folder, program):
        self.folder, self.program = folder, program
        shutil.copytree(ROOT / "deploy", folder / "deploy")
        (folder / "domain").mkdir()
        for name in ("docker-compose.yml", "Dockerfile", ".env.example", "domain/default_pipeline.toml"):
            shutil.copy(ROOT / name, folder / name)

    def make_env(self):
        return subprocess.run(["sh", self.folder / "deploy/make-env.sh"], capture_output=True, text=True)

    @property
    def secrets(self):
        return dict(re.findall(r"^(\w+)=(.*)$", (self.folder / ".env").read_text(), re.MULTILINE))

    def config(self, **variables):
        command = [self.program, "config", "--format=json"]
        variables |= {"HOME": str(self.folder), "PATH": os.defpath}
        return subprocess.run(command, cwd=self.folder, env=variables, capture_output=True, text=True)

    def services(self, **variables):
        read = self.config(**ENGINE | variables)
        assert (read.returncode, read.stderr) == (0, "")
        return json.loads(read.stdout)["services"]


@pytest.fixture
def bare(tmp_path, monkeypatch):
    monkeypatch.setitem(runtime.VERSIONS, "docker-compose", "5")
    return Checkout(tmp_path / "checkout", programs("docker-compose") / "docker-compose")


@pytest.fixture
def checkout(bare):
    assert bare.make_env().returncode == 0
    return bare


def test_there_is_no_built_in_secret(bare):
    shutil.copy(bare.folder / ".env.example", bare.folder / ".env")
    assert set(bare.secrets.values()) == {""}
    refused = bare.config(**ENGINE)
    assert refused.returncode and "deploy/make-env.sh" in refused.stderr


def test_the_secrets_are_random_private_and_never_replaced(checkout):
    made = checkout.secrets
    assert len(set(made.values())) == 6 and all(re.fullmatch("[0-9a-f]{64}", each) for each in made.values())
    assert stat.S_IMODE((checkout.folder / ".env").stat().st_mode) == 0o600
    assert checkout.make_env().returncode == 1 and checkout.secrets == made


def test_a_missing_engine_is_named(checkout):
    assert "HANDOFF_ENGINE_URL" in checkout.config().stderr


def test_ports_are_on_loopback_and_every_server_has_a_health_check(checkout):
    services = checkout.services(API_PORT="8400-8403")
    assert {port["host_ip"] for each in services.values() for port in each.get("ports", [])} == {LOOPBACK}
    servers = {name for name, each in services.items() if "restart" in each}
    assert servers == {name for name, each in services.items() if "healthcheck" in each}
    assert servers == {"postgres", "temporal", "temporal-ui", "temporal-ui-guard", "api", "worker"}
    assert "ports" not in services["worker"] and services["api"]["ports"][0]["published"] == "8400-8403"
    mounts = [mount for each in services.values() for mount in each.get("volumes", [])]
    assert all(Path(mount["source"]).exists() for mount in mounts if mount["type"] == "bind")


def test_every_handoff_process_gets_the_same_settings_and_no_other_service_s_password(checkout):
    with (checkout.folder / ".env").open("a") as file:
        file.write("HANDOFF_WEBHOOK_URL=http://receiver.invalid/hook\n")
    services = checkout.services()
    given = services["api"]["environment"]
    assert all(
        (services[name]["environment"], services[name]["volumes"]) == (given, services["api"]["volumes"])
        for name in OURS
    )
    assert given["HANDOFF_WEBHOOK_URL"] == "http://receiver.invalid/hook"
    for name in ("POSTGRES_PASSWORD", "TEMPORAL_DB_PASSWORD"):
        assert checkout.secrets[name] not in json.dumps(given)
    passed = {name.removeprefix("HANDOFF_").lower() for name in given}
    assert passed <= Settings.model_fields.keys()
    in_the_image, for_clients = {"home", "host"}, {"token"}
    for_other_servers = {"runtime_dir", "postgres_port", "temporal_port", "temporal_api_key"}
    left = Settings.model_fields.keys() - passed - in_the_image - for_clients - for_other_servers
    assert {name for name in left if not name.startswith("temporal_tls")} == set()


def test_only_workers_get_the_urls_to_notify(checkout):
    (checkout.folder / "notify.env").write_text("OPS_URL='json://user:pa$$@chat.invalid/#a'\n")
    services = checkout.services()
    assert [name for name, each in services.items() if "OPS_URL" in each.get("environment", {})] == ["worker"]


def test_the_image_is_built_from_every_package_and_from_no_secret():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    rules = [line for line in (ROOT / ".dockerignore").read_text().splitlines() if not line.startswith("#")]
    needed = {
        *project["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"],
        project["project"]["readme"],
    }
    assert rules[0] == "*"
    assert {rule[1:] for rule in rules if rule[0] == "!"} == needed | {"pyproject.toml", "constraints.txt"}


def test_temporal_is_tuned_and_closed_to_http_as_the_embedded_one_is():
    text = (ROOT / "deploy/temporal-dynamic-config.yaml").read_text()
    tuned = {
        f"--dynamic-config-value={key}={value}" for key, value in re.findall(r"(\S+):\n  - value: (.+)", text)
    }
    assert tuned == {
        each for each in (*temporal.TUNING, temporal.NO_HTTP_API) if each.startswith("--dynamic")
    }


def test_the_temporal_ui_is_reached_only_through_a_guard_that_holds_no_secret(checkout):
    services = checkout.services(TEMPORAL_UI_PORT="9233")
    ui, guard = services["temporal-ui"], services["temporal-ui-guard"]

    assert (
        "ports" not in ui and ui["environment"]["TEMPORAL_UI_PORT"] == ui["healthcheck"]["test"][-1] == "6666"
    )
    assert guard["command"][1:] == ["temporal-ui", "6666"]
    [port] = guard["ports"]
    assert (port["published"], str(port["target"])) == ("9233", guard["environment"]["HANDOFF_PORT"])
    assert not guard.get("volumes")
    assert not any(secret in json.dumps(guard) for secret in checkout.secrets.values())


def test_the_guard_serves_the_ui_to_its_own_names_and_pages_only(checkout, servers, tmp_path):
    guard = checkout.services(HANDOFF_TEMPORAL_UI_URL="https://ui.example")["temporal-ui-guard"]
    given = {name.removeprefix("HANDOFF_").lower(): each for name, each in guard["environment"].items()}
    command, port = [guard["command"][0], *servers.temporal.hidden_ui], free_port()
    _, _, *probe = guard["healthcheck"]["test"]

    def healthy():
        checked = subprocess.run(
            [sys.executable, *probe], env={"HANDOFF_PORT": str(port)}, capture_output=True
        )
        return checked.returncode == 0

    assert not healthy()
    with Process(command, tmp_path / "log", **given | {"port": port, "home": tmp_path}) as process:
        eventually(healthy)

        def status(headers):
            return httpx.get(f"{process.url}/api/v1/namespaces", headers=headers, trust_env=False).status_code

        assert [status({"Host": name}) for name in ("127.0.0.1:8233", "localhost", "ui.example")] == [200] * 3
        assert status({"Host": "rebound.example:8233", "Sec-Fetch-Site": "same-origin"}) == 403
        assert status({"Sec-Fetch-Site": "cross-site"}) == status({"Origin": "http://other.example"}) == 403
        assert process.stop() == 0


@pytest.fixture
def postgres(tmp_path):
    """With a superuser named as the image's is, since the script makes a role `handoff`."""
    server = Postgres(programs("postgresql"), tmp_path / "postgres", uuid4().hex)
    try:
        start(server)
        with psycopg.connect(server.url, autocommit=True) as connection:
            connection.execute("CREATE ROLE postgres LOGIN SUPERUSER PASSWORD 'test'")
        server.url = f"postgresql://postgres:test@{LOOPBACK}:{server.port}/postgres"
        with psycopg.connect(server.url, autocommit=True) as connection:
            connection.execute("ALTER ROLE handoff RENAME TO first")
        yield server
    finally:
        asyncio.run(server.stop())


def test_the_services_commands_and_health_checks_carry_a_handoff_through(
    checkout, postgres, servers, tmp_path
):
    services = checkout.services()
    folders = (programs("postgresql"), programs("temporalio-cli"), Path(sys.executable).parent, os.defpath)
    path = {"PATH": os.pathsep.join(map(str, folders)), "HOME": str(tmp_path)}

    def run(command, service, **local):
        given = {name: value for name, value in services[service]["environment"].items() if value}
        local = {name: str(value) for name, value in local.items()}
        return subprocess.run(
            command, env=given | path | local, capture_output=True, text=True, timeout=PATIENCE_SECONDS
        )

    def healthy(service, **local):
        kind, *command = services[service]["healthcheck"]["test"]
        return kind == "CMD" and run(command, service, **local).returncode == 0

    assert healthy("postgres", PGPORT=postgres.port)
    script = checkout.folder / "deploy/databases.sql"
    made = run(["psql", "-v", "ON_ERROR_STOP=1", "-f", script, postgres.url], "postgres")
    assert made.returncode == 0, made.stderr
    address = f"{LOOPBACK}:{postgres.port}"
    temporals = f"postgresql://temporal:{services['temporal']['environment']['POSTGRES_PWD']}@{address}"
    with psycopg.connect(f"{temporals}/temporal_visibility") as connection:
        connection.execute("CREATE EXTENSION btree_gin")  # Temporal's schema does this, as no superuser.
    with pytest.raises(psycopg.OperationalError, match="permission denied"):
        psycopg.connect(f"{temporals}/handoff")

    namespace, job = f"compose-{uuid4().hex[:8]}", services["temporal-namespace"]
    command = [*job["entrypoint"], f"{checkout.folder}{job['command'][0]}"]
    for _ in range(2):
        made = run(
            command,
            "temporal-namespace",
            TEMPORAL_ADDRESS=servers.temporal.address,
            TEMPORAL_NAMESPACE=namespace,
        )
        assert made.returncode == 0, made.stderr

    given = {
        name.removeprefix("HANDOFF_").lower(): each for name, each in services["api"]["environment"].items()
    }
    with Deployment(tmp_path, servers) as deployment:
        # Only addresses and paths differ from what a container gets.
        local = ("port", "temporal_address", "engine_url", "repos_dir", "home", "admins")
        deployment.settings = given | {name: deployment.settings[name] for name in local}
        deployment.settings |= {
            "database_url": given["database_url"].replace("postgres:5432", address),
            "temporal_namespace": namespace,
            "pipeline": next(each["source"] for each in services["api"]["volumes"] if each["type"] == "bind"),
        }
        migrated = deployment.run(*services["migrate"]["command"])
        assert migrated.returncode == 0, migrated.stderr
        for name in ("api", "worker", "worker"):
            ports = {"HANDOFF_PORT": deployment.settings["port"], "HANDOFF_METRICS_PORT": free_port()}
            assert not healthy(name, **ports)
            deployment.start(*services[name]["command"], metrics_port=ports["HANDOFF_METRICS_PORT"])
            eventually(lambda name=name, ports=ports: healthy(name, **ports))
        project = deployment.project()
        project.activate("arquiteto")
        assert (project.repository_path / "HEAD").exists()
        assert deployment.run("doctor").returncode == 0

        assert deployment.run("backup", tmp_path / "backup").returncode == 0
        for process in deployment.processes:
            process.crash()
        with psycopg.connect(postgres.url, autocommit=True) as connection:
            connection.execute("DROP DATABASE handoff WITH (FORCE)")
            connection.execute("CREATE DATABASE handoff OWNER handoff")
        assert deployment.run("restore", tmp_path / "backup").returncode == 0
        for name in ("api", "worker"):
            deployment.start(*services[name]["command"], metrics_port=free_port())
        project.activate("staff")
