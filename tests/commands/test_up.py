"""`handoff up` on its embedded servers."""

import json
import re
import signal
import socket
import stat
import subprocess
from contextlib import ExitStack, suppress
from ipaddress import ip_address
from uuid import uuid4

import httpx
import psutil
import psycopg
import pytest
from playwright.sync_api import Error as BrowserError

from service.embedded.process import LOOPBACK, free_port
from service.embedded.temporal import UI_PORT_OFFSET
from tests.support.browser import chromium, new_context
from tests.support.deployment import Process, handoff
from tests.support.project import ok
from tests.support.waiting import PATIENCE_SECONDS, eventually


class Home:
    def __init__(self, path, exits):
        self.path = path
        self.settings = {
            "home": path,
            "port": free_port(),
            "temporal_port": free_port(also_above=UI_PORT_OFFSET),
        }
        self._exits = exits

    def launch(self):
        process = Process(["up", "--demo-engine"], self.path.parent / f"{uuid4().hex}.log", **self.settings)
        self._exits.callback(process.stop)
        return process

    def up(self):
        process = self.launch()
        eventually(lambda: "Handoff is ready" in process.output or process.poll() is not None)
        assert process.poll() is None, process.output
        return process

    def request(self, method, path):
        token = handoff("token", "demo", home=self.path).stdout.strip()
        url = f"http://{LOOPBACK}:{self.settings['port']}{path}"
        return ok(
            httpx.request(
                method,
                url,
                headers={"Authorization": f"Bearer {token}"},
                timeout=PATIENCE_SECONDS,
                trust_env=False,
            )
        )

    def accept(self, offer):
        path = f"/projects/{offer['projectId']}/sessions/{offer['sessionId']}/handoffs/{offer['id']}/accept"
        return eventually(lambda: self.request("POST", path)["stage"] == "active")

    def servers(self):
        found = psutil.process_iter(["cwd"])
        return [each for each in found if (each.info["cwd"] or "").startswith(str(self.path))]


@pytest.fixture
def home(tmp_path):
    with ExitStack() as exits:
        yield Home(tmp_path / "a home ü", exits)


def run_the_printed_curl(process):
    [line] = re.findall(r"curl .*", process.output)
    return json.loads(
        subprocess.run(f"{line} --silent --noproxy '*'", shell=True, capture_output=True).stdout
    )


def one_line_of(run):
    assert (run.returncode, run.stdout, run.stderr.count("\n")) == (1, "", 1), run.stderr
    return run.stderr


def test_it_keeps_its_data_and_its_secrets_and_leaves_no_process(home):
    first = home.up()
    offer = run_the_printed_curl(first)
    assert offer["status"] == "offered"
    assert httpx.get(re.search(r"Temporal UI +(\S+)", first.output)[1], trust_env=False).is_success
    with_secrets = set(home.path.glob("*.json")) - {home.path / "repository-folder.json"}
    assert {stat.S_IMODE(path.stat().st_mode) for path in with_secrets} == {0o600}
    with pytest.raises(psycopg.OperationalError, match="password"):
        psycopg.connect(
            json.loads((home.path / "running.json").read_text())["database_url"], password="guess"
        )
    for server in home.servers():
        listening = [each.laddr.ip for each in server.net_connections() if each.status == "LISTEN"]
        assert all(ip_address(each).is_loopback for each in listening)
    assert "Another `handoff up`" in one_line_of(handoff("up", "--demo-engine", **home.settings))
    assert handoff("migrate", home=home.path).returncode == 0

    first.send_signal(signal.SIGINT)
    assert (first.wait(PATIENCE_SECONDS), home.servers()) == (0, [])

    second = home.up()
    assert run_the_printed_curl(second)["id"] == offer["id"]
    home.accept(offer)
    assert (second.stop(), home.servers()) == (0, [])
    assert "Traceback" not in first.output + second.output


def test_it_copes_with_what_a_killed_one_left_and_restarts_servers_that_die(home):
    killed = home.up()
    offer = run_the_printed_curl(killed)
    killed.crash()
    left = home.servers()
    assert left

    process = home.up()

    assert not set(left) & set(home.servers())
    children = psutil.Process(process.pid).children()
    assert sorted(child.name() for child in children) == ["postgres", "temporal"]
    for child in children:
        child.kill()
    eventually(lambda: process.output.count("embedded.restarting") == 2)
    eventually(
        lambda: httpx.get(f"{process.url}/readyz", trust_env=False, timeout=PATIENCE_SECONDS).is_success
    )
    home.accept(offer)
    assert httpx.get(re.search(r"Temporal UI +(\S+)", process.output)[1], trust_env=False).is_success


def test_an_interrupted_first_start_leaves_no_process_and_the_next_succeeds(home):
    process = home.launch()
    eventually(home.servers)

    assert (process.stop(), home.servers()) == (0, [])

    assert run_the_printed_curl(home.up())["status"] == "offered"


def test_temporal_is_closed_to_other_sites_and_host_names_on_every_port(home):
    home.settings["temporal_ui_url"] = "https://Temporal.example.test"
    process = home.up()
    workflow_id = run_the_printed_curl(process)["workflowId"]
    ui_port = home.settings["temporal_port"] + UI_PORT_OFFSET

    def status(headers, address=(LOOPBACK, ui_port), method="GET"):
        url = "http://{}:{}/api/v1/namespaces/default/workflows/".format(*address) + workflow_id
        with suppress(httpx.TransportError):  # Most of Temporal's ports do not speak HTTP/1.
            return httpx.request(method, url, headers=headers, trust_env=False).status_code

    eventually(lambda: status({}) == 200)
    for host in (f"localhost:{ui_port}", "LOCALHOST:9000", "[::1]:9000", "temporal.example.test"):
        assert status({"Host": host}) == 200, host
    for host in (f"other.test:{ui_port}", "localhost.other.test", "localhost:x", ""):
        assert status({"Host": host}) == 403, host
    link = {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}
    for own in (
        link,
        {"Origin": f"http://{LOOPBACK}:{ui_port}"},
        {"Origin": "https://temporal.example.test"},
    ):
        assert status(own) == 200, own
    for other in (
        {"Origin": "http://other.test"},
        {"Origin": process.url},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "same-site"},
        link | {"Sec-Fetch-Dest": "iframe"},
        link | {"Host": "other.test"},
    ):
        assert status(other) == 403, other
    assert status(link, method="POST") == 403

    [temporal] = [each for each in home.servers() if each.name() == "temporal"]
    listening = [each.laddr for each in temporal.net_connections() if each.status == "LISTEN"]
    [unguarded] = [
        each for each in listening if 200 in (status({}, each), status({"Host": "other.test"}, each))
    ]
    with chromium() as browser, pytest.raises(BrowserError, match="ERR_UNSAFE_PORT"):
        new_context(browser).new_page().goto("http://{}:{}".format(*unguarded))


@pytest.mark.parametrize(
    ("setting", "above"), [("port", 0), ("temporal_port", 0), ("temporal_port", UI_PORT_OFFSET)]
)
def test_a_busy_port_gets_one_line(home, servers, setting, above):
    with socket.create_server((LOOPBACK, home.settings[setting] + above)):
        line = one_line_of(handoff("up", "--demo-engine", **home.settings))
    assert f"set HANDOFF_{setting.upper()}." in line
    assert home.servers() == []
