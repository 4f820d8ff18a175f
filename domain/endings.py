"""How an activation ends, once: by a report, a stop, a timeout, or the end of its workflow or session."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from domain import activations, decisions, lifecycle
from domain.errors import Conflict, InvalidInput
from domain.events import EventType
from domain.handoffs import LIFECYCLE, OPERATOR, Actor, Ending, Kind, Stage, Status
from domain.offers import Offer
from domain.pipeline import folded
from domain.records import Activation, Effect, Facts, HandoffRecord, Log, Output, TellToStop, Work
from domain.wire import canonical_json


def complete(activation: Activation, output: Any, stored_output: Any = None) -> list[Effect]:
    if activation.stage == Stage.COMPLETED and canonical_json(output) == canonical_json(stored_output):
        return []
    active, effects = _proven(activation)
    completed, by = activations.at(active, Stage.COMPLETED), Actor.agent(active.agent or "")
    return [*effects, *_end(lifecycle.COMPLETE, active, completed, by), Output(completed, output)]


def fail(activation: Activation, error: str) -> list[Effect]:
    if (activation.ending, activation.last_error) == (Ending.REPORTED, error):
        return []
    active, effects = _proven(activation)
    return effects + _fail(active, Actor.agent(active.agent or ""), Ending.REPORTED, error)


def check_source(offer: Offer, source: Activation | None) -> Activation:
    """The activation that an offer names as its maker. Stopping an agent stops its chain."""
    agent = source and source.agent and source.facts.pipeline.resolve(source.agent)
    if not (source and agent and folded(agent) == folded(offer.from_agent)):
        cause = f"is no activation of {offer.from_agent} in this session"
        raise InvalidInput("activationId", cause, "unknown_activation")
    if source.stage in (Stage.FAILED, Stage.STOPPED) or source.stopping:
        raise ended(source)
    return source


def ended(activation: Activation) -> Conflict:
    stage = Stage.FAILED if activation.stage in lifecycle.LIVE else activation.stage
    return Conflict("activation_ended", f"This activation has already ended: it is {stage}.", stage=stage)


def stop(work: Work, by: Actor, note: str | None) -> list[Effect]:
    """What has failed, or has left nobody at work, is only dismissed from what needs a person."""
    latest = work.activation
    if latest is None:
        if isinstance(work, HandoffRecord) and work.completes and work.status != Status.OFFERED:
            return [replace(work, dismissed=True)]
        raise Conflict("handoff_not_accepted", f"This handoff is {work.state}, so there is nothing to stop.")
    if latest.stage == Stage.COMPLETED:
        raise ended(latest)
    if latest.stage in lifecycle.LIVE:
        return _stop(latest, by, Ending.STOPPED, note)
    return [replace(latest, dismissed=True)] if latest.stage == Stage.FAILED else []


def time_out(activation: Activation) -> list[Effect]:
    if not (
        activation.stage == Stage.ACTIVE
        and activation.deadline
        and activation.deadline <= activation.facts.now
    ):
        return []
    error = "The agent did not report before its timeout."
    return _told_to_stop(_fail(activation, LIFECYCLE, Ending.TIMEOUT, error), Ending.TIMEOUT)


def looked_at(work: Work) -> list[Effect]:
    """Its workflow is running, and reads it."""
    if work.activation and work.activation.awaits_workflow:
        return [replace(work.activation, awaits_workflow=False)]
    return decisions.time_passes(work) if isinstance(work, HandoffRecord) else []


def workflow_ended(work: Work, how: str, attempt: int | None = None) -> list[Effect]:
    """An operator cancelled or terminated it. A retry made since, past `attempt`, stands."""
    latest, note = work.activation, f"An operator {how} the workflow."
    if not lifecycle.is_open(work) or (
        latest and (latest.awaits_workflow or attempt not in (None, latest.attempt))
    ):
        return []
    return _give_up(work, OPERATOR, Ending.WORKFLOW_ENDED, note, note)


def close_session(facts: Facts, by: Actor, unfinished: Sequence[Work]) -> list[Effect]:
    why = "The session was closed.", "The session was closed before the engine took the start."
    effects = [each for work in unfinished for each in _give_up(work, LIFECYCLE, Ending.SESSION_CLOSED, *why)]
    return [*effects, Log(facts, EventType.SESSION_CLOSED, by, {})]


def _give_up(work: Work, by: Actor, why: Ending, note: str, error: str) -> list[Effect]:
    latest = work.activation
    if isinstance(work, HandoffRecord) and work.status == Status.OFFERED:
        return decisions.end_offer(work, Status.WITHDRAWN, by, note=note)
    if latest and latest.stage in lifecycle.UNDER_WAY:
        effects = activations.fail_start(latest, by, error)
        return _told_to_stop(effects, why) if latest.agent and latest.may_have_reached_the_engine else effects
    if latest and (latest.stage, latest.kind) == (Stage.ACTIVE, Kind.AGENT):
        return _stop(latest, by, why, note)
    return lifecycle.changed(latest, replace(latest, open=False)) if latest and latest.open else []


def _proven(activation: Activation) -> tuple[Activation, list[Effect]]:
    """A report that comes before the start's answer proves the start."""
    if activation.stage not in lifecycle.LIVE or activation.stopping:
        raise ended(activation)
    if activation.stage == Stage.PROVISIONING:
        raise Conflict("activation_not_started", "The engine has not been told to start this activation yet.")
    effects = activations.activate(activation) if activation.stage == Stage.ACTIVATING else []
    return next((each for each in effects if isinstance(each, Activation)), activation), effects


def _fail(active: Activation, by: Actor, why: Ending, error: str) -> list[Effect]:
    failed = replace(activations.at(active, Stage.FAILED), ending=why, last_error=error)
    return _end(lifecycle.FAIL, active, failed, by, reason=why, error=error)


def _stop(live: Activation, by: Actor, why: Ending, note: str | None) -> list[Effect]:
    stopped = replace(activations.at(live, Stage.STOPPED), ending=why)
    effects = _end(lifecycle.STOP, live, stopped, by, reason=why, note=note)
    return _told_to_stop(effects, why) if live.may_have_reached_the_engine else effects


def _end(
    transition: lifecycle.Transition, before: Activation, after: Activation, by: Actor, **payload: Any
) -> list[Effect]:
    return lifecycle.move(
        transition, before, after, by, agent=after.agent, activationId=str(after.id), **payload
    )


def _told_to_stop(effects: list[Effect], why: Ending) -> list[Effect]:
    activation, *rest = effects
    assert isinstance(activation, Activation)
    return [replace(activation, stopping=True), *rest, TellToStop(activation, why)]
