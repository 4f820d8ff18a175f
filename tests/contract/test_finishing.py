"""Reports, stops and retries, under the built-in pipeline."""

import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from uuid import uuid4

import pytest

from tests.support.engine import in_turn
from tests.support.project import ASYNC, ok, refusal
from tests.support.races import in_order
from tests.support.waiting import PATIENCE_SECONDS, eventually
from tests.support.workflows import Workflow

ENDINGS = ("agent.completed", "agent.failed", "agent.stopped", "agent.activation_failed")
FIELDS = {"id", "sessionId", "agent", "task", "handoffId", "stage", "output", "lastError", "startedBy"}


def endings(project):
    return [type for type in project.event_types() if type in ENDINGS]


def held(project, to="staff"):
    """An accepted handoff whose start the engine has got and not answered, and what lets it answer."""
    release = threading.Event()
    project.engine_answers(lambda call: release.wait(PATIENCE_SECONDS) and 202)
    handoff = ok(project.decide("accept", project.offer(to), headers=ASYNC))
    eventually(lambda: project.engine_calls)
    return handoff, release


@pytest.mark.parametrize("output", [{"b": "a\x00", "a": [1]}, "text", [], 0, False, None])
def test_an_agent_completes_with_any_json_and_can_be_offered_to_again(project, output):
    handoff = project.activate()
    assert (
        project.engine_calls[0].key == project.engine_calls[0].body["activationId"] == handoff["activationId"]
    )

    done = ok(project.report(handoff, "complete", output=output))

    assert done.keys() == FIELDS | {"createdAt", "updatedAt"}
    assert (done["stage"], done["handoffId"]) == ("completed", handoff["id"])
    assert json.dumps(done["output"]) == json.dumps(project.read(handoff)["output"]) == json.dumps(output)
    assert ok(project.report(handoff, "complete", output=output)) == done == project.activations()[0]
    [event] = project.events("agent.completed")
    about = {"handoffId": handoff["id"], "toAgent": "staff", "agent": "staff", "activationId": done["id"]}
    assert (event["actor"], event["payload"], event["origin"]) == (
        {"kind": "agent", "id": "staff"},
        about,
        "handoff",
    )
    for other in (
        project.report(handoff, "complete", output="other"),
        project.report(handoff, "fail", error="x"),
    ):
        assert refusal(other) == (409, "activation_ended")
    assert refusal(project.start("staff")) == (403, "no_accepted_handoff")
    assert project.activate()["activationId"] != done["id"]


def test_a_running_agent_costs_no_open_workflow_and_its_report_starts_none(project):
    workflow = Workflow.of(project, handoff := project.activate())
    assert workflow.result()["stage"] == "active"
    run_id = workflow.describe().run_id
    ok(project.report(handoff, "complete"))
    assert (
        project.deployment.sql(
            "SELECT FROM outbox WHERE workflow_id = %s AND created_at > %s", workflow.id, handoff["updatedAt"]
        )
        == []
    )
    assert (workflow.status(), workflow.describe().run_id) == ("COMPLETED", run_id)


def test_a_failed_agent_is_retried_under_a_new_id_and_its_late_report_changes_nothing(project):
    first = project.activate()
    for _ in range(2):
        failed = ok(project.report(first, "fail", error="Out of tokens"))
    assert (failed["stage"], failed["lastError"]) == ("failed", "Out of tokens")
    assert project.events("agent.failed")[0]["payload"]["reason"] == "reported"
    assert project.attention() == [first["id"]]

    second = ok(project.decide("retry", first))

    assert (second["stage"], project.attention()) == ("active", [])
    assert [call.key for call in project.engine_calls] == [first["activationId"], second["activationId"]]
    assert refusal(project.report(first, "complete")) == (409, "activation_ended")
    assert [each["stage"] for each in project.activations()] == ["failed", "active"]
    assert project.stops == []
    ok(project.decide("stop", first))
    assert refusal(project.decide("retry", first)) == (409, "handoff_not_failed")


def test_an_old_round_is_not_retried_after_a_newer_one(project):
    old = project.activate()
    ok(project.report(old, "fail", error="No"))
    ok(project.report(project.activate(), "complete"))
    for retry in (project.decide("retry", old), project.act_on(old, "retry")):
        assert refusal(retry) == (409, "later_activation")
    assert project.attention() == []


@pytest.mark.parametrize("report", ["complete", "fail"])
def test_a_report_before_the_starts_answer_proves_the_start(project, report):
    handoff, release = held(project)
    ended = ok(project.report(handoff, report, error="No"))
    release.set()

    assert Workflow.of(project, handoff).result()["stage"] == ended["stage"]
    assert project.event_types()[2:] == ["agent.activated", f"agent.{ended['stage']}"]


