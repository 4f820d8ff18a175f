"""When an offer is made, and how it ends."""

from dataclasses import replace
from datetime import timedelta
from typing import Any, Literal
from uuid import UUID

from domain import lifecycle
from domain.errors import Conflict
from domain.handoffs import AUTO_ACCEPT, LIFECYCLE, Actor, Handoff, Outcome, Status, Verdict
from domain.offers import Offer
from domain.records import Activation, Context, Effect, Facts, HandoffRecord, Notify, Rivals

Via = Literal["api", "signal", "operator"]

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
    no_rule = not manual and pipeline.conditions_for(new.from_agent, new.to_agent) is None
    handoff = HandoffRecord(
        facts=facts,
        id=id,
        workflow_id=workflow_id,
        from_agent=new.from_agent,
        to_agent=new.to_agent,
        scope=pipeline.scope_of(new.to_agent),
        task=new.task,
        artifact_id=new.artifact_id,
        manual=manual,
        completes=new.activation_id if new.completes else None,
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
        return _accept(after, AUTO_ACCEPT, automatico=True, emNomeDe=opener, criterio=criterion)
    begins_to_wait = handoff.verdict is None and not handoff.decided_by
    return [*lifecycle.changed(handoff, after), *([Notify(Notify.OFFERED, after)] if begins_to_wait else [])]


def time_passes(handoff: HandoffRecord) -> list[Effect]:
    """What the deadline and the reminder have done by now. Every command begins with it."""
    now, waits = handoff.facts.now, handoff.status == Status.OFFERED
    if waits and handoff.expires_at and handoff.expires_at <= now:
        return end_offer(handoff, Status.EXPIRED, LIFECYCLE, note=None)
    if waits and handoff.remind_at and handoff.remind_at <= now:
        return [replace(handoff, remind_at=None), Notify(Notify.REMINDER, handoff)]
    return []


def decide(
    handoff: HandoffRecord, status: Status, actor: Actor, note: str | None, via: Via, rivals: Rivals
) -> list[Effect]:
    """The first decision wins. A later one changes nothing, and `require_decided` tells its maker so.

    An offer has `rivals` only where the pipeline has since given its target another id.
    """
    require_open(handoff.facts)
    if handoff.status != Status.OFFERED:
        return []
    if status != Status.ACCEPTED:
        return end_offer(handoff, status, actor, via=via, note=note)
    return make_way(handoff.facts, rivals) + _accept(handoff, actor, via=via, note=note)


def require_decided(handoff: Handoff | HandoffRecord, status: Status, actor: Actor | None = None) -> None:
    """With no actor, by the engine: there is only one, whichever agent it spoke for."""
    by = handoff.decided_by
    if by and not (handoff.status == status and (by == actor if actor else by.kind == "agent")):
        message = f"This handoff is no longer waiting: it is {handoff.status} (by {by.id})."
        raise Conflict("handoff_not_offered", message, status=handoff.status, decidedBy=by.model_dump())


def make_way(facts: Facts, rivals: Rivals) -> list[Effect]:
    """Before an agent starts other than by the accept of its pending offer."""
    admit(facts, rivals)
    return _supersede(rivals.pending, None)


def end_offer(handoff: HandoffRecord, status: Status, actor: Actor, **payload: Any) -> list[Effect]:
    """The one way out of `offered`, for people, agents and the system alike."""
    now, note = handoff.facts.now, payload.get("note")
    ended = replace(handoff, status=status, decided_by=actor, decided_at=now, note=note)
    return lifecycle.move(_ENDINGS[status], handoff, ended, actor, **payload)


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
