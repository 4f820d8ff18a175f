"""The three policies of docs/policies.md, and each way round an approval."""

import asyncio
import json
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import psutil
import pytest

from domain.conditions import Inputs
from lifecycle import isolated
from tests.support.deployment import Deployment, handoff
from tests.support.engine import in_turn
from tests.support.project import ok, refusal
from tests.support.races import in_order
from tests.support.waiting import eventually
from tests.support.workflows import Workflow

PAGE = (Path(__file__).parents[2] / "docs/policies.md").read_text()
REFUND, LOOP, DEPLOY = re.findall(r"```toml\n(.*?)```", PAGE, re.DOTALL)
AMOUNT, CURRENCY = "context.amount > 0 && context.amount <= 100", "context.currency == 'EUR'"
COSTLY = "context.all(k, context[k].all(x, !(-x in context.wanted)))"
MORE = f"""
[[auto_accept]]
from = "scout"
to = "sorter"
when = "{COSTLY}"

[[auto_accept]]
from = "scout"
to = "sorter"
when = [
    "task == 't' && artifactId == 'a' && [fromAgent, toAgent] == ['scout', 'sorter']",
    "project.name == 'Library loans' && session.createdBy.startsWith('owner') && session.name == null",
]

[agents.scout]
[agents.sorter]
"""
EURO = {"amount": 100, "currency": "EUR"}


@pytest.fixture(scope="module")
def stack(servers, tmp_path_factory):
    (path := tmp_path_factory.mktemp("policies") / "pipeline.toml").write_text(REFUND + LOOP + DEPLOY + MORE)
    with Deployment(path.parent, servers, pipeline=path) as deployment:
        deployment.process = deployment.start("up")
        yield deployment


def refund(project, context):
    return project.offer("billing", "triage", context=context)


def test_a_small_refund_goes_through_and_says_on_what_grounds(project):
    offer = refund(project, EURO)
    assert (offer["stage"], offer["aceiteAutomatico"]["criterio"]["conditions"]) == (
        "active",
        [AMOUNT, CURRENCY],
    )
    assert project.events("handoff.accepted")[0]["payload"]["criterio"]["conditions"] == [AMOUNT, CURRENCY]
    assert (project.engine_calls[0].body["context"], project.engine_calls[0].body["approvals"]) == (EURO, [])


def test_a_large_refund_says_why_it_waits_to_everyone_and_needs_a_maintainer(project):
    for _ in range(2):
        offer = refund(project, EURO | {"amount": 100.01})

    assert offer["aceiteAutomatico"] == {"aceito": False, "motivo": "condition_failed", "condition": AMOUNT}
    assert AMOUNT in offer["message"] and AMOUNT in project.get("/console/inbox")["items"][0]["standing"]
    assert [each["payload"]["condition"] for each in project.events("handoff.auto_accept_declined")] == [
        AMOUNT
    ]
    developer = project.member("developer")
    for action in ("accept", "reject"):
        assert refusal(project.decide(action, offer, user=developer)) == (403, "insufficient_role")
    assert ok(project.decide("accept", offer, user=project.member("maintainer")))["stage"] == "active"


def test_nothing_is_accepted_by_accident(project):
    deep = {"amount": 1}
    for _ in range(60):
        deep = {"amount": deep}
    amounts = ["100", None, [1], True, {}, -1, 10**30, -(10**30)]
    wrong = [
        None,
        {},
        deep,
        {"amount": 1},
        EURO | {"currency": "EUR\x00USD"},
        *(EURO | {"amount": each} for each in amounts),
    ]
    for context in wrong:
        offer = refund(project.in_new_session(), context)
        assert (offer["status"], offer["aceiteAutomatico"]["motivo"]) == ("offered", "condition_failed"), (
            context
        )
    assert refund(project, EURO | {"deep": deep, "nul": "\x00", "huge": "x" * 1_000_000})["stage"] == "active"


def test_a_repeat_is_judged_on_the_pending_offers_own_context(project):
    waiting = refund(project, EURO | {"amount": 5000})
    repeat = project.offer("billing", "triage", context=EURO, seAusente=True)
    assert (repeat["id"], repeat["status"]) == (waiting["id"], "offered")


