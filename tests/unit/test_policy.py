"""Conditions, limits and approvals."""

import json
from dataclasses import replace

import pytest

from domain import approvals, auto_accept, conditions, decisions, offers
from domain.auto_accept import ProjectFacts
from domain.backlog import Tally
from domain.decisions import Decision
from domain.handoffs import OPERATOR, Status
from domain.pipeline_check import parse_pipeline
from domain.records import Person
from domain.roles import Role
from tests.unit.records import ANN, BOB, FACTS, NO_RIVALS, logged, offered, refusal, under

PIPELINE = parse_pipeline("""
[[auto_accept]]
from = "po"
to = "qa"
requires = ["has_business_rules"]
when = ["1 == 1", "2 == 2"]
max_in_a_row = 2

[[auto_accept]]
from = "po"
to = "qa"
when = "3 == 3"

[agents.po]
kind = "lead"
subagents = ["po-*"]
offers_to = ["qa", "Staff"]

[agents.qa]

[agents.staff.approval]
count = 2
exclude_requester = true
""")
OWN = replace(FACTS, pipeline=PIPELINE)


@pytest.mark.parametrize(
    ("expression", "context", "holds"),
    [
        ("context.a <= 100", {"a": 100.0}, True),
        ("context.a == 1", {"a": True}, False),
        ("context.a", {"a": "true"}, False),
        ("context.a", {"a": 1}, False),
        ("!has(context.a)", {}, True),
        ("context.a == 'x'", {"a": "x\x00y"}, False),
        (r"context.a == '\\u0000'", {"a": "\\u0000"}, True),
        ("has(context.a)", {"a\x00": 1}, False),
        ("context.a.all(x, x == 0)", {"a": [0] * 20_000}, False),
    ],
    ids=range(9),
)
def test_only_true_passes(expression, context, holds):
    assert any(conditions.holding([expression], conditions.Inputs(json.dumps(context), {}))) == holds


def test_only_a_loop_over_a_large_context_may_be_costly():
    small, large = (conditions.Inputs(json.dumps("x" * size), {}) for size in (10, 10_000))
    cases = [
        ("context.exists_one(x, x)", large),
        ("context.exists_one(x, x)", small),
        ("size(context) > 1", large),
    ]
    assert [conditions.may_be_costly([expression], inputs) for expression, inputs in cases] == [
        True,
        False,
        False,
    ]


@pytest.mark.parametrize(
    ("rules", "holding", "in_a_row", "reason", "condition"),
    [
        (0, [], 0, "sem_regras_de_negocio", None),
        (1, ["1 == 1"], 0, "condition_failed", "2 == 2"),
        (1, ["1 == 1", "2 == 2"], 1, None, None),
        (1, ["1 == 1", "2 == 2"], 2, "limit_reached", None),
        (0, ["3 == 3"], 9, None, None),
        (1, ["1 == 1", "2 == 2", "3 == 3"], 10, "limit_reached", None),
    ],
)
def test_any_rule_accepts_and_otherwise_the_first_gives_the_reason(
    rules, holding, in_a_row, reason, condition
):
    facts = ProjectFacts(Tally(rules, 0), None, False, Role.DEVELOPER, holding, in_a_row)
    verdict = auto_accept.judge(offered("qa", facts=OWN), facts)
    assert (verdict.accepted, verdict.reason, verdict.condition) == (reason is None, reason, condition)


def test_a_subagent_has_its_leads_targets():
    assert PIPELINE.targets_of("po-1") == ["qa", "staff"]
    assert refusal(offers.check_agents_target, PIPELINE, "po-1", "po") == "target_not_allowed"


def accept(handoff, by, **more):
    return decisions.decide(
        handoff, Decision(Status.ACCEPTED, by, "api", **more), NO_RIVALS, amends="context" in more
    )


def approved(by=ANN, **more):
    return (handoff := offered(facts=OWN)).after(accept(handoff, by, **more))


def with_ann(handoff, *person):
    return replace(handoff, people=handoff.people | {"ann": Person(*person)})


def test_each_person_counts_once():
    assert logged(accept(offered(facts=OWN), ANN)) == ["handoff.approved"]
    assert accept(approved(), ANN) == []
    assert logged(accept(approved(), BOB)) == ["handoff.accepted"]


@pytest.mark.parametrize(
    ("now", "reason"), [((Role.VIEWER,), "insufficient_role"), ((Role.OWNER, True), "self_approval")]
)
def test_an_approval_counts_only_while_its_giver_could_give_it(now, reason):
    handoff = with_ann(approved(), *now)
    assert (approvals.missing(handoff), logged(accept(handoff, BOB))) == (2, ["handoff.approved"])
    assert refusal(accept, handoff, ANN) == reason


def test_an_amendment_drops_approvals_and_must_be_seen():
    amended = (handoff := approved()).after(effects := accept(handoff, BOB, context={}))
    assert logged(effects) == ["handoff.amended", "handoff.approved"]
    assert ([each.actor for each in amended.approvals], amended.verdict.reason) == ([BOB], "amended")
    assert refusal(accept, amended, ANN) == "stale_revision"
    assert logged(accept(amended, ANN, revision=2)) == ["handoff.accepted"]


def test_a_change_of_the_file_only_tightens_what_waits():
    assert approvals.missing(under(offered(facts=OWN), pipeline=FACTS.pipeline)) == 2
    assert approvals.missing(under(offered(), pipeline=PIPELINE)) == 2


def test_the_signal_retry_is_refused_only_for_an_agent_with_an_approval():
    approvals.check_retry(offered(), OPERATOR)
    assert refusal(approvals.check_retry, offered(facts=OWN), OPERATOR) == "insufficient_role"
