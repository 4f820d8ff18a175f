"""From the accept to the engine, and back after a failure."""

from dataclasses import replace
from uuid import uuid4

import pytest

from domain import activations as rules
from domain import endings, lifecycle
from domain.handoffs import ENGINE, OPERATOR, Stage, Status
from domain.offers import DirectStart
from domain.records import Rivals
from tests.unit.records import (
    ANN,
    BOB,
    FACTS,
    NO_RIVALS,
    accepted,
    activations,
    active,
    decided,
    entry,
    failed,
    logged,
    notified,
    offered,
    refusal,
    under,
)


@pytest.mark.parametrize(
    ("to", "has_repository", "stage"),
    [("arquiteto", False, "provisioning"), ("arquiteto", True, "activating"), ("staff", False, "activating")],
)
def test_provisioning_comes_first_where_a_repository_is_needed_and_missing(to, has_repository, stage):
    assert accepted(to, facts=replace(FACTS, has_repository=has_repository)).state == stage


def test_an_accept_made_again_after_a_restore_has_the_same_key():
    handoff = offered()
    assert (
        decided(handoff, Status.ACCEPTED).activation.id
        == decided(handoff, Status.ACCEPTED, BOB).activation.id
    )
    assert accepted().activation.id != accepted().activation.id


def test_the_agent_starts_all_the_same_after_the_fifth_failed_provisioning():
    handoff, seen = accepted("arquiteto"), []
    for _ in range(5):
        handoff = handoff.after(effects := rules.provisioning_failed(handoff.activation, "Full."))
        seen.append((handoff.state, logged(effects)))
    assert seen == [("provisioning", [])] * 4 + [("activating", ["repository.provision_failed"])]


def test_provisioning_by_hand_ends_with_the_repository_or_fails():
    by_hand, _ = rules.start_other(FACTS, uuid4(), ANN, None)
    assert [each.stage for each in activations(rules.provisioned(by_hand))] == ["active"]
    last = rules.provisioning_failed(replace(by_hand, provision_failures=4), "Full.")
    assert [(each.stage, lifecycle.is_open(each)) for each in activations(last)] == [("failed", False)]


def test_execution_logs_events_of_its_own():
    started, _ = rules.start_other(FACTS, uuid4(), ANN, asked := {"modules": ["core"]})
    assert (entry(rules.activate(started)).type, entry(rules.activate(started)).payload) == (
        "execution.activated",
        asked,
    )
    assert logged(rules.fail_start(started, ENGINE, "No.")) == ["execution.activation_failed"]


def test_the_start_is_logged_under_whoever_accepted_and_ends_the_workflow():
    effects = rules.activate((handoff := accepted()).activation)
    assert (entry(effects).actor, notified(effects)) == (ANN, ["agent.activated"])
    assert (lifecycle.is_open(handoff), lifecycle.is_open(handoff.after(effects))) == (True, False)


def test_a_step_acts_only_on_the_stage_and_the_attempt_that_it_was_begun_for():
    handoff = accepted()
    assert rules.due(handoff, Stage.ACTIVATING, 1) == handoff.activation
    assert not rules.due(handoff, Stage.ACTIVATING, 2)
    assert not rules.due(handoff, Stage.PROVISIONING, 1)
    assert not rules.due(offered(), Stage.ACTIVATING, 1)


def test_a_refused_start_waits_for_a_retry_which_gets_a_new_key():
    handoff = failed()
    effects = rules.retry(handoff, OPERATOR, "Mended", NO_RIVALS)
    old, new = activations(effects)
    assert lifecycle.is_open(handoff) and old.replaced and new.id != old.id
    assert (new.stage, new.attempt, new.last_error, logged(effects)) == (
        "activating",
        2,
        None,
        ["handoff.retried"],
    )
    assert rules.retry(handoff.after(effects), OPERATOR, None, NO_RIVALS) == []


def test_a_start_that_was_never_answered_is_resumed_under_its_key_and_only_by_a_person():
    handoff = failed(OPERATOR)
    assert not lifecycle.is_open(handoff)
    assert refusal(rules.retry, handoff, OPERATOR, None, NO_RIVALS) == "handoff_stopped"
    assert [each.id for each in activations(rules.retry(handoff, ANN, None, NO_RIVALS))] == [
        handoff.activation.id
    ]


@pytest.mark.parametrize(
    ("handoff", "rivals", "reason"),
    [
        (offered(), NO_RIVALS, "handoff_not_failed"),
        (active(), NO_RIVALS, "handoff_not_failed"),
        (under(failed(), session_open=False), NO_RIVALS, "sessao_encerrada"),
        (failed(), Rivals(later=True), "later_activation"),
        (failed(), Rivals(live=active().activation), "agente_ja_ativo"),
    ],
)
def test_a_retry_is_refused(handoff, rivals, reason):
    assert refusal(rules.retry, handoff, ANN, None, rivals) == reason


def start(agent, last=None, rivals=NO_RIVALS, context=None):
    asked = DirectStart(context=context)
    return rules.start_agent(FACTS, uuid4(), agent, asked, BOB, last and last.activation, rivals)


def test_a_direct_start_needs_an_accepted_handoff_unless_the_pipeline_says_otherwise():
    assert refusal(start, "staff") == "no_accepted_handoff"
    started, effects = start("criativo", rivals=Rivals(pending=offered("criativo")))
    assert (started.stage, entry(effects).payload["motivo"]) == ("activating", "agente_ativado")


def test_a_direct_start_joins_a_live_activation_and_retries_a_failed_one():
    live = accepted()
    assert start("staff", live, Rivals(live=live.activation)) == (live.activation, [])
    started, effects = start("staff", handoff := failed())
    assert (started.handoff_id, started.started_by, logged(effects)) == (handoff.id, BOB, ["handoff.retried"])


@pytest.mark.parametrize(
    ("handoff", "state", "events"),
    [
        (offered(), "withdrawn", ["handoff.withdrawn"]),
        (accepted(), "failed", ["agent.activation_failed"]),
        (failed(), "failed", []),
    ],
)
def test_ending_a_workflow_or_its_session_leaves_nothing_open(handoff, state, events):
    for effects in (
        endings.workflow_ended(handoff, "terminated"),
        endings.close_session(FACTS, ANN, [handoff])[:-1],
    ):
        after = handoff.after(effects)
        assert (after.state, logged(effects), lifecycle.is_open(after)) == (state, events, False)


def test_a_retry_is_not_blamed_for_the_end_of_an_earlier_run():
    retried = (handoff := failed()).after(rules.retry(handoff, ANN, None, NO_RIVALS))
    assert endings.workflow_ended(retried, "terminated") == []
    taken_up = retried.after(endings.looked_at(retried))
    assert endings.workflow_ended(taken_up, "terminated", 1) == []
    assert taken_up.after(endings.workflow_ended(taken_up, "terminated", 2)).state == "failed"


def test_a_direct_start_needs_a_new_handoff_once_the_last_is_spent_and_takes_no_context_beside_it():
    done = (handoff := active()).after(endings.complete(handoff.activation, None))
    assert refusal(start, "staff", done) == "no_accepted_handoff"
    assert refusal(start, "staff", failed(), NO_RIVALS, {}) == "invalid_input"


def test_a_direct_start_with_a_context_neither_joins_nor_retries():
    assert (
        refusal(start, "criativo", None, Rivals(live=active("criativo").activation), {}) == "agente_ja_ativo"
    )
    assert start("criativo", failed(to="criativo"), NO_RIVALS, {})[0].handoff_id is None
