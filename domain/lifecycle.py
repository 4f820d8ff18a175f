"""The life cycle: every state, every transition, who may cause it and what it logs.

    offered ─┬─▶ accepted:  provisioning ─▶ activating ─┬─▶ active
             │                   ▲              ▲       └─▶ failed ─┐
             │                   └──────────────┴────── retry ──────┘
             └─▶ rejected | withdrawn | expired | superseded

Each function takes records and a command, and returns the effects to be stored or raises a refusal.
"""

from collections.abc import Collection, Sequence
from dataclasses import replace
from datetime import timedelta
from typing import Any, Literal, NamedTuple
from uuid import UUID, uuid5

from domain.errors import AgentAlreadyActive, Conflict, NotOffered, Refusal, SessionClosed
from domain.events import EventType
from domain.handoffs import (
    AUTO_ACCEPT,
    ENGINE,
    LIFECYCLE,
    OPERATOR,
    PROVISIONER,
    UNDER_WAY,
    Actor,
    Handoff,
    Kind,
    Outcome,
    Stage,
    Status,
    Verdict,
)
from domain.offers import Offer
from domain.records import (
    Activation,
    Effect,
    Facts,
    HandoffRecord,
    Log,
    NewHandoff,
    Notify,
    Observation,
    Rivals,
    Work,
)
from domain.repositories import BOOTSTRAP_STEPS, MAX_PROVISION_FAILURES
from domain.workflows import job_workflow_id

Via = Literal["api", "signal", "operator"]


class Transition(NamedTuple):
    sources: Collection[Status | Stage | None]
    targets: Collection[Status | Stage]
    # A kind of actor, or one of the system's own.
    by: Collection[str | Actor]
    logs: EventType | None


_OFFERED = [Status.OFFERED]
# fmt: off
OFFER       = Transition([None], _OFFERED, ["agent", "user"], EventType.OFFERED)
ACCEPT      = Transition(_OFFERED, [Status.ACCEPTED], ["user", AUTO_ACCEPT], EventType.ACCEPTED)
REJECT      = Transition(_OFFERED, [Status.REJECTED], ["user"], EventType.REJECTED)
WITHDRAW    = Transition(_OFFERED, [Status.WITHDRAWN], ["agent", OPERATOR, LIFECYCLE], EventType.WITHDRAWN)
EXPIRE      = Transition(_OFFERED, [Status.EXPIRED], [LIFECYCLE], EventType.EXPIRED)
SUPERSEDE   = Transition(_OFFERED, [Status.SUPERSEDED], [LIFECYCLE], EventType.SUPERSEDED)
BEGIN       = Transition([None], UNDER_WAY, ["user", AUTO_ACCEPT], None)
PROVISIONED = Transition([Stage.PROVISIONING], [Stage.ACTIVATING], [PROVISIONER], None)
ACTIVATE    = Transition(UNDER_WAY, [Stage.ACTIVE], [ENGINE, PROVISIONER], EventType.AGENT_ACTIVATED)
FAIL_START  = Transition(UNDER_WAY, [Stage.FAILED], [ENGINE, PROVISIONER, OPERATOR, LIFECYCLE],
                         EventType.AGENT_ACTIVATION_FAILED)
RETRY       = Transition([Stage.FAILED], UNDER_WAY, ["user", OPERATOR], EventType.RETRIED)
# fmt: on

_ENDINGS = {status: each for each in (ACCEPT, REJECT, WITHDRAW, EXPIRE, SUPERSEDE) for status in each.targets}
# A workflow runs while its work is in one of these states, or awaits a retry.
OPEN_STATES = (Status.OFFERED, *UNDER_WAY)


def is_open(work: Work) -> bool:
    return work.state in OPEN_STATES or bool(work.activation and work.activation.awaits_retry)


def offer(
    facts: Facts, new: Offer, id: UUID, workflow_id: str, actor: Actor, replaces: HandoffRecord | None
) -> tuple[HandoffRecord, list[Effect]]:
    """For an offer that `admit` has let in, and that is no repeat."""
    defaults = facts.pipeline.offers
    expires_in, remind_in = (
        new.expires_in_seconds or defaults.expires_in_seconds,
        defaults.remind_after_seconds,
    )
    handoff = HandoffRecord(
        facts=facts,
        id=id,
        workflow_id=workflow_id,
        from_agent=new.from_agent,
        to_agent=new.to_agent,
        manual=actor.kind == "user",
        outcome=Outcome.REPLACED if replaces else Outcome.CREATED,
        artifact_id=new.artifact_id,
        expires_at=facts.now + timedelta(seconds=expires_in) if expires_in else None,
        remind_at=facts.now + timedelta(seconds=remind_in) if remind_in else None,
        created_at=facts.now,
        updated_at=facts.now,
    )
    # Where no rule names the pair there is nothing to judge, so it waits for a person from the start.
    if not handoff.manual and facts.pipeline.conditions_for(new.from_agent, new.to_agent) is None:
        handoff = replace(handoff, verdict=Verdict.no(facts.pipeline.no_rule_motivo))
    return handoff, [
        *_supersede(replaces, id),
        NewHandoff(handoff, new.context),
        *_logged(OFFER, None, handoff, actor, fromAgent=new.from_agent, artifactId=new.artifact_id),
        *([] if handoff.needs_judging else [Notify(EventType.OFFERED, id)]),
    ]


