import asyncio
import hmac
import time
from contextlib import closing
from uuid import uuid4

import jwt
import pytest
from temporalio.api.common.v1 import Payload
from temporalio.common import RawValue

from lifecycle import steps
from service import pipeline_file
from store.database import Database
from tests.support.engine import in_turn
from tests.support.project import ASYNC, ok
from tests.support.waiting import eventually
from tests.support.workflows import Workflow, proof

OPERATOR = {"kind": "system", "id": "temporal-operator"}
NOT_JSON = RawValue(Payload(metadata={"encoding": b"json/plain"}, data=b"{userId:"))
UNKNOWN_ENCODING = RawValue(Payload(metadata={"encoding": b"binary/rot13"}, data=b"x"))


def refusals(project):
    return [
        (each["payload"]["reason"], each["payload"]["userId"])
        for each in project.events("handoff.decision_refused")
    ]


def test_an_engine_starts_it_and_a_web_back_end_accepts_it(project):
    workflow = Workflow.offer(project, "dev-lead", context={"plan": "x" * 900_000})
    waiting = workflow.state()
    assert waiting == project.offer("dev-lead") | {"desfecho": "criado"}
    assert waiting["id"] == workflow.handoff["id"]

    workflow.decide("accept", note="Fine")

    result = workflow.result()
    assert (result["stage"], result["note"], result["desfecho"]) == ("active", "Fine", "criado")
    assert workflow.state() == result
    assert project.events("handoff.accepted")[0]["payload"]["via"] == "signal"
    assert len(project.engine_calls[0].body["context"]["plan"]) == 900_000


def test_it_is_accepted_automatically_as_over_http(project):
    project.cover_backlog()
    result = Workflow.offer(project, "arquiteto").result()
    assert (result["stage"], result["aceiteAutomatico"]["aceito"]) == ("active", True)


def test_a_signal_sent_with_the_start_is_not_lost(project):
    workflow = Workflow(project, f"handoff-{str(uuid4()).upper()}")
    workflow.start_with_signal("reject")
    assert (workflow.result()["status"], workflow.result()["workflowId"]) == ("rejected", workflow.id)


def test_a_repeat_ends_with_the_pending_offer_whose_workflow_carries_it_on(project):
    first = Workflow.offer(project, "arquiteto")
    first.state()
    project.cover_backlog()

    repeat = Workflow.offer(project, "arquiteto").result()

    assert (repeat["desfecho"], repeat["workflowId"], repeat["status"]) == (
        "ja_oferecido",
        first.id,
        "accepted",
    )
    assert first.result()["stage"] == "active"
    assert len(project.engine_calls) == 1


def test_a_refusal_fails_the_workflow_with_its_reason_and_a_reset_keeps_it(project):
    assert Workflow.offer(project, "dev-api").failure().type == "target_is_subagent"
    assert Workflow.offer(project, sessionId=str(uuid4())).failure().type == "not_found"
    project.activate()
    later = project.in_new_session()
    refused = Workflow.offer(later)
    assert (refused.failure().type, refused.failure().details[0]["toAgent"]) == ("agente_ja_ativo", "staff")

    ok(project.post(f"{project.session}/close"))
    refused.reset()

    assert refused.failure().type == "agente_ja_ativo"
    assert Workflow.offer(project).failure().type == "sessao_encerrada"
    assert later.events() == []


@pytest.mark.parametrize(
    "args", [(), (None,), ("text",), ([1],), ({"toAgent": 5},), (NOT_JSON,), (UNKNOWN_ENCODING,)]
)
def test_a_bad_argument_fails_the_workflow_at_once(project, args):
    assert Workflow(project, f"handoff-{uuid4()}").start(*args).failure().type == "invalid_input"


@pytest.mark.parametrize(
    "more", [{"artifactId": "a\x00"}, {"context": {"x": float("nan")}}, {"toAgent": "\ud800"}]
)
def test_text_that_cannot_be_stored_is_refused_and_not_retried(project, more):
    assert Workflow.offer(project, **more).failure().type == "invalid_input"


