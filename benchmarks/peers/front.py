"""Handoff's offer and accept routes, with its guards and answers, in front of a peer."""

from typing import Protocol
from uuid import uuid4

from fastapi import APIRouter

from api.access import HandoffId, SessionDeveloper, SessionId
from api.engines import Engine
from api.routes.engine import complete_activation
from benchmarks.peers.steps import Accept
from domain.handoffs import Address, Handoff, OfferAnswer
from domain.offers import AgentOffer, Offer
from domain.workflows import handoff_workflow_id


class Peer(Protocol):
    async def offer(self, workflow_id: str, offer: Offer) -> OfferAnswer:
        """Answers once the offer waits for a person, or its agent is active."""

    async def accept(self, workflow_id: str, accept: Accept) -> Handoff:
        """Answers once the agent is active or, if the caller does not wait, the decision is recorded."""


def routes_to(peer: Peer) -> APIRouter:
    router = APIRouter()

    @router.post("/internal/sessions/{sessionId}/handoffs", status_code=201)
    async def offer(_: Engine, session_id: SessionId, body: AgentOffer) -> OfferAnswer:
        offer = Offer.model_construct(**vars(body), session_id=session_id)
        return await peer.offer(handoff_workflow_id(uuid4()), offer)

    @router.post("/projects/{projectId}/sessions/{sessionId}/handoffs/{handoffId}/accept", status_code=201)
    async def accept(user: SessionDeveloper, handoff_id: HandoffId) -> Handoff:
        address = Address(user.project_id, user.session_id, handoff_id)
        accept = Accept(address=address, user_id=user.id, waits=user.waits)
        return await peer.accept(handoff_workflow_id(handoff_id), accept)

    # A report is a plain transaction, with nothing to orchestrate.
    router.post("/internal/sessions/{sessionId}/activations/{activationId}/complete")(complete_activation)
    return router