def admit(facts: Facts, agent: str, rivals: Rivals) -> None:
    """Refuses new work for an agent that cannot take it now."""
    require_open(facts)
    if rivals.live:
        raise AgentAlreadyActive(agent, facts.pipeline.name_of(agent), rivals.live.facts.session_id)


def judged(handoff: HandoffRecord, verdict: Verdict) -> list[Effect]:
    """A repeat that came too late does not overwrite the verdict under which the offer was decided."""
    if handoff.verdict == verdict or (handoff.verdict and handoff.decided_by):
        return []
    begins_to_wait = handoff.verdict is None and not handoff.decided_by
    handoff = replace(handoff, verdict=verdict, updated_at=handoff.facts.now)
    if not verdict.criterion:
        return [handoff, *([Notify(EventType.OFFERED, handoff.id)] if begins_to_wait else [])]
    why = {"automatico": True, "emNomeDe": handoff.facts.opener, "criterio": verdict.criterion.model_dump()}
    return _end_offer(handoff, Status.ACCEPTED, AUTO_ACCEPT, why)


def time_passes(handoff: HandoffRecord) -> list[Effect]:
    """What the deadline and the reminder have done by now. Every command begins with it."""
    now = handoff.facts.now
    if handoff.status == Status.OFFERED and handoff.expires_at and handoff.expires_at <= now:
        return _end_offer(handoff, Status.EXPIRED, LIFECYCLE, {"note": None})
    if handoff.status == Status.OFFERED and handoff.remind_at and handoff.remind_at <= now:
        return [replace(handoff, remind_at=None), Notify(Notify.REMINDER, handoff.id)]
    return []


def decide(
    handoff: HandoffRecord,
    status: Status,
    actor: Actor,
    note: str | None,
    via: Via,
    rivals: Rivals | None = None,
) -> list[Effect]:
    """The first decision wins. A later one changes nothing, and `require_decided` tells its maker so.

    `rivals` matter only where the pipeline has since given the target another id.
    """
    require_open(handoff.facts)
    if handoff.status != Status.OFFERED:
        return []
    way = _make_way(handoff.facts, handoff.to_agent, rivals) if rivals and status == Status.ACCEPTED else []
    return way + _end_offer(handoff, status, actor, {"via": via, "note": note})


def require_decided(handoff: Handoff | HandoffRecord, status: Status, actor: Actor | None = None) -> None:
    """With no actor, by the engine: there is only one, whichever agent it spoke for."""
    by = handoff.decided_by
    if by and not (handoff.status == status and (by == actor if actor else by.kind == "agent")):
        raise NotOffered(handoff.status, by.model_dump())


def retry(work: Work, actor: Actor, note: str | None, rivals: Rivals) -> list[Effect]:
    require_open(work.facts)
    failed = work.activation
    if failed is None or failed.stage != Stage.FAILED:
        if failed and failed.retried_by == actor:
            return []
        message = f"Only a failed handoff can be retried, and this one is {work.state}."
        raise Conflict("handoff_not_failed", message)
    if actor == OPERATOR and not failed.awaits_retry:
        raise Conflict("handoff_stopped", "An operator stopped this handoff. Retry it over HTTP.")
    assert failed.agent
    way, attempt = _make_way(work.facts, failed.agent, rivals), failed.attempt + 1
    again = replace(
        _begin(work.facts, _key(failed.handoff_id or failed.id, attempt), failed.started_by, failed.agent),
        workflow_id=failed.workflow_id,
        handoff_id=failed.handoff_id,
        on_behalf_of=failed.on_behalf_of,
        attempt=attempt,
        retried_by=actor,
        awaits_workflow=actor.kind == "user",
    )
    if failed.unanswered:  # Under the same id, the engine cannot run it twice.
        again = replace(again, id=failed.id, created_at=failed.created_at)
    else:
        way.append(replace(failed, replaced=True, awaits_retry=False))
    return [*way, again, *_logged(RETRY, failed, again, actor, note=note)]