def test_bad_reports_are_refused_and_lose_nothing(stack, project):
    handoff, elsewhere = project.activate(), project.in_new_session()
    foreign = stack.project().activate()
    for unknown in ({"activationId": str(uuid4())}, foreign):
        assert refusal(project.report(unknown, "complete")) == (404, "not_found")
    assert refusal(elsewhere.report(handoff, "complete")) == (404, "not_found")
    for report, body in (
        ("complete", {"output": "x" * 1024**2}),
        ("fail", {"error": " "}),
        ("fail", {"error": "x" * 16_001}),
    ):
        refused = project.report(handoff, report, **body)
        assert (*refusal(refused), refused.json()["field"]) == (400, "invalid_input", *body)
    assert ok(project.report(handoff, "complete", output="x" * 1_000_000))["stage"] == "completed"


def test_a_stop_frees_the_agent_and_tells_the_engine_until_it_has_heard(project):
    handoff = project.activate()
    project.engine_answers_stops(in_turn(503, 200))

    for _ in range(2):
        assert ok(project.decide("stop", handoff, {"note": "Enough"}))["stage"] == "stopped"

    first, second = eventually(lambda: len(project.stops) == 2 and project.stops)
    assert (first.path, first.key) == (f"/internal/sessions/{project.session_id}/agent/stop", second.key)
    assert first.key != handoff["activationId"]
    assert first.body == {
        "projectId": project.id,
        "agent": "staff",
        "activationId": handoff["activationId"],
        "reason": "stopped",
    }
    [event] = project.events("agent.stopped")
    assert (event["actor"]["id"], event["payload"]["note"]) == (project.owner, "Enough")
    assert refusal(project.report(handoff, "complete")) == (409, "activation_ended")
    assert refusal(project.try_offer("qa", "staff", activationId=handoff["activationId"])) == (
        409,
        "activation_ended",
    )
    assert refusal(project.decide("retry", handoff)) == (409, "handoff_not_failed")
    assert project.activate()["stage"] == "active"


@pytest.mark.parametrize("status", [404, 405, 501])
def test_an_engine_with_no_stop_route_is_asked_once(project, status):
    project.engine_answers_stops(status)
    handoff = ok(project.decide("stop", project.activate()))
    eventually(
        lambda: not project.deployment.sql("SELECT FROM engine_stops WHERE id = %s", handoff["activationId"])
    )
    assert len(project.stops) == 1


def test_a_stop_frees_an_agent_whose_engine_never_answers(project):
    handoff, release = held(project)
    ok(project.act_on(handoff, "stop"))
    eventually(lambda: project.stops)
    release.set()

    assert Workflow.of(project, handoff).result()["stage"] == "stopped"
    assert project.event_types()[2:] == ["agent.stopped"]


def test_a_stop_only_dismisses_a_failure_and_has_nothing_to_do_with_an_offer_or_a_completion(project):
    failed, done = project.activate(), project.activate("qa")
    ok(project.report(failed, "fail", error="No"))
    ok(project.report(done, "complete"))

    assert ok(project.decide("stop", failed))["stage"] == "failed"

    assert (project.attention(), endings(project)) == ([], ["agent.failed", "agent.completed"])
    assert refusal(project.decide("stop", done)) == (409, "activation_ended")
    assert refusal(project.decide("stop", project.offer("infra"))) == (409, "handoff_not_accepted")
    assert ok(project.decide("retry", failed))["stage"] == "active"


@pytest.mark.parametrize("has_stop_route", [True, False])
@pytest.mark.parametrize("retry_comes_first", [True, False])
def test_an_unanswered_start_is_retried_under_a_new_id_only_if_the_engine_took_the_stop(
    project, has_stop_route, retry_comes_first
):
    handoff, release = held(project)
    project.engine_answers_stops(503)
    Workflow.of(project, handoff).cancel()
    project.until(handoff, "failed")
    release.set()
    if retry_comes_first:
        ok(project.decide("retry", handoff, headers=ASYNC))
        eventually(lambda: "503" in (project.read(handoff)["lastError"] or ""))
        assert len(project.engine_calls) == 1
        assert refusal(project.report(handoff, "fail", error="Cancelled")) == (409, "activation_ended")
    project.engine_answers_stops(200 if has_stop_route else 404)
    eventually(
        lambda: not project.deployment.sql("SELECT FROM engine_stops WHERE id = %s", handoff["activationId"])
    )

    if not retry_comes_first:  # A second would ask for one more call, at once.
        ok(project.decide("retry", handoff))

    again = project.until(handoff, "active")
    assert (again["activationId"] != handoff["activationId"]) == has_stop_route
    assert [call.key for call in project.engine_calls] == [handoff["activationId"], again["activationId"]]
    assert project.event_types()[2:] == ["agent.activation_failed", "handoff.retried", "agent.activated"]


def test_closing_a_session_stops_its_agents_and_tells_the_engine(project):
    active = project.activate("qa")
    started = ok(project.start("criativo"))
    ok(project.post(f"{project.session}/close"))

    assert [each["stage"] for each in project.activations()] == ["stopped"] * 2
    assert project.event_types()[-3:] == ["agent.stopped", "agent.stopped", "session.closed"]
    assert project.events("session.closed")[0]["actor"]["id"] == project.owner
    told = eventually(lambda: len(project.stops) == 2 and project.stops)
    assert {(call.body["activationId"], call.body["reason"]) for call in told} == {
        (each["activationId"], "session_closed") for each in (active, started)
    }


