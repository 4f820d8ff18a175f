import threading

import pytest

from activities.activating import CALLS_PER_PROJECT
from tests.support.engine import RESET, in_turn
from tests.support.project import ASYNC, at_once, ok, refusal
from tests.support.races import in_order, project_held
from tests.support.waiting import PATIENCE_SECONDS, eventually
from tests.support.workflows import Workflow


def start(project, agent, **options):
    return project.post(f"{project.session}/agents/{agent}/start", **options)


@pytest.mark.parametrize("trouble", [500, 503, 401, 404, 409, 429, RESET, (307, {"Location": "/elsewhere"})])
def test_activation_is_retried_under_one_key_until_the_engine_takes_it(project, trouble):
    project.engine_answers(in_turn(trouble, 204))

    project.activate()

    first, second = project.engine_calls
    assert (first.key, first.path, first.body) == (second.key, second.path, second.body)
    assert project.event_types() == ["handoff.offered", "handoff.accepted", "agent.activated"]


def test_retry_after_is_honoured(project):
    project.engine_answers(in_turn((429, {"Retry-After": "3"}), 200))
    project.activate()
    first, second = project.engine_calls
    assert second.at - first.at >= 2.9


def test_a_slow_but_healthy_engine_is_called_once(project):
    # Longer than every heartbeat, task and step timeout.
    project.engine_answers(lambda call: threading.Event().wait(12) or 200)
    project.activate()
    assert len(project.engine_calls) == 1


def test_one_projects_hanging_calls_hold_up_no_other_project(stack):
    stuck, released = stack.project(), threading.Event()
    stuck.engine_answers(lambda call: released.wait(PATIENCE_SECONDS) and 200)
    offers = [stuck.offer(f"agent-{number}") for number in range(CALLS_PER_PROJECT + 4)]
    try:
        for offer in offers:
            ok(stuck.decide("accept", offer, headers=ASYNC))
        eventually(lambda: len(stuck.engine_calls) >= CALLS_PER_PROJECT)

        stack.project().activate()

        assert len(stuck.engine_calls) == CALLS_PER_PROJECT
    finally:
        released.set()
    for offer in offers:
        stuck.until(offer, "active")
    assert len(stuck.engine_calls) == len(offers)


@pytest.mark.parametrize("status", [400, 410, 422])
def test_a_final_refusal_fails_visibly_and_retry_gets_a_new_key(project, status):
    project.engine_answers(in_turn(status, 200))
    offer = project.offer()

    failed = ok(project.decide("accept", offer))

    assert (failed["status"], failed["stage"]) == ("accepted", "failed")
    assert str(status) in failed["lastError"]
    assert project.events("agent.activation_failed")[0]["payload"]["error"] == failed["lastError"]
    assert [each["id"] for each in project.get("/handoffs?state=failed")["items"]] == [offer["id"]]

    for _ in range(2):
        retried = ok(project.decide("retry", offer, {"note": "Mended"}))
        assert (retried["stage"], retried["lastError"]) == ("active", None)
    assert project.event_types()[2:] == ["agent.activation_failed", "handoff.retried", "agent.activated"]
    assert len({call.key for call in project.engine_calls}) == len(project.engine_calls) == 2


def test_retry_is_refused_once_the_target_has_become_active_since(project):
    project.engine_answers(in_turn(422, 200))
    failed = ok(project.decide("accept", project.offer()))
    project.activate()
    assert refusal(project.decide("retry", failed)) == (409, "agente_ja_ativo")


def test_a_failed_handoffs_workflow_stays_open_until_its_session_closes(project):
    project.engine_answers(410)
    workflow = Workflow.of(project, ok(project.decide("accept", project.offer())))
    eventually(lambda: workflow.state()["stage"] == "failed")
    assert workflow.status() == "RUNNING"

    ok(project.post(f"{project.session}/close"))

    assert workflow.result()["stage"] == "failed"
    assert len(project.events("agent.activation_failed")) == 1


def test_only_criativo_starts_without_a_handoff_and_that_supersedes_an_offer_to_it(project):
    pending = project.offer("criativo")
    project.offer("po", "criativo")
    assert refusal(start(project, "po")) == (403, "no_accepted_handoff")

    answers = at_once(*[lambda: ok(start(project, "criativo"))] * 4)

    assert {(each["agent"], each["status"]) for each in answers} == {("criativo", "active")}
    [call] = project.engine_calls
    assert (call.body["agent"], call.body["handoffId"], call.body["fromAgent"]) == ("criativo", None, None)
    [superseded], [activated] = project.events("handoff.superseded"), project.events("agent.activated")
    assert (superseded["payload"]["handoffId"], superseded["payload"]["motivo"]) == (
        pending["id"],
        "agente_ativado",
    )
    assert activated["actor"] == {"kind": "user", "id": project.owner}
    assert refusal(project.try_offer("criativo")) == (409, "agente_ja_ativo")


def test_a_handoff_in_another_session_does_not_allow_a_start(project):
    project.activate()
    assert refusal(start(project.in_new_session(), "staff")) == (403, "no_accepted_handoff")


def assert_started_once_with_a_repository(project, offer):
    Workflow.of(project, offer).result()
    [call] = project.engine_calls
    assert (call.body["handoffId"], call.body["repository"]["origin"]) == (offer["id"], "created")
    assert project.event_types()[1:] == ["handoff.accepted", "repository.provisioned", "agent.activated"]


def test_a_direct_start_just_ahead_of_the_accept_is_refused(project):
    offer = project.offer("arquiteto")

    started, _ = in_order(
        project, lambda: start(project, "arquiteto"), lambda: project.decide("accept", offer)
    )

    assert refusal(started) == (403, "no_accepted_handoff")
    assert_started_once_with_a_repository(project, offer)


def test_a_direct_start_during_provisioning_joins_it_and_never_passes_it(project):
    offer = project.offer("arquiteto")

    with project_held(project) as line:
        line.join(project.decide, "accept", offer, headers=ASYNC)
        started = line.join(start, project, "arquiteto", headers=ASYNC)
        line.advance()
        line.until(1)  # The worker, to record the repository.
        assert (ok(started.result())["status"], project.engine_calls) == ("provisioning", [])

    assert_started_once_with_a_repository(project, offer)


def test_a_direct_start_during_or_after_the_engine_call_joins_it(project):
    offer, answered = project.offer("arquiteto"), threading.Event()
    project.engine_answers(lambda call: answered.wait(PATIENCE_SECONDS) and 200)
    ok(project.decide("accept", offer, headers=ASYNC))
    eventually(lambda: project.engine_calls)

    during = start(project, "arquiteto", headers=ASYNC)
    answered.set()
    project.until(offer, "active")
    after = start(project, "arquiteto")

    assert (ok(during)["status"], ok(after)["status"]) == ("activating", "active")
    assert_started_once_with_a_repository(project, offer)


def test_a_direct_start_resumes_a_failed_handoff(project):
    project.engine_answers(in_turn(400, 200))
    failed = ok(project.decide("accept", project.offer()))
    newer, starter = project.offer(), project.member("developer")

    assert ok(start(project, "staff", user=starter))["status"] == "active"

    assert (project.read(failed)["stage"], project.read(newer)["status"]) == ("active", "superseded")
    assert project.events("agent.activated")[0]["actor"]["id"] == starter