def test_an_agent_offers_only_to_those_that_its_section_names(project):
    refused = project.try_offer("deploy", "triage")
    assert (*refusal(refused), refused.json()["agents"]) == (400, "target_not_allowed", ["billing"])
    assert project.get("/agents")[0]["description"].startswith("Reads the request")
    for source, first in (("Triage", "billing"), ("billing", "triage")):
        targets = ok(project.engine_get("agents", fromAgent=source))
        assert (targets[0]["id"], len(targets) == 1) == (first, source == "Triage")


def test_any_rule_of_a_pair_accepts_and_otherwise_the_first_ones_reason_is_given(project):
    assert project.offer("sorter", "scout", task="t")["aceiteAutomatico"]["condition"] == COSTLY
    assert Workflow.offer(project, "sorter", "scout", task="t", artifactId="a").result()["stage"] == "active"


def test_a_costly_condition_fails_closed_and_holds_up_no_other_project(stack, project):
    costly = {"wanted": list(range(1, 120_000))}
    service = psutil.Process(stack.process.pid)
    with ThreadPoolExecutor(10) as pool:
        sessions = [project.in_new_session() for _ in range(2)]
        offers = [pool.submit(each.offer, "sorter", "scout", context=costly) for each in sessions]
        eventually(service.children)

        assert refund(stack.project(), EURO)["stage"] == "active"
        assert refund(project, EURO)["stage"] == "active"
        assert (
            stack.project().offer("sorter", "scout", context={"wanted": list(range(1, 1000))})["stage"]
            == "active"
        )

        assert not all(each.done() for each in offers)
        assert [each.result()["aceiteAutomatico"]["condition"] for each in offers] == [COSTLY] * 2
    eventually(lambda: not service.children())


async def test_a_judging_that_is_cancelled_and_tried_again_leaves_no_process_behind():
    before = set(psutil.Process().children())
    asked = "project", ["true"], Inputs(json.dumps("x" * 1_000_000), {})
    first = asyncio.create_task(isolated.evaluate(*asked))
    while set(psutil.Process().children()) <= before:
        await asyncio.sleep(0)
    await asyncio.wait([first], timeout=0.001)

    first.cancel()

    assert await isolated.evaluate(*asked) == {"true"}
    assert set(psutil.Process().children()) <= before


def test_a_loop_under_rules_stops_for_a_person_whose_accept_starts_the_count_again(project):
    turn, waited = ok(project.start("writer")) | {"toAgent": "writer"}, []
    for round in range(1, 9):
        turn = ok(project.hand_on(turn, "reviewer", task=f"round {round}"))
        if turn["status"] == "offered":
            waited.append((round, turn["aceiteAutomatico"]["motivo"]))
            turn = ok(project.decide("accept", turn))
        turn = ok(project.hand_on(turn, "writer", context={"verdict": "revise"}))
    assert waited == [(4, "limit_reached"), (8, "limit_reached")]
    assert project.in_new_session().offer("reviewer", "writer")["stage"] == "active"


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


def test_the_pages_trial_prints_what_the_page_shows(tmp_path):
    (path := tmp_path / "pipeline.toml").write_text(REFUND)
    command, shown = re.search(r"```console\n\$ handoff (.*?)\n(.*?)```", PAGE, re.DOTALL).groups()
    trial = [path if word == path.name else word for word in shlex.split(command)][:-1]

    assert handoff(*trial, json.dumps(EURO | {"amount": 250})).stdout == shown
    accepted = handoff(*trial, json.dumps(EURO)).stdout.splitlines()
    assert accepted[:3] == [
        "The offer would be accepted automatically.",
        "  auto_accept[0] holds.",
        f"    true: {AMOUNT}",
    ]
    for arguments, said in (
        ([*trial, "{amount: 1}"], "--context: Invalid JSON"),
        ([*trial[:6], "biling"], "unknown_agent"),
    ):
        refused = handoff(*arguments)
        assert refused.returncode == 1 and said in refused.stderr


def test_a_pipeline_with_no_condition_does_not_load_the_library():
    check = (
        "import sys, service.api, service.worker, service.pipeline_file as file;"
        "file.load(None); print('cel_expr_python' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", check], capture_output=True, text=True).stdout == "False\n"
