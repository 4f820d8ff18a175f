"""Ordinary systems of agents, under a pipeline of their own: a loop, a support desk and a fan-out."""

import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support import servers as running
from tests.support.deployment import Deployment
from tests.support.project import ASYNC, at_once, ok, refusal
from tests.support.races import project_held
from tests.support.waiting import PATIENCE_SECONDS, eventually
from tests.support.workflows import Workflow

PIPELINE = """
[[auto_accept]]
from = "triage"
to = "billing"
requires = []

[[auto_accept]]
from = "planner"
to = "worker"
max_in_a_row = 0

[agents.writer]
starts_without_handoff = true

[agents.reviewer]
[agents.triage]
[agents.billing]
[agents.planner]

[agents.worker]
scope = "task"

[agents.sleeper]
timeout_seconds = 1

[agents.slow]
timeout_seconds = 3600
"""


@pytest.fixture(scope="module")
def pipeline(tmp_path_factory):
    (path := tmp_path_factory.mktemp("teams") / "pipeline.toml").write_text(PIPELINE)
    return path


@pytest.fixture(scope="module")
def stack(servers, pipeline):
    with Deployment(pipeline.parent, servers, pipeline=pipeline) as deployment:
        deployment.start("up")
        yield deployment


def test_a_writer_and_a_reviewer_go_five_rounds(project):
    turn, expected = ok(project.start("writer", {"context": {"round": 0}})) | {"toAgent": "writer"}, []
    for number, to in enumerate(["reviewer", "writer"] * 5, 1):
        offer = ok(project.hand_on(turn, to, context={"round": number}, output=number))
        turn = ok(project.decide("accept", offer, {"note": f"Note {number}"}))
        expected.append(
            (
                to,
                {"round": number},
                [{"actor": {"kind": "user", "id": project.owner}, "note": f"Note {number}"}],
            )
        )

    assert [
        (call.body["agent"], call.body["context"], call.body["approvals"])
        for call in project.engine_calls[1:]
    ] == expected
    assert [each["output"] for each in project.activations()] == [*range(1, 11), None]


def test_200_sessions_of_one_project_all_reach_billing(project):
    def converse(number):
        session = project.in_new_session()
        return session.session_id, session.offer(
            "billing", "triage", context={"ticket": number}, headers=ASYNC
        )

    with ThreadPoolExecutor(16) as pool:
        sessions, offers = zip(*pool.map(converse, range(200)), strict=True)

    assert {(offer["desfecho"], offer["status"]) for offer in offers} == {("criado", "accepted")}
    eventually(lambda: len(project.get("/handoffs?state=active&limit=200")["items"]) == 200)
    told = sorted((call.body["context"]["ticket"], call.path.split("/")[3]) for call in project.engine_calls)
    assert told == list(enumerate(sessions))


def test_one_agent_hands_50_tasks_to_one_worker_and_collects_50_outputs(project):
    all_at_work = threading.Event()

    def work(call):
        def finish():
            all_at_work.wait(PATIENCE_SECONDS)
            ok(project.report(call.body, "complete", output=call.body["context"]["n"] ** 2))

        threading.Thread(target=finish).start()
        return 202

    project.engine_answers(work)
    offers = [
        project.offer("worker", "planner", task=f"t{n}", context={"n": n}, headers=ASYNC) for n in range(50)
    ]
    eventually(lambda: len(project.engine_calls) == 50)
    assert refusal(project.try_offer("worker", "planner", task="t7")) == (409, "agente_ja_ativo")
    all_at_work.set()

    collected = at_once(
        *(
            lambda offer=offer: ok(project.engine_get(f"handoffs/{offer['id']}", waitFor="completed"))
            for offer in offers
        )
    )

    assert [(each["task"], each["output"]) for each in collected] == [(f"t{n}", n**2) for n in range(50)]


