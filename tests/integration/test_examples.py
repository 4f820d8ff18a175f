"""The examples as real processes, started as docs/integration.md says."""

import ast
import re
import select
import socket
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4

import pytest

from service.embedded.process import LOOPBACK, free_port
from tests.support.deployment import Deployment, Process, environment
from tests.support.git import git
from tests.support.project import ADMIN, ok
from tests.support.waiting import eventually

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


def test_the_examples_import_nothing_from_handoff():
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
    sample = eventually(lambda: re.search(r"export PROJECT_ID=(\S+) SESSION_ID=(\S+)\n", up.output), 60)
    project_id, session_id = sample.groups()
    known = ("signal_secret", "temporal_address", "temporal_namespace")

    def run():
        command = [sys.executable, "examples/bare_sdk.py", project_id, session_id, "demo"]
        env = environment(**{name: deployment.settings[name] for name in known})
        return subprocess.run(command, cwd=ROOT, env=env, capture_output=True, text=True, timeout=90)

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
        assert script.wait(90) == 0, (tmp_path / "log").read_text()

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
            eventually(lambda: "Uvicorn running" in engine_log(deployment), 60)
            yield deployment


def engine_log(deployment):
    return (deployment.folder / "engine.log").read_text()


def test_the_langgraph_engine_carries_release_notes_from_the_plan_to_the_review(
    releases, tmp_path, tracing_host
):
    log, token = tmp_path / "ask.log", releases.run("token", "ana").stdout.strip()
    env = environment(url=releases.url, token=token)

    with running(f"{ENGINE}/ask.py", "Faster start", "Suporte a 日本語", log=log, env=env) as asking:
        command = eventually(lambda: re.search(r"Run: handoff (accept \S+)\n", log.read_text()), 60)[1]
        assert "reviewer: " not in engine_log(releases)
        accepted = releases.run(*command.split(), token=token)
        assert accepted.returncode == 0, accepted.stderr
        assert asking.wait(60) == 0, log.read_text()

    *events, clone = log.read_text().splitlines()
    assert events[-1] == "The review: {'approved': True, 'missing': []}"
    completed = [line.split()[1] for line in events if line.startswith("agent.completed")]
    assert completed == ["planner", "writer", "reviewer"]
    git("-C", tmp_path, *clone.split()[1:])
    notes = (tmp_path / "notes/RELEASE_NOTES.md").read_text()
    assert notes == "# Release notes\n\n- Faster start\n- Suporte a 日本語\n"
    eventually(lambda: "reviewer: The notes name every change." in engine_log(releases))
    assert "planner: The handoff to Writer was accepted automatically" in engine_log(releases)
    assert "writer: The offer to Reviewer waits for a person" in engine_log(releases)
    assert select.select([tracing_host], [], [], 0)[0] == [], "the engine called LangSmith's endpoint"


def test_the_langgraph_engine_checks_the_token_and_never_starts_an_id_twice_or_after_its_stop(releases):
    project, overtaken = releases.project(), str(uuid4())
    handoff = project.offer("planner", "writer", context={"changes": ["One"]})
    ok(project.decide("accept", handoff))
    ran = project.until(handoff, "completed")["activationId"]

    def call(action, id, headers=releases.as_engine):
        url = f"{releases.settings['engine_url']}/internal/sessions/{project.session_id}/agent/{action}"
        body = {"projectId": project.id, "agent": "planner", "context": {"changes": ["One"]}}
        return releases.http.post(url, json=body | {"activationId": id}, headers=headers)

    for action in ("start", "stop"):
        for credential in ({}, {"X-Service-Token": "wrong"}):
            assert call(action, overtaken, credential).status_code == 401
    assert call("stop", overtaken).status_code == 200
    answers = [call("start", id) for id in (ran, overtaken)]

    assert [(each.status_code, each.json()["started"]) for each in answers] == [(202, False)] * 2
    assert len(project.events("artifact.business_rule")) == 1


def test_the_langgraph_engine_reports_a_turn_that_breaks(releases):
    project = releases.project()
    offer = project.offer("planner", "writer", context={"changes": 7})

    ok(project.decide("accept", offer))

    assert "TypeError" in project.until(offer, "failed")["lastError"]
    assert project.events("agent.failed")[0]["payload"]["reason"] == "reported"


def test_the_langgraph_engine_refuses_for_good_what_it_cannot_do(releases):
    project = releases.project()
    offer = project.offer("planner", "writer")

    ok(project.decide("accept", offer))

    assert "HTTP 422" in project.until(offer, "failed")["lastError"]
    assert "refused: The context must list" in engine_log(releases)
