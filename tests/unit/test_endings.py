"""Reports, stops and timeouts."""

from dataclasses import replace
from uuid import uuid4

import pytest

from domain import activations as rules
from domain import endings, lifecycle, offers
from domain.handoffs import OPERATOR, Status
from domain.pipeline_check import parse_pipeline
from domain.records import TellToStop
from tests.unit.records import (
    ANN,
    FACTS,
    NO_RIVALS,
    accepted,
    activations,
    active,
    decided,
    entry,
    failed,
    later,
    logged,
    notified,
    offered,
    refusal,
    request,
)

TIMED = replace(FACTS, pipeline=parse_pipeline("[agents.staff]\ntimeout_seconds = 60"))
ENDINGS = {
    "completed": lambda handoff: endings.complete(handoff.activation, 1, 1),
    "failed": lambda handoff: endings.fail(handoff.activation, "No"),
    "stopped": lambda handoff: endings.stop(handoff, ANN, None),
}


def ended(how, **more):
    return (handoff := active(**more)).after(ENDINGS[how](handoff))


def told(effects):
    return [each.reason for each in effects if isinstance(each, TellToStop)]


@pytest.mark.parametrize("how", ENDINGS)
def test_an_ending_is_logged_and_announced_once_and_its_repeat_changes_nothing(how):
    effects = ENDINGS[how](handoff := active())
    assert logged(effects) == notified(effects) == [f"agent.{how}"]
    assert (entry(effects).payload["activationId"], handoff.after(effects).state) == (
        str(handoff.activation.id),
        how,
    )
    assert ENDINGS[how](handoff.after(effects)) == []


@pytest.mark.parametrize("how", ENDINGS)
def test_another_report_on_what_has_ended_is_refused(how):
    assert refusal(endings.complete, ended(how).activation, True, 1) == "activation_ended"
    assert refusal(endings.fail, ended(how).activation, "Other") == "activation_ended"


def test_a_report_proves_a_start_that_the_engine_was_told_of_and_no_other():
    assert logged(ENDINGS["completed"](accepted())) == ["agent.activated", "agent.completed"]
    assert refusal(ENDINGS["failed"], accepted("arquiteto")) == "activation_not_started"


def test_the_engine_is_told_to_stop_only_what_it_may_have_taken():
    assert [
        told(endings.stop(each, ANN, None)) for each in (accepted("arquiteto"), accepted(), active())
    ] == [[], ["stopped"], ["stopped"]]
    assert told(ENDINGS["failed"](active())) == []


def test_a_stop_dismisses_a_failure_or_a_dead_end_and_refuses_the_rest():
    dead_end = decided(offered(completes=True, activation_id=uuid4()), Status.REJECTED)
    assert dead_end.after(endings.stop(dead_end, ANN, None)).dismissed
    assert [(each.stage, each.dismissed) for each in endings.stop(failed(), ANN, None)] == [("failed", True)]
    assert refusal(endings.stop, offered(), ANN, None) == "handoff_not_accepted"
    assert refusal(endings.stop, ended("completed"), ANN, None) == "activation_ended"


def test_an_agent_times_out_counted_from_its_start_and_only_while_active():
    handoff = later(accepted(facts=TIMED), 1000)
    handoff = handoff.after(rules.activate(handoff.activation))
    assert endings.time_out(later(handoff, 59).activation) == []
    assert endings.time_out(later(handoff.after(ENDINGS["completed"](handoff)), 60).activation) == []
    effects = endings.time_out(later(handoff, 60).activation)
    assert (entry(effects).payload["reason"], told(effects)) == ("timeout", ["timeout"])


def test_closing_a_session_stops_its_agents_and_fails_its_starts():
    effects = endings.close_session(FACTS, ANN, [active(), accepted("qa"), ended("completed")])
    assert logged(effects) == ["agent.stopped", "agent.activation_failed", "session.closed"]
    assert told(effects) == ["session_closed"] * 2


def test_a_workflow_stays_open_for_an_active_agent_only_if_a_caller_awaits_it():
    awaited = active(wait_for="completed")
    assert [
        lifecycle.is_open(each) for each in (active(), awaited, ended("failed", wait_for="completed"))
    ] == [False, True, False]
    assert endings.workflow_ended(active(), "terminated") == []
    assert awaited.after(endings.workflow_ended(awaited, "terminated")).state == "stopped"


@pytest.mark.parametrize("taken", [True, False])
@pytest.mark.parametrize("answer_comes_first", [True, False])
def test_an_unanswered_start_gets_a_new_id_only_if_the_engine_took_its_stop(taken, answer_comes_first):
    handoff = first = accepted()
    steps = [
        lambda: rules.stop_answered(handoff.activation, taken),
        lambda: rules.retry(handoff, ANN, None, NO_RIVALS),
    ]
    handoff = handoff.after(endings.workflow_ended(handoff, "cancelled"))
    for step in steps if answer_comes_first else steps[::-1]:
        handoff = handoff.after(step())
    assert (handoff.state, handoff.activation.stopping) == ("activating", False)
    assert (handoff.activation.id != first.activation.id) == taken


def test_an_operator_cannot_retry_by_signal_what_failed_after_its_start():
    assert refusal(rules.retry, ended("failed"), OPERATOR, None, NO_RIVALS) == "handoff_stopped"
    assert activations(rules.retry(ended("failed"), ANN, None, NO_RIVALS))[-1].attempt == 2


def test_an_offer_names_only_its_makers_activation_and_none_that_failed_or_was_stopped():
    own = request("qa", "staff")
    assert endings.check_source(own, ended("completed").activation)
    assert [refusal(endings.check_source, own, each) for each in (None, active("po").activation)] == [
        "unknown_activation"
    ] * 2
    assert [refusal(endings.check_source, own, ended(how).activation) for how in ("failed", "stopped")] == [
        "activation_ended"
    ] * 2


@pytest.mark.parametrize(
    ("pending", "again"),
    [
        (offered(), {"wait_for": "completed"}),
        (offered(source="qa"), {"completes": True}),
        (offered(by=ANN), {"completes": True}),
        (offered(completes=True, activation_id=uuid4()), {"completes": True}),
    ],
)
def test_a_caller_is_not_given_anothers_offer_to_await_or_to_complete_with(pending, again):
    assert refusal(offers.check_repeat, request(activation_id=uuid4(), **again), pending) == "already_offered"
