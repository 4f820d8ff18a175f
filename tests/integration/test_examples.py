"""The examples as real processes, started as docs/integration.md and docs/client.md say."""

import ast
import re
import select
import signal
import socket
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
from handoff_client import UserClient

from service.embedded.process import LOOPBACK, free_port
from tests.support.deployment import Deployment, Process, environment
from tests.support.git import git, with_password
from tests.support.project import ADMIN, ok
from tests.support.waiting import PATIENCE_SECONDS, eventually

ROOT = Path(__file__).parents[2]
ENGINE = "examples/langgraph_engine"


@contextmanager
def running(script, *arguments, log, env):
    with log.open("wb") as output:
        command = [sys.executable, script, *arguments]
        process = subprocess.Popen(command, cwd=ROOT, env=env, stdout=output, stderr=output)
    try:
        yield process
    finally:
        process.kill()
        process.wait()


def test_the_examples_import_nothing_from_the_service():
    ours = {path.parent.name for path in ROOT.glob("*/__init__.py")}
    imported = {
        name.split(".")[0]
        for path in ROOT.glob("examples/**/*.py")
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.Import | ast.ImportFrom)
        for name in ([each.name for each in node.names] if isinstance(node, ast.Import) else [node.module])
    }

    assert {"temporalio", "langgraph"} <= imported and "domain" in ours and not imported & ours


def test_the_bare_sdk_offers_and_accepts_in_the_sample_project(deploy):
    deployment = deploy(engine_url=None, admins="demo")
    up = Process(["up", "--demo-engine"], deployment.folder / "up.log", **deployment.settings)
    deployment.processes.append(up)
    sample = eventually(lambda: re.search(r"export PROJECT_ID=(\S+) SESSION_ID=(\S+)\n", up.output))
    project_id, session_id = sample.groups()
    known = ("signal_secret", "temporal_address", "temporal_namespace")

    def run():
        command = [sys.executable, "examples/bare_sdk.py", project_id, session_id, "demo"]
        env = environment(**{name: deployment.settings[name] for name in known})
        return subprocess.run(
            command, cwd=ROOT, env=env, capture_output=True, text=True, timeout=PATIENCE_SECONDS
        )

    first = run()
    assert (first.returncode, first.stderr) == (0, "")
    waits, active = first.stdout.splitlines()
    assert "waits for a person" in waits and "Arquiteto is active" in active
    path = f"/projects/{project_id}/sessions/{session_id}/events"
    events = ok(deployment.http.get(path, headers=deployment.as_user("demo")))["items"]
    assert [event["type"] for event in events[2:]] == ["repository.provisioned", "agent.activated"]
    assert (events[1]["actor"]["id"], events[1]["payload"]["via"]) == ("demo", "signal")

    second = run()
    assert second.returncode == 1 and second.stderr.startswith("Refused: agente_ja_ativo")


def test_the_bare_sdk_follows_an_offer_that_was_already_pending(project, tmp_path):
    pending = project.offer("arquiteto")
    arguments = (project.id, project.session_id, project.owner)
    env = environment(**project.deployment.settings)

    with running("examples/bare_sdk.py", *arguments, log=tmp_path / "log", env=env) as script:
        assert script.wait(PATIENCE_SECONDS) == 0, (tmp_path / "log").read_text()

    assert project.read(pending)["stage"] == "active"


@pytest.fixture(scope="module")
def tracing_host():
    with socket.create_server((LOOPBACK, 0)) as listening:
        yield listening


@pytest.fixture(scope="module")
def releases(servers, tmp_path_factory, tracing_host):
    """Handoff under the example's pipeline, with the example as its engine."""
    folder, url = tmp_path_factory.mktemp("releases"), f"http://{LOOPBACK}:{free_port()}"
    settings = {"engine_url": url, "pipeline": ROOT / ENGINE / "pipeline.toml", "admins": f"ana,{ADMIN}"}
    with Deployment(folder, servers, **settings) as deployment:
        env = environment(
            url=deployment.url, engine_url=url, service_token=deployment.settings["service_token"]
        )
        env |= {
            "LANGSMITH_TRACING": "true",
            "LANGSMITH_ENDPOINT": f"http://{LOOPBACK}:{tracing_host.getsockname()[1]}",
        }
        with running(f"{ENGINE}/engine.py", log=folder / "engine.log", env=env):
            deployment.start("up")
            eventually(lambda: "Uvicorn running" in engine_log(deployment))
            yield deployment


def engine_log(deployment):
    return (deployment.folder / "engine.log").read_text()


