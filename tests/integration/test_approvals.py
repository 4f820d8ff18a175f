"""The two-person deploy of docs/policies.md, and each way round an approval."""

import json
from functools import partial

import pytest

from tests.integration.test_policies import DEPLOY, EURO, REFUND, refund
from tests.support.deployment import Deployment
from tests.support.engine import in_turn
from tests.support.project import ok, refusal
from tests.support.races import in_order
from tests.support.waiting import eventually
from tests.support.workflows import Workflow


@pytest.fixture(scope="module")
def stack(servers, tmp_path_factory):
    (path := tmp_path_factory.mktemp("approvals") / "pipeline.toml").write_text(REFUND + DEPLOY)
    with Deployment(path.parent, servers, pipeline=path) as deployment:
        deployment.start("up")
        yield deployment


class Deploy:
    def __init__(self, project):
        self.project = project
        self.ann, self.bob, self.cat = (project.member("maintainer") for _ in range(3))
        self.offer = project.offer("deploy", "builder", context={"version": 1})

    def accept(self, user, **body):
        return self.project.decide("accept", self.offer, body, user=user)

    def set_role(self, user, role):
        ok(self.project.request("PUT", f"{self.project.path}/members/{user}", {"role": role}))

    def standing(self):
        now = self.project.read(self.offer)
        return now["status"], [each["actor"]["id"] for each in now["approvals"]], now["approvalsNeeded"]

    def started_with(self):
        self.project.until(self.offer, "active")
        [call] = self.project.engine_calls
        return call.body["context"], [each["actor"]["id"] for each in call.body["approvals"]]


@pytest.fixture
def it(project):
    return Deploy(project)


def refused_signals(project, count):
    def reasons():
        return [each["payload"]["reason"] for each in project.events("handoff.decision_refused")]

    eventually(lambda: len(reasons()) >= count)
    return reasons()


def test_a_deploy_needs_two_people_and_one_person_counts_once(project, it):
    assert "waits for 2 people" in it.offer["message"]
    for _ in range(2):
        first = ok(it.accept(it.ann, note="Fine"))
        assert (first["status"], first["approvalsNeeded"], first["approvals"][0]["note"]) == (
            "offered",
            1,
            "Fine",
        )

    assert ok(it.accept(it.bob))["decidedBy"]["id"] == it.bob

    assert it.started_with() == ({"version": 1}, [it.ann, it.bob])
    assert project.event_types() == [
        "handoff.offered",
        "handoff.approved",
        "handoff.accepted",
        "agent.activated",
    ]
    assert ok(it.accept(it.ann))["approvalsNeeded"] == 0
    assert (
        refusal(it.accept(it.cat))
        == refusal(it.accept(it.bob, context={"version": 2}))
        == (409, "handoff_not_offered")
    )


def test_no_requester_approves(project, it):
    ok(it.accept(it.cat))
    ok(project.start("builder", user=it.ann))
    ok(project.post(f"{project.session}/handoffs", {"toAgent": "deploy"}, user=it.cat))
    for requester in (project.owner, it.ann, it.cat):
        assert refusal(it.accept(requester)) == (403, "self_approval")
    assert ok(it.accept(it.bob))["status"] == "offered"
    assert it.standing() == ("offered", [it.bob], 1)


def test_an_approval_counts_only_while_its_giver_holds_the_role(it):
    ok(it.accept(it.ann))
    it.set_role(it.ann, "developer")
    assert it.standing() == ("offered", [], 2)
    assert ok(it.accept(it.bob))["status"] == "offered"

    it.set_role(it.ann, "maintainer")
    ok(it.accept(it.bob))

    assert it.started_with()[1] == [it.ann, it.bob]


def test_one_reject_ends_it_and_a_replacement_starts_from_nothing(project, it):
    ok(it.accept(it.ann))
    assert project.offer("deploy", "builder", context={"version": 1})["approvalsNeeded"] == 1
    old, it.offer = it.offer, project.offer("deploy", "builder", context={"version": 2})
    assert refusal(project.decide("accept", old, user=it.bob)) == (409, "handoff_not_offered")
    assert ok(it.accept(it.bob))["approvalsNeeded"] == 1
    assert ok(project.decide("reject", it.offer, user=it.cat))["status"] == "rejected"
    assert refusal(project.decide("accept", it.offer, user=it.ann)) == (409, "handoff_not_offered")


def test_an_amendment_drops_approvals_and_nobody_approves_what_they_have_not_seen(project, it):
    ok(it.accept(it.ann, context={"version": 1}))
    assert "offeredContext" not in project.read(it.offer)

    for _ in range(2):
        assert ok(it.accept(it.bob, context={"version": "secret"}))["revision"] == 2

    assert it.standing() == ("offered", [it.bob], 1)
    for stale in (
        {},
        {"revision": 1},
        {"revision": 3},
        {"context": {"version": 3}},
        {"context": {"version": "secret"}},
    ):
        assert refusal(it.accept(it.ann, **stale)) == (409, "stale_revision")
    assert project.offer("deploy", "builder", context={"version": 1})["id"] == it.offer["id"]
    ok(it.accept(it.cat, revision=2, context={"version": 3}))
    ok(it.accept(it.ann, revision=3, context=None))
    assert it.started_with() == ({"version": 3}, [it.cat, it.ann])
    assert project.read(it.offer)["offeredContext"] == {"version": 1}
    assert len(project.events("handoff.amended")) == 2 and "secret" not in json.dumps(project.events())


