"""Recording an offer, by an agent or a person."""

from datetime import timedelta
from uuid import UUID, uuid4

from sqlalchemy import Interval, bindparam, exists, func, insert, select

from domain import auto_accept
from domain.errors import Problem, Refusal
from domain.events import EventType
from domain.handoffs import Actor, ManualOfferAnswer, OfferAnswer, Outcome, Verdict
from domain.offers import (
    NO_AGENT_YET,
    ManualOffer,
    Offer,
    PendingOffer,
    check_agents_target,
    check_persons_target,
    outcome_of,
)
from domain.progress import handoff_workflow_id
from domain.wire import Wire
from store import decisions, events, handoffs, jobs, notifications, outbox, schema, sessions, unlisted
from store.schema import offer_receipts
from store.transaction import Fact, Row, Tx

_INSERT = insert(schema.handoffs).values(
    expires_at=func.clock_timestamp() + bindparam("expires_in", type_=Interval),
    remind_at=func.clock_timestamp() + bindparam("remind_in", type_=Interval),
)
_SESSION_AND_TARGET = sessions.GET.add_columns(
    jobs.LIVE.exists().label("is_live"), exists().where(handoffs.IS_PENDING_TO).label("has_pending")
)
_RECEIPT = select(offer_receipts).where(offer_receipts.c.id == bindparam("request"))
_KEEP_RECEIPT = insert(offer_receipts)


class Receipt(Wire):
    """What one offer request came to: a refusal, or an answer whose verdict may still be missing."""

    id: UUID
    refusal: Problem | None = None
    answer: OfferAnswer | None = None
    judged: bool = True

    def unwrap(self) -> OfferAnswer:
        if self.refusal:
            raise Refusal.restored(self.refusal)
        assert self.answer
        return self.answer


def find_receipt(tx: Tx, request_id: UUID) -> Receipt | None:
    """An earlier request's outcome and verdict, with the handoff as it stands now."""
    kept = tx.first(_RECEIPT, request=request_id)
    if kept is None:
        return None
    if kept.refusal:
        return Receipt(id=request_id, refusal=kept.refusal)
    verdict = Verdict.model_validate(kept.verdict) if kept.verdict else None
    answer = handoffs.answer(tx, handoffs.by_id(tx, kept.handoff_id), Outcome(kept.outcome), verdict)
    return Receipt(id=request_id, answer=answer, judged=verdict is not None)


def repeat_of(tx: Tx, request_id: UUID) -> Receipt:
    """For a request sent again under its key. What it is told must be true now."""
    receipt = find_receipt(tx, request_id)
    assert receipt
    if not receipt.refusal:
        return receipt
    message = f"When it was first sent, this request was refused: {receipt.refusal.message}"
    return Receipt(id=request_id, refusal=receipt.refusal.model_copy(update={"message": message}))


def by_agent(tx: Tx, request_id: UUID, offer: Offer) -> Receipt:
    """`request_id` becomes the handoff's id, if the request makes one."""
    pipeline = tx.pipeline
    offer = offer.model_copy(
        update={
            "from_agent": pipeline.resolve(offer.from_agent),
            "to_agent": pipeline.resolve(offer.to_agent),
        }
    )
    try:
        check_agents_target(pipeline, offer.from_agent, offer.to_agent)
        if offer.to_agent not in pipeline.agents:
            spelled = unlisted.first_spelling(tx, offer.project_id, offer.to_agent)
            offer = offer.model_copy(update={"to_agent": spelled})
        pending = _admit(tx, offer.project_id, offer.session_id, offer.to_agent)
    except Refusal as refusal:
        tx.execute(_KEEP_RECEIPT, id=request_id, refusal=refusal.problem.model_dump())
        return Receipt(id=request_id, refusal=refusal.problem)

    # Where no rule applies there is nothing to judge, and no need of a second transaction.
    no_rule = Verdict.no(pipeline.no_rule_motivo)
    paired = pipeline.conditions_for(offer.from_agent, offer.to_agent) is not None
    verdict = None if paired else no_rule
    row, outcome = _place(tx, request_id, offer, pending, Actor.agent(offer.from_agent), verdict)
    if outcome == Outcome.ALREADY_OFFERED and not auto_accept.has_rule(
        pipeline, handoffs.view(tx, row), row.manual, offer.from_agent, offer.session_id
    ):
        verdict = no_rule
    if verdict:
        tx.facts.append(judged(row, verdict))
    stored = verdict.model_dump() if verdict else None
    tx.execute(_KEEP_RECEIPT, id=request_id, handoff_id=row.id, outcome=outcome, verdict=stored)
    return Receipt(id=request_id, answer=handoffs.answer(tx, row, outcome, verdict), judged=bool(verdict))


