"""When an offer is made, and how it ends."""

from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Any, Literal
from uuid import UUID

from domain import approvals, lifecycle
from domain.auto_accept import Reason
from domain.errors import Conflict
from domain.events import EventType
from domain.handoffs import AUTO_ACCEPT, LIFECYCLE, Actor, Approval, Handoff, Outcome, Status, Verdict
from domain.offers import Offer
from domain.records import (
    Activation,
    Amendment,
    Context,
    Effect,
    Facts,
    HandoffRecord,
    Notify,
    Observation,
    Rivals,
)

Via = Literal["api", "signal", "operator"]


@dataclass(frozen=True)
class Decision:
    status: Status
    actor: Actor
    via: Via
    note: str | None = None
    # An accept's: the revision that its maker saw, and the context that they want in its place.
    revision: int | None = None
    context: Any = None


_ENDINGS = {
    Status.ACCEPTED: lifecycle.ACCEPT,
    Status.REJECTED: lifecycle.REJECT,
    Status.WITHDRAWN: lifecycle.WITHDRAW,
    Status.EXPIRED: lifecycle.EXPIRE,
    Status.SUPERSEDED: lifecycle.SUPERSEDE,
}


def require_open(facts: Facts) -> None:
    if not facts.session_open:
        raise Conflict("sessao_encerrada", "This session is closed. Open a new one to go on.")


def admit(facts: Facts, rivals: Rivals) -> None:
    """Refuses new work for an agent that cannot take it now."""
    require_open(facts)
    if (live := rivals.live) and live.agent:
        name, session_id = facts.pipeline.name_of(live.agent), str(live.facts.session_id)
        message = (
            f"{name} is already active, or on its way, in session {session_id}; do not offer to it again."
        )
        raise Conflict("agente_ja_ativo", message, toAgent=live.agent, sessionId=session_id)


def offer(
    facts: Facts, new: Offer, id: UUID, workflow_id: str, actor: Actor, replaces: HandoffRecord | None
) -> tuple[HandoffRecord, list[Effect]]:
    """For an offer that `admit` has let in, and that is no repeat."""
    pipeline, manual = facts.pipeline, actor.kind == "user"
    expires_in = new.expires_in_seconds or pipeline.offers.expires_in_seconds
    remind_in = pipeline.offers.remind_after_seconds
    # Where no rule names the pair there is nothing to judge, so it waits for a person from the start.
    no_rule = not manual and not pipeline.rules_for(new.from_agent, new.to_agent)
    handoff = HandoffRecord(
        facts=facts,
        id=id,
        workflow_id=workflow_id,
        from_agent=new.from_agent,
        to_agent=new.to_agent,
        scope=pipeline.scope_of(new.to_agent),
        approval=pipeline.approval_of(new.to_agent),
        task=new.task,
        artifact_id=new.artifact_id,
        manual=manual,
        completes=new.activation_id if new.completes else None,
        traceparent=new.traceparent,
        awaited=new.wait_for is not None,
        outcome=Outcome.REPLACED if replaces else Outcome.CREATED,
        verdict=Verdict.no(pipeline.no_rule_motivo) if no_rule else None,
        expires_at=facts.now + timedelta(seconds=expires_in) if expires_in else None,
        remind_at=facts.now + timedelta(seconds=remind_in) if remind_in else None,
        created_at=facts.now,
        updated_at=facts.now,
    )
    said = {"fromAgent": new.from_agent, "artifactId": new.artifact_id}
    _, *rest = lifecycle.move(lifecycle.OFFER, None, handoff, actor, **said)
    announced = [] if handoff.needs_judging else [Notify(Notify.OFFERED, handoff)]
    return handoff, [*_supersede(replaces, id), Context(handoff, new.context), *rest, *announced]


def judged(handoff: HandoffRecord, verdict: Verdict) -> list[Effect]:
    """A repeat that came too late does not overwrite the verdict under which the offer was decided."""
    if handoff.verdict == verdict or (handoff.verdict and handoff.decided_by):
        return []
    after = replace(handoff, verdict=verdict, updated_at=handoff.facts.now)
    if verdict.criterion:
        criterion, opener = verdict.criterion.model_dump(), handoff.facts.opener
        return _accept(
            replace(after, approvals=()), AUTO_ACCEPT, automatico=True, emNomeDe=opener, criterio=criterion
        )
    effects = lifecycle.changed(handoff, after)
    if verdict.reason in (Reason.CONDITION_FAILED, Reason.LIMIT_REACHED):
        why = {"motivo": verdict.reason, "condition": verdict.condition}
        effects.append(lifecycle.log(after, EventType.AUTO_ACCEPT_DECLINED, AUTO_ACCEPT, **why))
    begins_to_wait = handoff.verdict is None and not handoff.decided_by
    return [*effects, Notify(Notify.OFFERED, after)] if begins_to_wait else effects