RIVALS = {
    "complete": lambda project, handoff: project.report(handoff, "complete"),
    "fail": lambda project, handoff: project.report(handoff, "fail", error="No"),
    "stop": lambda project, handoff: project.decide("stop", handoff),
    "close": lambda project, handoff: project.post(f"{project.session}/close"),
    "hand on": lambda project, handoff: project.hand_on(handoff, "qa"),
}


@pytest.mark.parametrize("second", RIVALS)
@pytest.mark.parametrize("first", RIVALS)
def test_of_two_endings_the_first_wins_and_is_logged_once(project, first, second):
    handoff = project.activate()

    won, lost = in_order(project, *(partial(RIVALS[each], project, handoff) for each in (first, second)))

    stage = {"complete": "completed", "hand on": "completed", "fail": "failed"}.get(first, "stopped")
    assert (ok(won) and project.read(handoff)["stage"], endings(project)) == (stage, [f"agent.{stage}"])
    harmless = (
        second in (first, "close")
        or (second == "stop" and stage != "completed")
        or (first, second) == ("hand on", "complete")
    )
    assert lost.status_code == (201 if harmless else 409)


def test_the_engines_refusal_is_quoted_without_the_token_and_stays_out_of_the_event(project):
    token = project.deployment.settings["service_token"]
    project.engine_answers(
        lambda call: (422, {}, f"é\x00 {token} {'x' * 470}{token}{'y' * 50_000}".encode() + b"\xff")
    )

    failed = ok(project.decide("accept", project.offer()))

    said = failed["lastError"].removeprefix("The engine refused the start with HTTP 422. It said: ")
    assert (len(said), said[:11], token[:6] in said) == (500, "é [token] x", False)
    assert project.events("agent.activation_failed")[0]["payload"]["error"].endswith("HTTP 422.")


def test_a_direct_start_carries_its_context_through_a_retry_and_joins_nothing(project):
    key, body = {"Idempotency-Key": "k"}, {"context": {"brief": 1}, "task": "t"}
    started = ok(project.start("criativo", body, headers=key))
    assert ok(project.start("criativo", body, headers=key)) == ok(project.start("criativo")) == started
    assert refusal(project.start("criativo", body)) == (409, "agente_ja_ativo")
    assert refusal(project.start("staff", body)) == (400, "invalid_input")
    ok(project.report(started, "fail", error="No"))

    again = ok(project.act_on(started, "retry"))

    assert (again["stage"], again["handoffId"], again["task"]) == ("active", None, "t")
    assert ok(project.act_on(started, "retry")) == again
    assert [(call.key, call.body["context"], call.body["approvals"]) for call in project.engine_calls] == [
        (each, {"brief": 1}, []) for each in (started["activationId"], again["id"])
    ]


def test_a_page_of_large_outputs_is_short_and_misses_nothing(project):
    for number in range(7):
        ok(project.report(ok(project.start("criativo")), "complete", output=str(number) * 250_000))
    first = project.get(f"{project.session}/activations")
    rest = project.get(f"{project.session}/activations?cursor={first['nextCursor']}")
    assert [[each["output"][0] for each in page["items"]] for page in (first, rest)] == [
        list("01234"),
        list("56"),
    ]


@pytest.mark.parametrize("reader", ["person", "engine"])
def test_a_read_waits_for_the_decision_and_for_the_output(project, reader):
    offer = project.offer()

    def wait(what, seconds=30):
        if reader == "engine":
            return project.engine_get(f"handoffs/{offer['id']}", waitFor=what, waitSeconds=seconds)
        return project.request(
            "GET", f"{project.session}/handoffs/{offer['id']}?waitFor={what}&waitSeconds={seconds}"
        )

    assert [refusal(each)[0] for each in (wait("active"), wait("decided", 61))] == [400, 400]
    with ThreadPoolExecutor() as pool:
        decided, completed = pool.submit(wait, "decided"), pool.submit(wait, "completed")
        began = time.monotonic()
        assert ok(wait("decided", 0.7))["status"] == "offered"
        assert time.monotonic() - began >= 0.7 and not decided.done()
        accepted = ok(project.decide("accept", offer))
        assert ok(decided.result(5))["decidedAt"] == accepted["decidedAt"] and not completed.done()
        ok(project.report(accepted, "complete", output=42))
        assert ok(completed.result(5))["output"] == 42


def test_a_wait_for_the_output_ends_with_a_rejection_and_shows_nothing_to_someone_removed_meanwhile(project):
    offer, viewer = project.offer(), project.member("viewer")
    path = f"{project.session}/handoffs/{offer['id']}?waitFor=completed"
    with ThreadPoolExecutor() as pool:
        own, removed = (pool.submit(project.request, "GET", path, user=user) for user in (None, viewer))
        project.get(f"{path}&waitSeconds=0.3")
        ok(project.request("DELETE", f"{project.path}/members/{viewer}"))
        ok(project.decide("reject", offer))
        assert (ok(own.result(5))["status"], removed.result(5).status_code) == ("rejected", 404)
