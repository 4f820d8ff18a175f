import time

import pytest

from tests.support.project import ASYNC, at_once, ok, refusal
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


@pytest.mark.parametrize("rival", ["reject", "withdraw", "newer offer", "close", "expiry"])
def test_an_accept_races_another_ending_and_the_loser_is_told(stack, rival):
    for attempt in range(4):
        project = stack.project()
        offer = project.offer(expiresInSeconds=0.01 * (attempt + 1) if rival == "expiry" else None)
        compete = {
            "reject": lambda project=project, offer=offer: project.decide("reject", offer),
            "withdraw": lambda project=project, offer=offer: project.engine_post(
                f"handoffs/{offer['id']}/withdraw"
            ),
            "newer offer": lambda project=project: project.try_offer(artifactId="newer"),
            "close": lambda project=project: project.post(f"{project.session}/close"),
            "expiry": lambda project=project, offer=offer: Workflow.of(project, offer).result(),
        }[rival]

        accept, other = at_once(lambda project=project, offer=offer: project.decide("accept", offer), compete)

        won = project.read(offer)["status"] == "accepted"
        assert accept.status_code == (201 if won else 409)
        if rival not in ("close", "expiry"):
            assert other.status_code == (409 if won else 201)
        assert sum(type in ENDINGS for type in project.event_types()) == 1
        assert won or not project.engine_calls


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
    assert project.event_types()[-2:] == ["handoff.withdrawn", "agent.activation_failed"]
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