def test_a_workflow_id_must_hold_a_uuid(project):
    failure = Workflow(project, "handoff-1").start({}).failure()
    assert (failure.type, failure.message) == ("invalid_input", "workflowId: must be handoff-<a new UUID>")


def test_a_forged_resume_starts_no_agent(project):
    offer = project.offer()
    known = {"workflowId": offer["workflowId"], "projectId": project.id, "title": "x", "agent": "staff"}
    known |= {"state": "activating", "attempt": 1, "open": True}
    real = Workflow.of(project, offer)
    real.terminate()

    real.start({"resume": True, "work": known})

    eventually(lambda: real.status() != "RUNNING" or real.state())
    assert project.engine_calls == []


@pytest.mark.parametrize("manual", [False, True])
def test_starting_a_finished_handoffs_id_again_repeats_nothing(project, manual):
    offer = (
        ok(project.post(f"{project.session}/handoffs", {"toAgent": "staff"})) if manual else project.offer()
    )
    workflow = Workflow.of(project, ok(project.decide("accept", offer)))
    first = workflow.result()
    assert workflow.start(workflow.argument("qa")).result() == first
    assert len(project.engine_calls) == 1


def test_refused_and_malformed_signals_are_logged_and_the_offer_goes_on_waiting(project):
    workflow, viewer, owner = Workflow.offer(project), project.member("viewer"), project.owner
    workflow.state()

    workflow.signal("accept", {"userId": owner, "proof": "é" * 64})
    workflow.signal("accept", workflow.signed("reject"))
    workflow.signal(
        "accept", {"userId": owner, "proof": proof(project, f"handoff-{uuid4()}", "accept", owner)}
    )
    workflow.decide("accept", viewer)
    workflow.decide("reject", "stranger")
    workflow.signal("accept", {"userId": owner})
    workflow.signal("accept", {"userId": owner, "proof": 7})
    for args in ((), ("text",), (NOT_JSON,), (UNKNOWN_ENCODING,), ({"userId": "a\x00"},)):
        workflow.signal("accept", *args)
    workflow.signal("withdraw", [1])
    workflow.signal("retry")
    workflow.signal("approve", NOT_JSON)

    assert eventually(lambda: len(refusals(project)) == 15 and refusals(project)) == [
        *[("invalid_proof", owner)] * 3,
        ("insufficient_role", viewer),
        ("insufficient_role", "stranger"),
        *[("malformed_signal", owner)] * 2,
        *[("malformed_signal", None)] * 6,
        ("handoff_not_failed", None),
        ("unknown_signal", None),
    ]
    workflow.decide("accept")
    assert workflow.result()["stage"] == "active"


def test_a_flood_of_refused_signals_does_not_grow_one_history(project):
    workflow = Workflow.offer(project)
    workflow.state()
    first_run = workflow.describe().run_id

    async def flood(handle):
        for _ in range(120):
            await asyncio.gather(*(handle.signal("accept", {"userId": "x", "proof": "0"}) for _ in range(10)))

    workflow.with_handle(flood)

    eventually(lambda: len(refusals(project)) == 1200)
    assert workflow.describe().run_id != first_run
    eventually(lambda: workflow.describe().history_length < 600)
    workflow.decide("accept")
    assert workflow.result()["stage"] == "active"
    assert len(refusals(project)) == 1200


def test_an_operator_withdraws_and_retries_by_signal(project):
    pending = Workflow.offer(project, "qa")
    pending.signal("withdraw", {"note": "Stale"})
    assert (pending.result()["status"], pending.result()["decidedBy"]) == ("withdrawn", OPERATOR)

    project.engine_answers(in_turn(400, 200))
    failed = Workflow.of(project, ok(project.decide("accept", project.offer())))
    failed.signal("retry")
    assert failed.result()["stage"] == "active"
    assert project.events("handoff.retried")[0]["actor"] == OPERATOR


