"""The refund limit and the review loop of docs/policies.md, and conditions that must fail closed."""

import asyncio
import json
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

from domain.conditions import Inputs
from lifecycle import isolated
from tests.support.deployment import Deployment, handoff
from tests.support.project import ok, refusal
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