def by_person(
    tx: Tx, project_id: UUID, session_id: UUID, manual: ManualOffer, user_id: str
) -> ManualOfferAnswer:
    to_agent = tx.pipeline.resolve(manual.to_agent)
    check_persons_target(tx.pipeline, to_agent)
    pending = _admit(tx, project_id, session_id, to_agent)
    offer = Offer.model_construct(
        project_id=project_id,
        session_id=session_id,
        from_agent=events.last_activated_agent(tx, session_id) or NO_AGENT_YET,
        to_agent=to_agent,
        context=manual.context,
    )
    row, outcome = _place(tx, uuid4(), offer, pending, Actor.user(user_id), None)
    return ManualOfferAnswer(**vars(handoffs.view(tx, row)), outcome=outcome)


def judged(row: Row, verdict: Verdict) -> Fact:
    return Fact(Fact.JUDGED, {"handoffId": str(row.id), **verdict.model_dump()})


def keep_latest_verdict(tx: Tx, row: Row, verdict: Verdict) -> None:
    """A repeat that came too late does not overwrite the verdict under which the offer was decided."""
    stored = verdict.model_dump()
    if row.manual or row.verdict == stored or (row.verdict and row.decided_by):
        return
    handoffs.change(tx, row.id, verdict=stored)
    if not row.decided_by and not verdict.accepted:
        if row.verdict is None:
            notifications.queue(tx, EventType.OFFERED, row.id)
        outbox.put(tx, row.workflow_id, urgent=False)


def _admit(tx: Tx, project_id: UUID, session_id: UUID, agent: str) -> Row | None:
    """Refuses an offer that cannot be made now. Returns the pending offer to its target, if there is one."""
    found = sessions.lock_open(tx, project_id, session_id, _SESSION_AND_TARGET, agent=agent)
    if found.is_live:
        jobs.require_idle(tx, project_id, agent)
    return decisions.pending_to(tx, project_id, agent) if found.has_pending else None


def _place(
    tx: Tx, new_id: UUID, offer: Offer, pending: Row | None, actor: Actor, verdict: Verdict | None
) -> tuple[Row, Outcome]:
    outcome = outcome_of(offer, _compared(tx, pending, offer) if pending else None)
    if pending:
        if outcome == Outcome.ALREADY_OFFERED:
            return pending, outcome
        decisions.supersede(tx, pending, new_id)

    manual = actor.kind == "user"
    defaults = tx.pipeline.offers
    tx.execute(
        _INSERT,
        id=new_id,
        workflow_id=tx.own_workflow or handoff_workflow_id(new_id),
        project_id=offer.project_id,
        session_id=offer.session_id,
        from_agent=offer.from_agent,
        to_agent=offer.to_agent,
        artifact_id=offer.artifact_id,
        context=offer.context,
        manual=manual,
        outcome=outcome,
        verdict=verdict.model_dump() if verdict else None,
        expires_in=_interval(offer.expires_in_seconds or defaults.expires_in_seconds),
        remind_in=_interval(defaults.remind_after_seconds if tx.notifies else None),
    )
    payload = {
        **events.about(new_id, offer.to_agent),
        "fromAgent": offer.from_agent,
        "artifactId": offer.artifact_id,
    }
    events.append(tx, offer.session_id, EventType.OFFERED, actor, payload)
    row = handoffs.by_id(tx, new_id)
    waits = manual or verdict is not None
    if waits:
        notifications.queue(tx, EventType.OFFERED, new_id)
    # An offer that is about to be judged starts its workflow with the verdict.
    outbox.put(tx, row.workflow_id, urgent=not waits, at_once=waits, start=handoffs.progress(tx, row))
    return row, outcome


def _compared(tx: Tx, pending: Row, offer: Offer) -> PendingOffer:
    context = None if offer.context is None else handoffs.context_of(tx, pending.id)
    return PendingOffer(pending.session_id, pending.artifact_id, context)


def _interval(seconds: float | None) -> timedelta | None:
    return timedelta(seconds=seconds) if seconds else None