def start_agent(
    facts: Facts, id: UUID, agent: str, user: Actor, accepted: HandoffRecord | None, rivals: Rivals
) -> tuple[Activation, list[Effect]]:
    """A direct start. `accepted` is the session's latest accepted handoff to that agent."""
    require_open(facts)
    if not accepted and not facts.pipeline.starts_without_handoff(agent):
        message = (
            f"{facts.pipeline.name_of(agent)} starts only after a handoff to it is accepted in this session."
        )
        raise Refusal(403, "no_accepted_handoff", message)
    if rivals.live:
        return rivals.live, []
    if accepted and accepted.activation:
        effects = retry(replace(accepted.activation, started_by=user), user, None, rivals)
    else:
        effects = [*_make_way(facts, agent, rivals), _begin(facts, id, user, agent)]
    return [each for each in effects if isinstance(each, Activation)][-1], effects


def start_other(facts: Facts, id: UUID, user: Actor, execution: dict[str, Any] | None) -> Activation:
    """Execution or, with none, provisioning by hand."""
    kind, stage = (Kind.EXECUTION, Stage.ACTIVATING) if execution else (Kind.REPOSITORY, Stage.PROVISIONING)
    return replace(_begin(facts, id, user, None), kind=kind, stage=stage, execution=execution)


def due(work: Work, stage: Stage, attempt: int) -> Activation | None:
    """The activation, if a step that was begun for this stage and attempt may still act on it."""
    latest = work.activation
    return latest if latest and (latest.stage, latest.attempt) == (stage, attempt) else None


def repository_made(activation: Activation) -> list[Effect]:
    return [log(activation, EventType.PROVISIONED, PROVISIONER, steps=list(BOOTSTRAP_STEPS))]


def provisioned(activation: Activation) -> list[Effect]:
    if activation.kind == Kind.REPOSITORY:
        return activate(activation, PROVISIONER)
    return _move(PROVISIONED, activation, PROVISIONER, stage=Stage.ACTIVATING, last_error=None)


def provisioning_failed(activation: Activation, error: str) -> list[Effect]:
    """After the last failure, an agent starts all the same."""
    failures, now = activation.provision_failures + 1, activation.facts.now
    failed = replace(activation, provision_failures=failures, last_error=error, updated_at=now)
    if failed.provision_failures < MAX_PROVISION_FAILURES:
        return [failed]
    gave_up = log(failed, EventType.PROVISION_FAILED, PROVISIONER, origem="infra", error=error)
    by_hand = failed.kind == Kind.REPOSITORY
    return [gave_up, *(fail_start(failed, PROVISIONER, error) if by_hand else provisioned(failed))]


def engine_unavailable(activation: Activation, error: str) -> list[Effect]:
    return [replace(activation, last_error=error, updated_at=activation.facts.now)]


def activate(activation: Activation, by: Actor = ENGINE) -> list[Effect]:
    seconds = (activation.facts.now - activation.created_at).total_seconds()
    took = Observation(
        Observation.TIME_TO_ACTIVE, {"handoffId": str(activation.handoff_id), "seconds": seconds}
    )
    effects = _move(ACTIVATE, activation, by, stage=Stage.ACTIVE, last_error=None)
    return [*effects, took] if activation.handoff_id else effects


def fail_start(activation: Activation, by: Actor, error: str) -> list[Effect]:
    return _move(
        FAIL_START,
        activation,
        by,
        stage=Stage.FAILED,
        last_error=error,
        live=False,
        awaits_retry=by == ENGINE and activation.handoff_id is not None,
        unanswered=by != ENGINE,
    )


def looked_at(work: Work) -> list[Effect]:
    """Its workflow is running, and reads it."""
    if work.activation and work.activation.awaits_workflow:
        return [replace(work.activation, awaits_workflow=False)]
    return time_passes(work) if isinstance(work, HandoffRecord) else []


def workflow_ended(work: Work, how: str, attempt: int | None = None) -> list[Effect]:
    """An operator cancelled or terminated it. A retry made since, past `attempt`, stands."""
    activation = work.activation
    if activation and (activation.awaits_workflow or attempt not in (None, activation.attempt)):
        return []
    note = f"An operator {how} the workflow."
    return _give_up(work, OPERATOR, note, note)


def close_session(unfinished: Sequence[Work]) -> list[Effect]:
    error = "The session was closed before the engine took the start."
    freed = [
        replace(each, live=False)
        for each in unfinished
        if isinstance(each, Activation) and each.state == Stage.ACTIVE
    ]
    return [
        *freed,
        *(e for each in unfinished for e in _give_up(each, LIFECYCLE, "The session was closed.", error)),
    ]


