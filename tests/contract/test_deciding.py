import time

import pytest

from tests.support.project import ASYNC, at_once, ok, refusal
from tests.support.races import holding, in_order, project_held
from tests.support.workflows import Workflow

ENDINGS = {
    "handoff.accepted",
    "handoff.rejected",
    "handoff.withdrawn",
    "handoff.expired",
    "handoff.superseded",
}


def test_an_accept_starts_the_agent_with_what_was_offered(project):
    context = {"nul": "a\x00b", "big": 10**30, "text": "日本語 🎉"}
    offer = project.offer(artifactId="brief", context=context)

    accepted = ok(project.decide("accept", offer, {"note": "Go"}))

    user = {"kind": "user", "id": project.owner}
    assert (accepted["stage"], accepted["decidedBy"], accepted["note"]) == ("active", user, "Go")
    _, decision, activation = project.events()
    about = {"handoffId": offer["id"], "toAgent": "staff"}
    assert (decision["actor"], decision["payload"]) == (user, about | {"via": "api", "note": "Go"})
    assert (activation["actor"], activation["payload"]) == (user, about | {"agent": "staff"})
    [call] = project.engine_calls
    assert call.path == f"/internal/sessions/{project.session_id}/agent/start"
    assert call.headers["x-service-token"] == project.deployment.settings["service_token"]
    assert call.body == {
        "projectId": project.id,
        "agent": "staff",
        "activationId": call.key,
        "task": None,
        "approvals": [{"actor": user, "note": "Go"}],
        "handoffId": offer["id"],
        "fromAgent": "po",
        "artifactId": "brief",
        "context": context,
        "repository": None,
    }
    assert Workflow.of(project, offer).result()["stage"] == "active"


