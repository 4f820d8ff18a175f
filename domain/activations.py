"""When an activation begins without an accept, and how far its start has come."""

from dataclasses import replace
from datetime import timedelta
from typing import Any
from uuid import UUID

from domain import decisions, lifecycle
from domain.errors import Conflict, InvalidInput, Refusal
from domain.events import EventType
from domain.handoffs import ENGINE, OPERATOR, PROVISIONER, Actor, Kind, Stage
from domain.offers import DirectStart
from domain.records import ENGINE_SAID, Activation, Context, Effect, Facts, Observation, Rivals, Work
from domain.repositories import BOOTSTRAP_STEPS, MAX_PROVISION_FAILURES


def start_agent(
    facts: Facts,
    id: UUID,
    agent: str,
    asked: DirectStart,
    user: Actor,
    last: Activation | None,
    rivals: Rivals,
) -> tuple[Activation, list[Effect]]:
    """`last` is that of the session's latest accepted handoff to the agent."""
    decisions.require_open(facts)
    name, needs_handoff = facts.pipeline.name_of(agent), not facts.pipeline.starts_without_handoff(agent)
    if needs_handoff and asked.context is not None:
        raise InvalidInput("context", f"{name} starts with the context of its handoff, and takes no other")
    if needs_handoff and (last is None or last.stage in (Stage.COMPLETED, Stage.STOPPED)):
        message = (
            f"{name} starts only after a {'new ' * bool(last)}handoff to it is accepted in this session."
        )
        raise Refusal(403, "no_accepted_handoff", message)
    if rivals.live and asked.context is None:
        return rivals.live, []
    if (
        last
        and last.stage == Stage.FAILED
        and (needs_handoff or not (rivals.later or asked.context is not None))
    ):
        effects = retry(replace(last, started_by=user), user, None, rivals)
        return [each for each in effects if isinstance(each, Activation)][-1], effects
    begun = lifecycle.opens(Activation.of_agent(facts, id, agent, asked.task, user))
    way = decisions.make_way(facts, rivals)
    return begun, [*way, *lifecycle.move(lifecycle.BEGIN, None, begun, user), Context(begun, asked.context)]


def start_other(
    facts: Facts, id: UUID, user: Actor, execution: dict[str, Any] | None
) -> tuple[Activation, list[Effect]]:
    """Execution or, with none, provisioning by hand."""
    kind, stage = (Kind.EXECUTION, Stage.ACTIVATING) if execution else (Kind.REPOSITORY, Stage.PROVISIONING)
    begun = lifecycle.opens(replace(Activation.new(facts, id, user, stage), kind=kind, execution=execution))
    return begun, lifecycle.move(lifecycle.BEGIN, None, begun, user)


def retry(work: Work, actor: Actor, note: str | None, rivals: Rivals) -> list[Effect]:
    decisions.require_open(work.facts)
    failed = work.activation
    if failed and failed.stage == Stage.ACTIVATING and failed.last_error:
        return _call_at_once(failed, actor)
    if failed is None or failed.stage != Stage.FAILED:
        if failed and failed.retried_by == actor and failed.stage != Stage.STOPPED:
            return []
        raise Conflict(
            "handoff_not_failed", f"Only what has failed can be retried, and this is {work.state}."
        )
    if actor == OPERATOR and not failed.open:
        raise Conflict("handoff_stopped", "This handoff's workflow was ended. Retry it over HTTP.")
    way = decisions.make_way(work.facts, rivals)
    if rivals.later:
        raise Conflict("later_activation", "The agent has been started again since, so this round is over.")
    again = lifecycle.opens(
        replace(failed.next_attempt(), retried_by=actor, awaits_workflow=actor != OPERATOR)
    )
    if failed.unanswered:  # Under the same id, the engine cannot run it twice.
        again = replace(
            again, id=failed.id, created_at=failed.created_at, unanswered=True, stopping=failed.stopping
        )
    else:
        way.append(replace(failed, replaced=True, open=False))
    return way + lifecycle.move(lifecycle.RETRY, failed, again, actor, note=note)


def _call_at_once(waiting: Activation, actor: Actor) -> list[Effect]:
    """On a new attempt number, its workflow drops the step that waits and begins another."""
    hurried = replace(waiting, attempt=waiting.attempt + 1, retried_by=actor, last_error=None)
    return lifecycle.changed(waiting, replace(hurried, updated_at=waiting.facts.now))