def require_open(facts: Facts) -> None:
    if not facts.session_open:
        raise SessionClosed


def log(about: Work, type: EventType, actor: Actor, **payload: Any) -> Log:
    handoff_id, agent = (
        (about.handoff_id, about.agent) if isinstance(about, Activation) else (about.id, about.to_agent)
    )
    return Log(
        about.facts, type, actor, {"handoffId": handoff_id and str(handoff_id), "toAgent": agent, **payload}
    )


def _give_up(work: Work, by: Actor, note: str, error: str) -> list[Effect]:
    if isinstance(work, HandoffRecord) and work.status == Status.OFFERED:
        return _end_offer(work, Status.WITHDRAWN, by, {"note": note})
    activation = work.activation
    if activation and activation.stage in UNDER_WAY:
        return fail_start(activation, by, error)
    return [replace(activation, awaits_retry=False)] if activation and activation.awaits_retry else []


def _end_offer(handoff: HandoffRecord, status: Status, actor: Actor, payload: dict[str, Any]) -> list[Effect]:
    """The one way out of `offered`, for people, agents and the system alike."""
    facts, transition = handoff.facts, _ENDINGS[status]
    ended = replace(handoff, status=status, decided_by=actor, note=payload.get("note"), updated_at=facts.now)
    effects = [
        ended,
        *_logged(transition, handoff, ended, actor, **payload),
        Notify(f"{transition.logs}", handoff.id),
    ]
    if status == Status.ACCEPTED:
        begun = _begin(facts, _key(handoff.id, 1), actor, facts.pipeline.resolve(handoff.to_agent))
        effects.insert(1, replace(begun, workflow_id=handoff.workflow_id, handoff_id=handoff.id))
    return effects


def _supersede(pending: HandoffRecord | None, replacement_id: UUID | None) -> list[Effect]:
    """By a newer offer or, with none, by the agent's start."""
    reason = "nova_oferta" if replacement_id else "agente_ativado"
    payload = {"motivo": reason, "substitutaId": replacement_id and str(replacement_id)}
    return (
        _end_offer(replace(pending, replaced_by=replacement_id), Status.SUPERSEDED, LIFECYCLE, payload)
        if pending
        else []
    )


def _make_way(facts: Facts, agent: str, rivals: Rivals) -> list[Effect]:
    """Before an agent starts other than by the accept of its pending offer."""
    admit(facts, agent, rivals)
    return _supersede(rivals.pending, None)


def _key(origin: UUID, attempt: int) -> UUID:
    """Derived, so that an accept made again after a restore does not start its agent a second time."""
    return uuid5(origin, str(attempt))


def _begin(facts: Facts, id: UUID, by: Actor, agent: str | None) -> Activation:
    lacks_repository = agent in facts.pipeline.repository_agents and not facts.has_repository
    activation = Activation(
        facts=facts,
        id=id,
        workflow_id=job_workflow_id(id),
        kind=Kind.AGENT,
        agent=agent,
        started_by=by,
        on_behalf_of=by.id if by.kind == "user" else facts.opener,
        stage=Stage.PROVISIONING if lacks_repository else Stage.ACTIVATING,
        live=agent is not None,
        created_at=facts.now,
        updated_at=facts.now,
    )
    _check(BEGIN, None, activation, by)
    return activation


def _move(transition: Transition, before: Activation, by: Actor, **changes: Any) -> list[Effect]:
    """What becomes of an activation is logged under whoever started it."""
    after = replace(before, awaits_workflow=False, updated_at=before.facts.now, **changes)
    _check(transition, before, after, by)
    error = {"error": after.last_error} if after.stage == Stage.FAILED else {}
    if after.execution:
        type = EventType.EXECUTION_ACTIVATION_FAILED if error else EventType.EXECUTION_ACTIVATED
        return [after, Log(after.facts, type, after.started_by, error or after.execution)]
    if not (transition.logs and after.agent):
        return [after]
    logged = log(after, transition.logs, after.started_by, agent=after.agent, **error)
    return [after, logged, *([Notify(transition.logs, after.handoff_id)] if after.handoff_id else [])]


def _logged(
    transition: Transition, before: Work | None, after: Work, by: Actor, **payload: Any
) -> list[Effect]:
    _check(transition, before, after, by)
    return [log(after, transition.logs, by, **payload)] if transition.logs else []


def _check(transition: Transition, before: Work | None, after: Work, by: Actor) -> None:
    source = before.state if before else None
    allowed = by in transition.by or by.kind in transition.by
    if not (allowed and source in transition.sources and after.state in transition.targets):
        raise AssertionError(f"{by.id} may not move {after.id} from {source} to {after.state}")