def time_passes(handoff: HandoffRecord) -> list[Effect]:
    """What the deadline and the reminder have done by now. Every command begins with it."""
    now, waits = handoff.facts.now, handoff.status == Status.OFFERED
    if waits and handoff.expires_at and handoff.expires_at <= now:
        return end_offer(handoff, Status.EXPIRED, LIFECYCLE, note=None)
    if waits and handoff.remind_at and handoff.remind_at <= now:
        return [replace(handoff, remind_at=None), Notify(Notify.REMINDER, handoff)]
    return []


def decide(
    handoff: HandoffRecord, decision: Decision, rivals: Rivals, *, amends: bool = False
) -> list[Effect]:
    """The first decision wins. A later one changes nothing, and `require_decided` tells its maker so.

    An offer has `rivals` only where the pipeline has since given its target another id.
    """
    require_open(handoff.facts)
    if amends and handoff.status == Status.ACCEPTED:
        raise _not_offered(handoff)
    if handoff.status != Status.OFFERED:
        return []
    if decision.status == Status.ACCEPTED:
        return _approve(handoff, decision, rivals, amends)
    approvals.check_role(handoff, decision.actor)
    return end_offer(handoff, decision.status, decision.actor, via=decision.via, note=decision.note)


def _approve(handoff: HandoffRecord, decision: Decision, rivals: Rivals, amends: bool) -> list[Effect]:
    actor, said = decision.actor, {"via": decision.via, "note": decision.note}
    is_new = all(each.actor != actor for each in handoff.approvals)
    # Its answer was lost: it names the revision before the one that it made.
    sent_again = not (is_new or amends) and decision.context is not None
    approvals.check_accept(handoff, actor, decision.revision, repeats_amendment=sent_again)
    effects: list[Effect] = []
    if amends:
        verdict = None if handoff.manual else Verdict.no(Reason.AMENDED)
        amended = replace(handoff, revision=handoff.revision + 1, approvals=(), verdict=verdict)
        effects = lifecycle.move(
            lifecycle.AMEND, handoff, amended, actor, via=decision.via, revision=amended.revision
        )
        handoff, effects = amended, [Amendment(amended, decision.context), *effects]
    if is_new or amends:
        handoff = replace(handoff, approvals=(*handoff.approvals, Approval(actor=actor, note=decision.note)))
    if approvals.suffice(handoff):
        approved = replace(handoff, approvals=approvals.standing(handoff))
        return [*effects, *make_way(handoff.facts, rivals), *_accept(approved, actor, **said)]
    progress = {"revision": handoff.revision, "approvalsNeeded": approvals.missing(handoff)}
    return (
        effects + lifecycle.move(lifecycle.APPROVE, handoff, handoff, actor, **said, **progress)
        if is_new or amends
        else []
    )


def is_recorded(handoff: Handoff | HandoffRecord, status: Status | None, actor: Actor | None) -> bool:
    """With no actor, the engine's: there is only one, whichever agent it spoke for."""
    if not (handoff.decided_by and handoff.status == status):
        return False
    approvers = [each.actor for each in handoff.approvals if status == Status.ACCEPTED]
    return actor in (handoff.decided_by, *approvers) if actor else handoff.decided_by.kind == "agent"


def require_decided(handoff: Handoff | HandoffRecord, status: Status, actor: Actor | None = None) -> None:
    if handoff.decided_by and not is_recorded(handoff, status, actor):
        raise _not_offered(handoff)


def _not_offered(handoff: Handoff | HandoffRecord) -> Conflict:
    assert handoff.decided_by
    message = f"This handoff is no longer waiting: it is {handoff.status} (by {handoff.decided_by.id})."
    return Conflict(
        "handoff_not_offered", message, status=handoff.status, decidedBy=handoff.decided_by.model_dump()
    )


def make_way(facts: Facts, rivals: Rivals) -> list[Effect]:
    """Before an agent starts other than by the accept of its pending offer."""
    admit(facts, rivals)
    return _supersede(rivals.pending, None)


def end_offer(handoff: HandoffRecord, status: Status, actor: Actor, **payload: Any) -> list[Effect]:
    """The one way out of `offered`, for people, agents and the system alike."""
    now, note = handoff.facts.now, payload.get("note")
    ended = replace(handoff, status=status, decided_by=actor, decided_at=now, note=note)
    effects = lifecycle.move(_ENDINGS[status], handoff, ended, actor, **payload)
    return [*effects, Observation(Observation.WAITED, {"offer": ended})] if handoff.traceparent else effects


def _accept(handoff: HandoffRecord, actor: Actor, **payload: Any) -> list[Effect]:
    accepted, *rest = end_offer(handoff, Status.ACCEPTED, actor, **payload)
    begun = lifecycle.opens(Activation.of_handoff(handoff, actor))
    return [accepted, *lifecycle.move(lifecycle.BEGIN, None, begun, actor), *rest]


def _supersede(pending: HandoffRecord | None, newer: UUID | None) -> list[Effect]:
    """By a newer offer or, with none, by the agent's start."""
    if pending is None:
        return []
    why = {"motivo": "nova_oferta" if newer else "agente_ativado", "substitutaId": newer and str(newer)}
    return end_offer(replace(pending, replaced_by=newer), Status.SUPERSEDED, LIFECYCLE, **why)