@pytest.mark.parametrize("amendment_first", [True, False])
def test_an_accept_races_an_amendment_and_the_agent_gets_what_was_approved(project, it, amendment_first):
    ok(it.accept(it.ann))
    calls = [partial(it.accept, it.bob, context={"version": 2}), partial(it.accept, it.cat, revision=1)]

    won, lost = in_order(project, *(calls if amendment_first else calls[::-1]))

    assert refusal(lost) == (409, "stale_revision" if amendment_first else "handoff_not_offered")
    assert ok(won)["status"] == ("offered" if amendment_first else "accepted")
    assert amendment_first or it.started_with() == ({"version": 1}, [it.ann, it.cat])


def test_one_persons_amendment_starts_the_agent_with_it(project):
    offer = refund(project, EURO | {"amount": 500})
    ok(project.decide("accept", offer, {"context": EURO}))
    assert project.engine_calls[0].body["context"] == EURO
    assert project.event_types()[2:4] == ["handoff.amended", "handoff.accepted"]


def test_signals_follow_the_same_rules_and_a_reset_counts_none_again(project, it):
    workflow, large = Workflow.of(project, it.offer), {"version": "x" * 1_000_000}
    for user in (project.owner, project.member("developer"), it.ann, it.ann):
        workflow.decide("accept", user)
    workflow.decide("accept", it.bob, context=large)
    workflow.decide("accept", it.cat)
    assert refused_signals(project, 3) == ["self_approval", "insufficient_role", "stale_revision"]
    before = project.events()

    workflow.reset()

    assert (workflow.state()["approvalsNeeded"], project.events()) == (1, before)
    workflow.decide("accept", it.cat, revision=2)
    assert it.started_with() == (large, [it.bob, it.cat])


def test_neither_a_direct_start_nor_a_retry_goes_round_it(project, it):
    ok(it.accept(it.ann))
    developer, workflow = project.member("developer"), Workflow.of(project, it.offer)
    assert refusal(project.start("deploy", user=it.cat)) == (403, "no_accepted_handoff")
    assert refusal(project.decide("retry", it.offer, user=it.cat)) == (409, "handoff_not_failed")
    project.engine_answers(in_turn(422, 202))
    failed = ok(it.accept(it.bob))

    workflow.signal("retry")

    assert refused_signals(project, 1) == ["insufficient_role"]
    for retry in (
        project.decide("retry", failed, user=developer),
        project.act_on(failed, "retry", user=developer),
        project.start("deploy", user=developer),
    ):
        assert refusal(retry) == (403, "insufficient_role")
    assert refusal(project.start("deploy", {"context": {"version": 2}}, user=it.cat)) == (
        400,
        "invalid_input",
    )
    again = ok(project.decide("retry", failed, user=it.cat))
    assert [call.body["context"] for call in project.engine_calls] == [{"version": 1}] * 2
    ok(project.report(again, "complete"))
    assert refusal(project.start("deploy", user=it.cat)) == (403, "no_accepted_handoff")


def test_an_engine_that_reports_a_failure_cannot_signal_its_own_retry(project, it):
    ok(it.accept(it.ann))
    ok(project.report(ok(it.accept(it.bob)), "fail", error="Again, please"))
    workflow = Workflow.of(project, it.offer)
    workflow.result()

    workflow.start(workflow.argument("deploy", "builder"), start_signal="retry")

    assert refused_signals(project, 1) == ["insufficient_role"]
    assert (workflow.result()["stage"], len(project.engine_calls)) == ("failed", 1)


def test_the_stricter_of_two_files_applies_and_an_amended_offer_is_never_accepted_by_a_rule(deploy, tmp_path):
    (path := tmp_path / "pipeline.toml").write_text(DEPLOY + "[agents.lax]\n")
    deployment = deploy(pipeline=path)
    process = deployment.start("api")
    it = Deploy(project := deployment.project())
    lax = project.offer("lax", "builder")
    ok(it.accept(it.ann, context={"version": 2}))
    process.stop()
    rule = '[[auto_accept]]\nfrom = "builder"\nto = "deploy"\nwhen = "true"\n'
    path.write_text(
        f'{rule}[agents.builder]\n[agents.deploy]\n[agents.lax.approval]\ncount = 2\nrole = "owner"'
    )
    deployment.start("api")

    assert project.offer("deploy", "builder")["aceiteAutomatico"]["motivo"] == "amended"
    assert refusal(it.accept(project.owner, revision=2)) == (403, "self_approval")
    assert refusal(it.accept(project.member("developer"), revision=2)) == (403, "insufficient_role")
    assert it.standing() == ("offered", [it.ann], 1)
    assert refusal(project.decide("accept", lax, user=it.ann)) == (403, "insufficient_role")
    assert ok(project.decide("accept", lax))["approvalsNeeded"] == 1