def test_outside_the_scope_task_a_task_is_only_a_label(project):
    first = project.offer("reviewer", "writer", task="a")
    assert project.offer("reviewer", "writer", task="b")["desfecho"] == "substituiu_oferta"
    assert (project.read(first)["status"], project.read(first)["task"]) == ("superseded", "a")
    manual = ok(
        project.post(f"{project.session}/handoffs", {"toAgent": "worker", "task": "m", "artifactId": "x"})
    )
    assert (manual["task"], manual["artifactId"]) == ("m", "x")


def test_an_agent_that_never_reports_times_out_is_stopped_and_completes_on_a_retry(project):
    handoff = ok(project.decide("accept", project.offer("sleeper", "planner")))

    assert "timeout" in project.until(handoff, "failed")["lastError"]

    [stop] = eventually(lambda: project.stops)
    assert (stop.body["activationId"], stop.body["reason"]) == (handoff["activationId"], "timeout")
    assert project.events("agent.failed")[0]["payload"]["reason"] == "timeout"
    assert refusal(project.report(handoff, "complete")) == (409, "activation_ended")
    project.engine_answers(lambda call: ok(project.report(call.body, "complete", output="Awake")) and 202)
    ok(project.decide("retry", handoff))
    assert project.until(handoff, "completed")["output"] == "Awake"


@pytest.mark.parametrize("winner", ["report", "timeout"])
def test_a_report_races_a_timeout_and_one_wins(project, winner):
    handoff = project.activate("slow", source="planner")

    with project_held(project) as line:
        early = winner == "report" and line.join(project.report, handoff, "complete")
        project.deployment.sql(
            "UPDATE activations SET deadline = now() WHERE id = %s", handoff["activationId"]
        )
        line.until(1 + bool(early))
        report = early or line.join(project.report, handoff, "complete")

    assert report.result().status_code == (201 if early else 409)
    project.offer("reviewer", "writer")  # Behind the timeout in the line.
    assert project.event_types()[3:-1] == ["agent.completed" if early else "agent.failed"]


def test_a_locked_project_delays_no_other_projects_timeout(stack, project):
    other = stack.project()
    locked, free = (each.activate("slow", source="planner") for each in (project, other))

    with project_held(project):
        for handoff in (locked, free):
            stack.sql("UPDATE activations SET deadline = now() WHERE id = %s", handoff["activationId"])
        other.until(free, "failed")

    project.until(locked, "failed")


def test_timeouts_and_waiting_callers_outlive_temporals_data(expendable, pipeline):
    expendable.start("up", pipeline=pipeline)
    project, temporal = expendable.project(), expendable.servers.temporal
    slow = project.activate("slow", source="planner")
    awaiting = Workflow.offer(project, "billing", "triage", waitFor="completed")
    billing = eventually(lambda: awaiting.state()["stage"] == "active" and awaiting.state())
    running.kill(temporal)
    shutil.rmtree(temporal.data)

    expendable.sql("UPDATE activations SET deadline = now() WHERE id = %s", slow["activationId"])

    project.until(slow, "failed")
    eventually(lambda: project.stops)
    running.start(temporal)
    eventually(lambda: awaiting.status() == "RUNNING")
    ok(project.report(billing, "complete", output=1))
    assert awaiting.result()["output"] == 1


def test_a_change_of_scope_ends_nothing_and_doubles_nothing(deploy, tmp_path):
    (path := tmp_path / "pipeline.toml").write_text(PIPELINE)
    deployment = deploy(pipeline=path)
    process = deployment.start("up")
    one = deployment.project()
    two, three = one.in_new_session(), one.in_new_session()
    offers = [each.offer("reviewer", "writer") for each in (one, two)]
    process.stop()
    path.write_text(f'scope = "project"\n{PIPELINE}')
    deployment.start("up")

    assert [each.offer("reviewer", "writer")["id"] for each in (one, two)] == [each["id"] for each in offers]
    assert [ok(one.decide("accept", offer))["stage"] for offer in offers] == ["active"] * 2
    assert refusal(three.try_offer("reviewer", "writer")) == (409, "agente_ja_ativo")
