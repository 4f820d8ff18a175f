"""Offering, judging and deciding."""

from dataclasses import replace
from uuid import uuid4

import pytest

from domain import auto_accept, decisions, messages, offers
from domain.auto_accept import ProjectFacts
from domain.backlog import Tally
from domain.decisions import Decision
from domain.handoffs import AUTO_ACCEPT, LIFECYCLE, OPERATOR, Status, Verdict
from domain.records import Rivals
from domain.roles import Role
from tests.unit.records import (
    ANN,
    BOB,
    FACTS,
    NO_RIVALS,
    PIPELINE,
    PO,
    accepted,
    activations,
    decided,
    entry,
    later,
    logged,
    notified,
    offered,
    offering,
    refusal,
    request,
    under,
)

COVERED = ProjectFacts(Tally(2, 0), None, has_git_connection=False, opener_role=Role.DEVELOPER)
STRICT = PIPELINE.model_copy(update={"allow_unlisted_agents": False})


def test_an_offer_that_no_rule_names_waits_and_is_announced_at_once():
    handoff, effects = offering()
    assert (handoff.state, handoff.verdict.reason) == ("offered", "nao_e_po_para_arquiteto")
    assert logged(effects) == notified(effects) == ["handoff.offered"]


def test_an_offer_that_a_rule_names_is_announced_only_when_it_begins_to_wait():
    handoff, effects = offering("arquiteto")
    assert (handoff.needs_judging, notified(effects)) == (True, [])
    effects = decisions.judged(handoff, Verdict.no("sem_regras_de_negocio"))
    assert notified(effects) == ["handoff.offered"]
    assert notified(decisions.judged(handoff.after(effects), Verdict.no("regras_sem_historia"))) == []


def test_a_persons_offer_is_never_judged():
    manual = offered("arquiteto", by=ANN)
    assert (manual.needs_judging, auto_accept.has_rule(manual, request("arquiteto"))) == (False, False)


def test_a_newer_offer_supersedes_the_pending_one_first():
    old = offered()
    new, effects = offering(replaces=old)
    assert logged(effects) == ["handoff.superseded", "handoff.offered"]
    assert (old.after(effects).status, old.after(effects).replaced_by) == ("superseded", new.id)
    assert new.outcome == "substituiu_oferta"


@pytest.mark.parametrize(
    ("again", "repeats"),
    [
        ({}, True),
        ({"artifact_id": "a", "context": {"y": 2, "x": 1}}, True),
        ({"task": "t"}, False),
        ({"artifact_id": "b"}, False),
        ({"context": {"x": True, "y": 2}}, False),
        ({"session_id": uuid4()}, False),
    ],
)
def test_an_offer_repeats_the_pending_one_only_if_it_says_nothing_new(again, repeats):
    assert offers.says_nothing_new(request(**again), offered(artifact_id="a"), {"x": 1, "y": 2}) == repeats


@pytest.mark.parametrize(
    ("pipeline", "source", "target", "reason"),
    [
        (PIPELINE, "po", "po", "self_handoff"),
        (PIPELINE, "po", "Dev API", "target_is_subagent"),
        (STRICT, "po", "stafff", "unknown_agent"),
        (STRICT, "nobody", "staff", "unknown_agent"),
    ],
)
def test_an_agent_cannot_offer_to(pipeline, source, target, reason):
    assert refusal(offers.check_agents_target, pipeline, source, target) == reason


def test_a_person_can_offer_only_to_a_listed_agent():
    assert refusal(offers.check_persons_target, PIPELINE, "secops") == "agent_not_addressable"


def test_no_work_is_admitted_for_a_live_agent_or_in_a_closed_session():
    assert refusal(decisions.admit, FACTS, Rivals(live=accepted().activation)) == "agente_ja_ativo"
    assert refusal(decisions.admit, replace(FACTS, session_open=False), NO_RIVALS) == "sessao_encerrada"


@pytest.mark.parametrize(
    ("facts", "reason"),
    [
        ({"coverage": Tally(0, 0), "opener_role": None}, "sem_regras_de_negocio"),
        ({"coverage": Tally(2, 1), "repository_provider": "github"}, "regras_sem_historia"),
        ({"repository_provider": "github", "has_git_connection": True}, "repositorio_nao_local"),
        ({"has_git_connection": True, "opener_role": None}, "credencial_de_git_no_projeto"),
        ({"opener_role": Role.VIEWER}, "autor_sem_papel"),
    ],
)
def test_the_first_check_that_fails_is_the_reason(facts, reason):
    assert auto_accept.judge(offered("arquiteto"), replace(COVERED, **facts)).reason == reason