def test_our_own_api_puts_no_proof_into_a_history(project):
    offer = project.offer()
    workflow = Workflow.of(project, offer)
    ok(project.decide("accept", offer))
    workflow.result()

    events = workflow.history().events
    signals = [event.workflow_execution_signaled_event_attributes for event in events]
    assert not [each for each in signals if each.input.payloads]
    assert not [event for event in events if b"proof" in event.SerializeToString()]


def test_a_refused_proof_stays_refused_after_its_users_promotion(project):
    workflow, viewer = Workflow.offer(project), project.member("viewer")
    copied = workflow.signed("accept", viewer)
    workflow.signal("accept", copied)
    eventually(lambda: refusals(project))
    ok(project.request("PUT", f"{project.path}/members/{viewer}", {"role": "developer"}))

    workflow.signal("accept", copied)
    workflow.signal("accept", copied | {"note": "Another note"})
    workflow.signal("withdraw")

    assert workflow.result()["status"] == "withdrawn"
    assert refusals(project) == [("insufficient_role", viewer)]


def test_nothing_outside_a_proof_counts(project):
    workflow = Workflow.offer(project)
    workflow.signal(
        "reject", workflow.signed("reject", note="Signed") | {"note": "x" * 5000, "userId": "eve"}
    )
    assert (workflow.result()["note"], workflow.result()["decidedBy"]["id"]) == ("Signed", project.owner)
    assert project.events("handoff.rejected")[0]["payload"]["via"] == "signal"


def test_a_proof_needs_an_id_and_an_end_that_has_not_come(project):
    workflow = Workflow.offer(project)
    for claims in (
        {"exp": time.time() - 1},
        {"exp": None},
        {"jti": None},
        {"note": "x" * 5000},
        {"via": "api"},
    ):
        workflow.decide("accept", **claims)
    unsigned = jwt.decode(workflow.signed("accept")["proof"], options={"verify_signature": False})
    workflow.signal("accept", {"proof": jwt.encode(unsigned, None, "none")})
    workflow.signal("withdraw")

    assert workflow.result()["status"] == "withdrawn"
    assert [reason for reason, _ in refusals(project)] == ["invalid_proof"] * 6


def test_a_proof_of_the_released_form_is_refused_visibly_unless_it_echoes_the_decision(project):
    project.engine_answers(400)
    offer = project.offer()
    workflow, secret = Workflow.of(project, offer), project.deployment.settings["signal_secret"]
    digest = hmac.digest(secret.encode(), f"{workflow.id}:accept:{project.owner}".encode(), "sha256")
    workflow.signal("accept", old := {"userId": project.owner, "proof": digest.hex()})
    eventually(lambda: refusals(project))
    ok(project.decide("accept", offer))

    workflow.signal("accept", old)
    workflow.signal("approve")

    assert eventually(lambda: refusals(project)[1:]) == [("unknown_signal", None)]
    assert refusals(project)[0] == ("invalid_proof", project.owner)


@pytest.mark.parametrize("stop", [Workflow.cancel, Workflow.terminate])
def test_stopping_a_workflow_withdraws_its_pending_offer(project, stop):
    offer = project.offer()
    workflow = Workflow.of(project, offer)
    workflow.state()

    stop(workflow)

    assert project.until(offer, "withdrawn")["decidedBy"] == OPERATOR
    eventually(lambda: workflow.status() in ("CANCELED", "TERMINATED"))
    assert project.event_types() == ["handoff.offered", "handoff.withdrawn"]