@pytest.mark.parametrize("people", [1, 16])
def test_sixteen_simultaneous_accepts_give_one_event_and_one_engine_call(project, people):
    users = [project.member("developer") for _ in range(people)] * (16 // people)
    offer = project.offer("arquiteto")

    answers = at_once(*(lambda user=user: project.decide("accept", offer, user=user) for user in users))

    winner = project.until(offer, "active")["decidedBy"]
    for user, answer in zip(users, answers, strict=True):
        assert answer.json()["decidedBy"] == winner
        if user != winner["id"]:
            assert (*refusal(answer), answer.json()["status"]) == (409, "handoff_not_offered", "accepted")
        else:
            ok(answer)
    Workflow.of(project, offer).result()
    assert project.event_types() == [
        "handoff.offered",
        "handoff.accepted",
        "repository.provisioned",
        "agent.activated",
    ]
    assert len(project.engine_calls) == 1


def test_a_rejection_is_final_and_its_repeat_succeeds(project):
    offer = project.offer()

    rejected = ok(project.decide("reject", offer, {"note": "Not yet"}))

    assert (rejected["status"], rejected["stage"], rejected["note"]) == ("rejected", None, "Not yet")
    assert ok(project.decide("reject", offer)) == rejected
    assert refusal(project.decide("accept", offer)) == (409, "handoff_not_offered")
    assert refusal(project.decide("retry", offer)) == (409, "handoff_not_failed")
    assert '"Not yet"' in Workflow.of(project, offer).result()["message"]
    assert project.event_types() == ["handoff.offered", "handoff.rejected"]
    assert project.offer()["desfecho"] == "criado"


def test_the_engine_withdraws_its_offer(project):
    offer = project.offer()
    for _ in range(2):
        withdrawn = ok(project.engine_post(f"handoffs/{offer['id']}/withdraw", note="Changed my mind"))
        assert (withdrawn["status"], withdrawn["decidedBy"]) == ("withdrawn", {"kind": "agent", "id": "po"})
    assert [event["payload"]["note"] for event in project.events("handoff.withdrawn")] == ["Changed my mind"]


def test_the_log_says_that_the_engine_withdrew_a_persons_offer(project):
    offer = ok(project.post(f"{project.session}/handoffs", {"toAgent": "qa"}))
    withdrawn = ok(project.engine_post(f"handoffs/{offer['id']}/withdraw"))
    [event] = project.events("handoff.withdrawn")
    assert withdrawn["decidedBy"] == event["actor"] == {"kind": "agent", "id": "engine"}


def test_an_offer_expires_by_itself_only_if_it_asked_to(project):
    lasting, brief = project.offer("qa"), project.offer(expiresInSeconds=1)

    assert Workflow.of(project, brief).result()["status"] == "expired"

    assert project.events("handoff.expired")[0]["actor"] == {"kind": "system", "id": "handoff-lifecycle"}
    assert project.read(lasting)["status"] == "offered"


def test_a_decision_after_the_deadline_loses_before_any_timer_fires(project):
    offer, other = project.offer(expiresInSeconds=3600), project.offer("qa", expiresInSeconds=3600)
    project.deployment.sql("UPDATE handoffs SET expires_at = now() WHERE project_id = %s", project.id)

    late = project.decide("accept", offer)

    assert (*refusal(late), late.json()["status"]) == (409, "handoff_not_offered", "expired")
    assert project.read(offer)["status"] == "expired"
    assert project.offer("qa")["desfecho"] == "criado"
    assert project.read(other)["status"] == "expired"


def test_respond_async_answers_before_the_engine_does_and_a_plain_accept_waits_five_seconds(project):
    project.engine_answers(503)
    offer = project.offer()

    assert ok(project.decide("accept", offer, headers=ASYNC))["stage"] == "activating"
    began = time.monotonic()
    waited = ok(project.decide("accept", offer))

    assert time.monotonic() - began >= 5
    assert (waited["stage"], waited["lastError"]) == ("activating", "The engine answered HTTP 503.")
    project.engine_answers(200)


RIVALS = {
    "reject": lambda project, offer: project.decide("reject", offer),
    "withdraw": lambda project, offer: project.engine_post(f"handoffs/{offer['id']}/withdraw"),
    "newer offer": lambda project, offer: project.try_offer(artifactId="newer"),
    "close": lambda project, offer: project.post(f"{project.session}/close"),
}


def assert_ended_once(project, offer, status):
    assert Workflow.of(project, offer).result()["status"] == project.read(offer)["status"] == status
    assert [type for type in project.event_types() if type in ENDINGS] == [f"handoff.{status}"]
    assert status == "accepted" or not project.engine_calls


@pytest.mark.parametrize(
    ("rival", "reason"),
    [
        ("reject", "handoff_not_offered"),
        ("withdraw", "handoff_not_offered"),
        ("newer offer", "agente_ja_ativo"),
        ("close", None),
    ],
)
def test_an_accept_just_ahead_of_another_ending_wins_and_the_loser_is_told(project, rival, reason):
    offer = project.offer()

    accept, other = in_order(
        project, lambda: project.decide("accept", offer), lambda: RIVALS[rival](project, offer)
    )

    assert ok(accept)["status"] == "accepted"
    assert refusal(other) == (409, reason) if reason else ok(other)
    assert_ended_once(project, offer, "accepted")


@pytest.mark.parametrize(
    ("rival", "status", "reason"),
    [
        ("reject", "rejected", "handoff_not_offered"),
        ("withdraw", "withdrawn", "handoff_not_offered"),
        ("newer offer", "superseded", "handoff_not_offered"),
        ("close", "withdrawn", "sessao_encerrada"),
    ],
)
def test_an_accept_just_behind_another_ending_loses_and_is_told(project, rival, status, reason):
    offer = project.offer()

    other, accept = in_order(
        project, lambda: RIVALS[rival](project, offer), lambda: project.decide("accept", offer)
    )

    ok(other)
    assert refusal(accept) == (409, reason)
    assert_ended_once(project, offer, status)


def test_an_accept_just_behind_the_expiry_loses_and_is_told(project):
    with project_held(project) as line:
        offer = line.join(project.offer, expiresInSeconds=0.2)
        line.advance()
        line.until(1)  # The workflow, whose timer has fired.
        accept = line.join(project.decide, "accept", offer.result())

    assert (*refusal(accept.result()), accept.result().json()["status"]) == (
        409,
        "handoff_not_offered",
        "expired",
    )
    assert_ended_once(project, offer.result(), "expired")


def test_an_accept_whose_deadline_passes_while_it_waits_its_turn_loses(project):
    offer = project.offer(expiresInSeconds=3600)

    with project_held(project) as line:
        accept = line.join(project.decide, "accept", offer)
        project.deployment.sql("UPDATE handoffs SET expires_at = now() WHERE id = %s", offer["id"])

    assert refusal(accept.result()) == (409, "handoff_not_offered")
    assert_ended_once(project, offer, "expired")


def test_an_accept_judged_in_time_stands_when_the_timer_fires_before_its_commit(project):
    offer = project.offer(expiresInSeconds=3)

    with holding(project, "SELECT FROM handoffs WHERE id = %s FOR UPDATE", offer["id"]) as line:
        line.join(project.decide, "accept", offer)
        line.until(2)  # And the workflow, which has read an overdue offer.

    assert_ended_once(project, offer, "accepted")


def test_closing_a_session_ends_all_that_is_open_in_it(project):
    project.activate("qa")
    project.engine_answers(503)
    pending, under_way = project.offer("infra"), project.offer()
    ok(project.decide("accept", under_way, headers=ASYNC))

    closed = ok(project.post(f"{project.session}/close"))

    assert closed["status"] == "closed"
    assert ok(project.post(f"{project.session}/close")) == closed
    assert Workflow.of(project, pending).result()["status"] == "withdrawn"
    assert Workflow.of(project, under_way).result()["stage"] == "failed"
    assert project.event_types()[-4:] == [
        "handoff.withdrawn",
        "agent.stopped",
        "agent.activation_failed",
        "session.closed",
    ]
    for refused in (
        project.try_offer("ux-designer"),
        project.post(f"{project.session}/handoffs", {"toAgent": "po"}),
        *(project.decide(action, under_way) for action in ("accept", "reject", "retry")),
        project.post(f"{project.session}/agents/criativo/start"),
        project.engine_post(f"handoffs/{pending['id']}/withdraw"),
        project.engine_post("events", type="x", actorKind="agent", actorId="po", payload={}),
        project.engine_post("stories", title="x", businessRuleIds=[]),
        project.engine_post("module-map", modules=[{"name": "x"}]),
    ):
        assert refusal(refused) == (409, "sessao_encerrada")