def test_a_rule_accepts_on_behalf_of_whoever_opened_the_session():
    handoff = offered("arquiteto")
    effects = decisions.judged(handoff, auto_accept.judge(handoff, COVERED))
    after = handoff.after(effects)
    assert (after.state, after.decided_by, after.activation.on_behalf_of) == (
        "provisioning",
        AUTO_ACCEPT,
        "opener",
    )
    assert entry(effects).payload["emNomeDe"] == "opener"
    assert "accepted automatically" in messages.describe(after)


def test_a_verdict_that_comes_too_late_neither_accepts_nor_overwrites():
    waiting = offered("arquiteto")
    rejected = decided(waiting.after(decisions.judged(waiting, Verdict.no("x"))), Status.REJECTED)
    verdict = auto_accept.judge(rejected, COVERED)
    assert (verdict.reason, decisions.judged(rejected, verdict)) == ("oferta_nao_pendente", [])


@pytest.mark.parametrize("other", [{"source": "qa"}, {"session_id": uuid4()}])
def test_only_the_offers_own_agent_in_its_own_session_has_it_judged(other):
    assert auto_accept.has_rule(offered("arquiteto"), request("arquiteto"))
    assert not auto_accept.has_rule(offered("arquiteto"), request("arquiteto", **other))


@pytest.mark.parametrize(
    ("status", "by"),
    [(Status.ACCEPTED, ANN), (Status.REJECTED, ANN), (Status.WITHDRAWN, PO), (Status.WITHDRAWN, OPERATOR)],
)
def test_a_decision_is_logged_and_announced_once(status, by):
    effects = decisions.decide(handoff := offered(), Decision(status, by, "api", "Why"), NO_RIVALS)
    after = handoff.after(effects)
    assert (after.status, after.decided_by, after.note) == (status, by, "Why")
    assert (entry(effects).actor, entry(effects).payload["via"]) == (by, "api")
    assert logged(effects) == notified(effects) == [f"handoff.{status}"]
    assert decisions.decide(after, Decision(status, by, "api", None), NO_RIVALS) == []
    decisions.require_decided(after, status, by)


@pytest.mark.parametrize(
    ("status", "by"),
    [
        (Status.REJECTED, PO),
        (Status.REJECTED, OPERATOR),
        (Status.REJECTED, AUTO_ACCEPT),
        (Status.EXPIRED, ANN),
    ],
)
def test_the_table_stops_a_transition_by_the_wrong_hand(status, by):
    with pytest.raises(AssertionError, match="may not move"):
        decided(offered(), status, by)


@pytest.mark.parametrize(
    ("status", "by"), [(Status.ACCEPTED, BOB), (Status.REJECTED, ANN), (Status.WITHDRAWN, None)]
)
def test_the_first_decision_wins(status, by):
    assert decisions.decide(accepted(), Decision(status, by or PO, "api", None), NO_RIVALS) == []
    assert refusal(decisions.require_decided, accepted(), status, by) == "handoff_not_offered"


def test_nothing_is_decided_in_a_closed_session():
    assert refusal(decided, under(offered(), session_open=False), Status.ACCEPTED) == "sessao_encerrada"


def test_an_offer_expires_at_its_deadline_and_an_accepted_one_never():
    handoff = offered(expires_in_seconds=60)
    assert decisions.time_passes(later(handoff, 59)) == []
    assert decisions.time_passes(later(decided(handoff, Status.ACCEPTED), 60)) == []
    effects = decisions.time_passes(later(handoff, 60))
    assert (logged(effects), handoff.after(effects).decided_by) == (["handoff.expired"], LIFECYCLE)


def test_a_waiting_offer_gets_one_reminder():
    effects = decisions.time_passes(handoff := later(offered(), 3600))
    assert notified(effects) == ["handoff.reminder"]
    assert decisions.time_passes(handoff.after(effects)) == []


def test_an_offer_made_under_an_old_spelling_starts_the_agent_that_it_now_means():
    handoff, rival = offered("Dev Lead"), offered("dev-lead")
    effects = decisions.decide(handoff, Decision(Status.ACCEPTED, ANN, "api", None), Rivals(pending=rival))
    assert [(each.agent, each.stage) for each in activations(effects)] == [("dev-lead", "provisioning")]
    assert rival.after(effects).status == "superseded"
