"""Recording an offer, by an agent or a person."""

from dataclasses import replace
from typing import Any
from uuid import UUID, uuid4

from domain import auto_accept, decisions, endings, offers, views
from domain.errors import Refusal
from domain.handoffs import (
    Actor,
    Address,
    ManualOfferAnswer,
    OfferAnswer,
    Outcome,
    Stage,
    Status,
    Verdict,
)
from domain.offers import NO_AGENT_YET, ManualOffer, Offer, OfferRequest
from domain.records import Activation, Effect, HandoffRecord, Observation
from domain.roles import ROLE_TO_DECIDE
from domain.wire import canonical_json
from domain.workflows import handoff_workflow_id
from lifecycle import ending, saving
from store import activations, events, handoffs, policy, projects, requests, unlisted
from store.transaction import Tx

Offered = tuple[OfferRequest, HandoffRecord | None]


def by_agent(tx: Tx, request_id: UUID, offer: Offer, step_of: str | None = None) -> Offered:
    """`request_id` becomes the handoff's id, if the request makes one. A refusal is stored, not raised."""
    pipeline, handoff = tx.pipeline, None
    source, target = pipeline.resolve(offer.from_agent), pipeline.resolve(offer.to_agent)
    try:
        offers.check_agents_target(pipeline, source, target)
        offers.check_completion(offer)
        if target not in pipeline.agents:
            target = unlisted.first_spelling(tx, offer.project_id, target)
        offer = offer.model_copy(update={"from_agent": source, "to_agent": target})
        handoff, outcome = _place(tx, request_id, offer, Actor.agent(source), step_of)
    except Refusal as refusal:
        request = OfferRequest(id=request_id, refusal=refusal.problem, session_id=offer.session_id)
    else:
        verdict = None if auto_accept.has_rule(handoff, offer) else Verdict.no(pipeline.no_rule_motivo)
        if handoff.status != Status.OFFERED:  # An offer that completed its maker, sent again.
            verdict = handoff.verdict or verdict
        request = OfferRequest(id=request_id, handoff_id=handoff.id, outcome=outcome, verdict=verdict)
    keep(tx, request)
    return request, handoff


def by_workflow(tx: Tx, workflow_id: str, request_id: UUID, offer: Offer) -> Offered:
    """A rerun finds its first outcome. A manual offer has no request, and its id is as much taken."""
    tx.lock(offer.project_id)
    if earlier := requests.find(tx, request_id):
        return as_it_stands(tx, earlier)
    if manual := handoffs.find(tx, request_id):
        return OfferRequest(id=request_id, handoff_id=manual.id, outcome=manual.outcome), manual
    return by_agent(tx, request_id, offer, workflow_id)


def by_person(
    tx: Tx,
    project_id: UUID,
    session_id: UUID,
    manual: ManualOffer,
    user_id: str,
    traceparent: str | None = None,
) -> ManualOfferAnswer:
    target = tx.pipeline.resolve(manual.to_agent)
    offers.check_persons_target(tx.pipeline, target)
    projects.lock_as(tx, project_id, user_id, ROLE_TO_DECIDE)
    source = events.last_activated_agent(tx, session_id) or NO_AGENT_YET
    whence: dict[str, Any] = {"project_id": project_id, "session_id": session_id, "from_agent": source}
    whither: dict[str, Any] = {"to_agent": target, "traceparent": traceparent}
    offer = Offer.model_construct(**whence | vars(manual) | whither)
    handoff, outcome = _place(tx, uuid4(), offer, Actor.user(user_id), None)
    policy.note_requester(tx, session_id, user_id)
    return ManualOfferAnswer(**vars(views.handoff(handoffs.get(tx, handoff.id))), outcome=outcome)


def _place(
    tx: Tx, id: UUID, offer: Offer, actor: Actor, step_of: str | None
) -> tuple[HandoffRecord, Outcome]:
    """Whatever can refuse the offer comes before anything of it is saved."""
    facts, rivals = saving.rivals(tx, offer.project_id, offer.session_id, offer.to_agent, offer.task)
    completion: list[Effect] = []
    if offer.activation_id:
        source = activations.find(tx, Address(offer.project_id, offer.session_id, offer.activation_id))
        source = endings.check_source(offer, source)
        if offer.completes and source.stage == Stage.COMPLETED:
            return _completed_by(tx, offer, source), Outcome.ALREADY_OFFERED
        completion = endings.complete(source, offer.output) if offer.completes else []
    decisions.admit(facts, rivals)
    if (pending := rivals.pending) and (offer.only_if_absent or _says_nothing_new(tx, offer, pending)):
        offers.check_repeat(offer, pending)
        linked = [replace(pending, completes=offer.activation_id)] if completion else []
        return saving.apply(tx, pending, [*completion, *linked]), Outcome.ALREADY_OFFERED
    handoff, effects = decisions.offer(facts, offer, id, step_of or handoff_workflow_id(id), actor, pending)
    saving.save(tx, completion + effects, step_of=step_of, first=handoff)
    return handoff, handoff.outcome


def _completed_by(tx: Tx, offer: Offer, source: Activation) -> HandoffRecord:
    """The same offer again gives its handoff as that now stands, so that nothing runs twice."""
    earlier = handoffs.completing(tx, source.id)
    same_output = canonical_json(offer.output) == canonical_json(ending.output_of(tx, source))
    if not (earlier and same_output and _says_nothing_new(tx, offer, earlier)):
        raise endings.ended(source)
    offers.check_repeat(offer, earlier)
    return saving.up_to_date(tx, earlier)


def _says_nothing_new(tx: Tx, offer: Offer, earlier: HandoffRecord) -> bool:
    context = None if offer.context is None else handoffs.context_of(tx, earlier.id, as_offered=True)
    return offers.says_nothing_new(offer, earlier, context)


def as_it_stands(tx: Tx, request: OfferRequest) -> Offered:
    return request, handoffs.get(tx, request.handoff_id) if request.handoff_id else None


def repeated(tx: Tx, request_id: UUID) -> Offered:
    """For a request sent again under its key. What it is told must be true now."""
    return as_it_stands(tx, requests.get(tx, request_id).refused_again())


def answer(request: OfferRequest, handoff: HandoffRecord | None) -> OfferAnswer:
    if request.refusal:
        raise Refusal.restored(request.refusal)
    assert handoff
    return views.answer(handoff, request.outcome, request.verdict)


def keep(tx: Tx, request: OfferRequest) -> None:
    requests.put(tx, request)
    if request.verdict:
        about = {"handoffId": str(request.handoff_id), **request.verdict.model_dump()}
        tx.observations.append(Observation(Observation.JUDGED, about))
