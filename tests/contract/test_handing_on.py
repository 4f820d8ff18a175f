"""An offer that names its maker's activation, and may complete it."""

from uuid import uuid4

import pytest

from tests.support.project import ok, refusal


@pytest.fixture
def staff(project):
    return project.activate()


def test_the_offer_and_the_completion_are_one_step(project, staff):
    offer = ok(project.hand_on(staff, "qa", output={"done": 1}))
    assert (offer["desfecho"], project.read(staff)["output"]) == ("criado", {"done": 1})
    assert project.event_types()[3:] == ["agent.completed", "handoff.offered"]


def test_sent_again_after_its_target_has_finished_it_starts_nothing(project, staff):
    body = {"context": {"draft": 1}, "output": "done"}
    offer = ok(project.hand_on(staff, "qa", **body))
    ok(project.report(ok(project.decide("accept", offer)), "complete"))
    before = project.events()

    again = ok(project.hand_on(staff, "qa", **body))

    assert (again["id"], again["stage"], again["desfecho"]) == (offer["id"], "completed", "ja_oferecido")
    for to, other in (("infra", {}), ("qa", {"context": {"draft": 2}}), ("qa", {"output": "other"})):
        assert refusal(project.hand_on(staff, to, **body | other)) == (409, "activation_ended")
    assert (project.events(), len(project.engine_calls)) == (before, 2)


def test_sent_again_while_it_waits_it_is_judged_anew(project):
    po = project.activate("po", source="criativo")
    assert ok(project.hand_on(po, "arquiteto"))["status"] == "offered"
    project.cover_backlog()
    assert ok(project.hand_on(po, "arquiteto"))["stage"] == "active"
    assert ok(project.hand_on(po, "arquiteto"))["aceiteAutomatico"]["aceito"]


def test_an_offer_that_is_refused_completes_nothing(project, staff):
    project.activate("qa")
    theirs = project.offer("infra")
    before = project.events()

    assert refusal(project.hand_on(staff, "qa", output=1)) == (409, "agente_ja_ativo")
    assert refusal(project.hand_on(staff, "dev-api", output=1)) == (400, "target_is_subagent")
    assert refusal(project.hand_on(staff, "po", output="x" * 1024**2)) == (400, "invalid_input")
    taken = project.hand_on(staff, "infra", output=1)
    assert (*refusal(taken), taken.json()["handoffId"]) == (409, "already_offered", theirs["id"])

    assert (project.events(), project.read(staff)["stage"]) == (before, "active")


def test_it_may_complete_with_its_makers_own_pending_offer(project, staff):
    own = project.offer("qa", "staff", activationId=staff["activationId"])
    assert project.read(staff)["stage"] == "active"
    for _ in range(2):
        assert ok(project.hand_on(staff, "qa"))["id"] == own["id"]
    assert project.read(staff)["stage"] == "completed"


def test_the_activation_must_be_its_makers_in_this_session(project, staff):
    named = {"activationId": staff["activationId"]}
    for refused in (
        project.try_offer("qa", "staff", activationId=str(uuid4())),
        project.try_offer("qa", "po", **named),
        project.in_new_session().try_offer("qa", "staff", **named),
    ):
        assert (*refusal(refused), refused.json()["field"]) == (400, "unknown_activation", "activationId")
    assert project.try_offer("qa", "staff", completes=True).json()["field"] == "activationId"
    assert project.try_offer("qa", "staff", output=1, **named).json()["field"] == "output"


@pytest.mark.parametrize(
    "mend",
    [
        lambda project, offer: project.offer("infra"),
        lambda project, offer: ok(project.start("criativo")),
        lambda project, offer: ok(project.post(f"{project.session}/close")),
        lambda project, offer: ok(project.decide("stop", offer)),
    ],
    ids=["offer", "start", "close", "dismiss"],
)
def test_one_that_ends_unaccepted_needs_a_person_until_the_work_goes_on(project, staff, mend):
    ok(project.decide("reject", project.offer("po", "staff")))
    offer = ok(project.hand_on(staff, "qa"))
    assert project.attention() == []
    ok(project.decide("reject", offer))
    assert project.attention() == [offer["id"]]

    mend(project, offer)

    assert project.attention() == []