def test_the_langgraph_engine_carries_release_notes_from_the_plan_to_the_review(
    releases, tmp_path, tracing_host
):
    log, token = tmp_path / "ask.log", releases.run("token", "ana").stdout.strip()
    env = environment(url=releases.url, token=token)

    with running(f"{ENGINE}/ask.py", "Faster start", "Suporte a 日本語", log=log, env=env) as asking:
        command = eventually(lambda: re.search(r"Run: handoff (accept \S+)\n", log.read_text()))[1]
        assert "reviewer has" not in engine_log(releases)
        accepted = releases.run(*command.split(), token=token)
        assert accepted.returncode == 0, accepted.stderr
        assert asking.wait(PATIENCE_SECONDS) == 0, log.read_text()

    *events, clone = log.read_text().splitlines()
    assert events[-1] == "The review: {'approved': True, 'missing': []}"
    completed = [line.split()[1] for line in events if line.startswith("agent.completed")]
    assert completed == ["planner", "writer", "reviewer"]
    git("-C", tmp_path, *with_password(clone, token).split()[1:])
    notes = (tmp_path / "notes/RELEASE_NOTES.md").read_text()
    assert notes == "# Release notes\n\n- Faster start\n- Suporte a 日本語\n"
    for line in ("planner: The handoff to Writer was accepted automatically", "reviewer has completed."):
        eventually(lambda line=line: line in engine_log(releases))
    assert select.select([tracing_host], [], [], 0)[0] == [], "the engine called LangSmith's endpoint"


def test_the_langgraph_engine_reports_what_it_cannot_do(releases):
    project = releases.project()
    offer = project.offer("planner", "writer", context={"changes": 7})

    ok(project.decide("accept", offer))

    assert "The context must list" in project.until(offer, "failed")["lastError"]


@contextmanager
def under_uvicorn(example, port, log, env):
    command = ["uvicorn", "--app-dir", example, "engine:engine", "--port", str(port)]
    with running("-m", *command, log=log, env=env) as process:
        eventually(lambda: "Uvicorn running" in log.read_text() or process.poll() is not None)
        assert process.poll() is None, log.read_text()
        yield process


def test_the_readme_shows_the_review_loop_whole_in_25_lines():
    code = (ROOT / "examples/review_loop/engine.py").read_text()

    assert f"```python\n{code}```" in (ROOT / "README.md").read_text()
    assert len(code.splitlines()) <= 25


def test_the_review_loop_goes_round_and_then_waits_for_a_person(deploy, tmp_path):
    example, port, token = ROOT / "examples/review_loop", free_port(), "what-handoff-sends-to-the-engine"
    deployment = deploy(
        engine_url=f"http://{LOOPBACK}:{port}", engine_token=token, pipeline=example / "pipeline.toml"
    )
    deployment.start("up")
    project = deployment.project()
    key = ok(project.post(f"{project.path}/engine-keys", {"name": "Example"}))["key"]
    env = environment(url=deployment.url, engine_key=key, engine_token=token)

    with (
        under_uvicorn(example, port, tmp_path / "engine.log", env),
        UserClient(deployment.url, token=deployment.token(project.owner)) as user,
    ):
        with running(example / "engine.py", log=tmp_path / "ask.log", env=env) as asking:
            assert asking.wait(PATIENCE_SECONDS) == 0, (tmp_path / "ask.log").read_text()
        [gate] = eventually(lambda: list(user.handoffs("offered", to_agent="publisher")))
        output = user.result(user.accept(gate), timeout=PATIENCE_SECONDS)
        turns = [(each.agent, each.stage) for each in user.session(gate.session_id, project.id).activations()]

    assert "was accepted automatically" in (tmp_path / "ask.log").read_text()
    assert output == {"published": "It was night." + " And then..." * 3, "approved_by": project.owner}
    assert turns == [(agent, "completed") for agent in ["writer", "reviewer"] * 3 + ["publisher"]]


def test_the_openai_agents_engine_pays_refunds_and_calls_no_other_host(deploy, tmp_path):
    example, port = ROOT / "examples/openai_agents_engine", free_port()
    deployment = deploy(engine_url=f"http://{LOOPBACK}:{port}", pipeline=example / "pipeline.toml")
    deployment.start("up")
    token, log = deployment.token(ADMIN), tmp_path / "ask.log"

    def ask(message, amendment=None):
        env = environment(url=deployment.url, token=token)
        with running(example / "ask.py", message, log=log, env=env) as asking:
            if amendment:
                command = eventually(lambda: re.search(r"Run: handoff (accept \S+)\n", log.read_text()))[1]
                assert deployment.run(*command.split(), "--context", amendment, token=token).returncode == 0
            assert asking.wait(PATIENCE_SECONDS) == 0, log.read_text()
        return log.read_text().splitlines()[-1 if amendment else 0]

    with socket.create_server((LOOPBACK, 0)) as proxy:
        env = environment(url=deployment.url, service_token=deployment.settings["service_token"])
        env = {name: value for name, value in env.items() if not name.lower().endswith("_proxy")}
        # With a key, the SDK would export its traces, at the latest as it exits.
        env |= {"OPENAI_API_KEY": "no-key", "ALL_PROXY": f"http://{LOOPBACK}:{proxy.getsockname()[1]}"}
        with under_uvicorn(example, port, tmp_path / "engine.log", env) as engine:
            assert ask("Good morning") == "Thank you for your message."
            assert ask("Please refund 40").startswith("Paid 40.00.")
            assert ask("Please refund 900", '{"amount": 450}').startswith("Paid 450.00.")
            engine.send_signal(signal.SIGINT)
            engine.wait(PATIENCE_SECONDS)

        assert select.select([proxy], [], [], 0)[0] == []