def stop_answered(activation: Activation, taken: bool) -> list[Effect]:
    """An engine that has taken the stop never starts that id, so a retry that resumed it needs another."""
    if not activation.stopping:
        return []
    settled = replace(activation, stopping=False, unanswered=activation.unanswered and not taken)
    if not (taken and settled.stage in lifecycle.UNDER_WAY):
        return [settled]
    again = replace(
        settled.next_attempt(), retried_by=settled.retried_by, awaits_workflow=settled.awaits_workflow
    )
    error = "It was stopped before the engine had answered."
    ended = replace(settled, stage=Stage.FAILED, last_error=error, replaced=True, open=False)
    effects = lifecycle.move(lifecycle.REPLACE, settled, ended, ENGINE)
    return effects + lifecycle.move(lifecycle.BEGIN, None, lifecycle.opens(again), again.started_by)


def due(work: Work, stage: Stage, attempt: int) -> Activation | None:
    """The activation, if a step that was begun for this stage and attempt may still act on it."""
    latest = work.activation
    return latest if latest and (latest.stage, latest.attempt) == (stage, attempt) else None


def repository_made(activation: Activation) -> list[Effect]:
    """By hand, no accept before it says who asked."""
    who = {"onBehalfOf": activation.on_behalf_of} if activation.kind == Kind.REPOSITORY else {}
    return [lifecycle.log(activation, EventType.PROVISIONED, PROVISIONER, steps=list(BOOTSTRAP_STEPS), **who)]


def provisioned(activation: Activation) -> list[Effect]:
    if activation.kind == Kind.REPOSITORY:
        return lifecycle.move(lifecycle.END_BY_HAND, activation, at(activation, Stage.ACTIVE), PROVISIONER)
    return lifecycle.move(lifecycle.PROVISION, activation, at(activation, Stage.ACTIVATING), PROVISIONER)


def provisioning_failed(activation: Activation, error: str) -> list[Effect]:
    """After the last failure, an agent starts all the same."""
    failures, now = activation.provision_failures + 1, activation.facts.now
    failed = replace(activation, provision_failures=failures, last_error=error, updated_at=now)
    if failures < MAX_PROVISION_FAILURES:
        return [failed]
    if failed.kind == Kind.REPOSITORY:
        return fail_start(failed, PROVISIONER, error)
    gave_up = lifecycle.log(failed, EventType.PROVISION_FAILED, PROVISIONER, origem="infra", error=error)
    return [gave_up, *provisioned(failed)]


def engine_unavailable(activation: Activation, error: str) -> list[Effect]:
    return [replace(activation, last_error=error, updated_at=activation.facts.now)]


def activate(activation: Activation) -> list[Effect]:
    active, now = replace(at(activation, Stage.ACTIVE), unanswered=False), activation.facts.now
    if not activation.agent:
        return lifecycle.move(lifecycle.EXECUTE, activation, active, ENGINE, **activation.execution or {})
    if seconds := activation.facts.pipeline.timeout_of(activation.agent):
        active = replace(active, deadline=now + timedelta(seconds=seconds))
    effects = lifecycle.move(lifecycle.ACTIVATE, activation, active, ENGINE, agent=activation.agent)
    took = {"handoffId": str(active.handoff_id), "seconds": (now - active.created_at).total_seconds()}
    return [*effects, Observation(Observation.TIME_TO_ACTIVE, took)] if active.handoff_id else effects


def fail_start(activation: Activation, by: Actor, error: str, engine_said: str = "") -> list[Effect]:
    """What the engine said may quote the context, so it stays out of the event."""
    refused = by == ENGINE
    failed = replace(
        at(activation, Stage.FAILED, awaits_retry=refused and activation.handoff_id is not None),
        last_error=error + ENGINE_SAID + engine_said if engine_said else error,
        unanswered=not refused and activation.may_have_reached_the_engine,
    )
    if activation.agent:
        return lifecycle.move(
            lifecycle.FAIL_START, activation, failed, by, agent=activation.agent, error=error
        )
    transition = lifecycle.FAIL_EXECUTION if activation.execution else lifecycle.END_BY_HAND
    return lifecycle.move(transition, activation, failed, by, error=error)


def at(activation: Activation, stage: Stage, *, awaits_retry: bool = False) -> Activation:
    moved = replace(activation, stage=stage, last_error=None, awaits_workflow=False)
    return lifecycle.opens(moved, awaits_retry=awaits_retry)