@pytest.mark.parametrize("stop", [Workflow.cancel, Workflow.terminate])
def test_stopping_an_accepted_handoff_fails_it_and_retry_over_http_keeps_the_key(project, stop):
    project.engine_answers_stops(404)
    project.engine_answers(503)
    offer = ok(project.decide("accept", project.offer(), headers=ASYNC))
    workflow = Workflow.of(project, offer)

    for round in (1, 2):
        eventually(lambda: project.read(offer)["lastError"])
        stop(workflow)
        assert "An operator" in project.until(offer, "failed")["lastError"]
        project.engine_answers(200 if round == 2 else 503)
        ok(project.decide("retry", offer, headers=ASYNC))

    project.until(offer, "active")
    assert project.event_types()[2:] == ["agent.activation_failed", "handoff.retried"] * 2 + [
        "agent.activated"
    ]
    assert len({call.key for call in project.engine_calls}) == 1


def test_a_retry_straight_after_a_terminate_is_not_taken_for_its_victim(project):
    project.engine_answers(in_turn(400, 200))
    failed = ok(project.decide("accept", project.offer()))
    Workflow.of(project, failed).terminate()
    ok(project.decide("retry", failed))
    project.until(failed, "active")
    assert len(project.events("agent.activation_failed")) == 1


def test_a_reset_repeats_no_effect_and_changes_no_outcome(project):
    project.engine_answers(400)
    workflow = Workflow.offer(project, "arquiteto")
    workflow.signal("accept", "nonsense")
    workflow.decide("accept")
    eventually(lambda: workflow.state()["stage"] == "failed")
    workflow.signal("retry")
    eventually(lambda: len(project.events("agent.activation_failed")) == 2)
    project.engine_answers(200)
    before = project.events()

    workflow.reset()

    assert workflow.state()["stage"] == "failed"
    assert (project.events(), len(project.engine_calls)) == (before, 2)
    workflow.signal("retry")
    assert workflow.result()["stage"] == "active"
    after = project.events()
    workflow.reset()
    assert workflow.result()["stage"] == "active"
    assert (project.events(), len(project.engine_calls)) == (after, 3)


def test_a_decision_counts_after_a_reset_that_dropped_the_old_signals(project):
    workflow = Workflow.offer(project)
    workflow.signal("accept", "nonsense")
    eventually(lambda: refusals(project))

    workflow.reset(reset_reapply_exclude_types=["RESET_REAPPLY_EXCLUDE_TYPE_SIGNAL"])
    workflow.decide("accept")

    assert workflow.result()["stage"] == "active"


def test_a_new_retry_is_not_taken_for_the_one_that_a_reset_dropped(project):
    project.engine_answers(in_turn(400, 400, 200))
    workflow = Workflow.of(project, ok(project.decide("accept", project.offer())))
    workflow.signal("retry")
    eventually(lambda: len(project.events("agent.activation_failed")) == 2)

    workflow.reset(reset_reapply_exclude_types=["RESET_REAPPLY_EXCLUDE_TYPE_SIGNAL"])
    eventually(lambda: workflow.state()["stage"] == "failed")
    workflow.signal("retry")

    project.until(workflow.handoff, "active", 10)


def test_workflows_are_found_by_their_search_attributes(project):
    direct = Workflow.offer(project, "qa")
    active = project.activate()

    def found(query):
        async def listed(client):
            return [
                each.id
                async for each in client.list_workflows(f"HandoffProject = '{project.id}' AND {query}")
            ]

        return direct.with_client(listed)

    eventually(lambda: found("HandoffState = 'offered' AND HandoffTo = 'qa'") == [direct.id])
    eventually(lambda: found("HandoffState = 'active'") == [active["workflowId"]])


async def test_a_stop_that_is_settled_late_spares_the_retry_made_since(project):
    project.engine_answers(in_turn(400, 503))
    offer = ok(project.decide("accept", project.offer()))
    ok(project.decide("retry", offer, headers=ASYNC))
    eventually(lambda: len(project.engine_calls) >= 2)

    with closing(Database(project.deployment.settings["database_url"], pipeline_file.load(None))) as database:
        await database.write(steps.record_end, offer["workflowId"], "terminated", attempt=1)

    assert project.read(offer)["stage"] == "activating"
    project.engine_answers(200)
