"""What people do with handoffs."""

from typing import Annotated
from uuid import UUID

from fastapi import APIRouter, Query
from pydantic import Field, StrictInt

from api import waiting
from api.access import AnyUser, HandoffId, Participant, SessionDeveloper, SessionViewer, check_participant
from api.inputs import ByCursor, WithNote, note_of
from api.openapi import KEYED, WAITS
from api.waiting import Waiting, settled
from domain import decisions, views
from domain.decisions import Decision
from domain.filters import HandoffFilter
from domain.handoffs import Actor, Address, Handoff, HandoffDetail, ManualOfferAnswer, Status
from domain.offers import ManualOffer
from domain.roles import Role
from domain.wire import Json, Page
from lifecycle import deciding, ending, offering, tracing
from store import handoffs, search

router = APIRouter(tags=["handoffs"])

_IN_SESSION = "/projects/{projectId}/sessions/{sessionId}/handoffs"


class Accept(WithNote):
    revision: StrictInt | None = Field(None, description="The one that you saw. Needed once it is above 1.")
    context: Json = Field(None, description="Replaces the offer's, and drops earlier approvals.")


@router.post(_IN_SESSION + "/{handoffId}/accept", status_code=201, openapi_extra=WAITS)
async def accept_handoff(
    user: SessionDeveloper, handoff_id: HandoffId, body: Accept | None = None
) -> Handoff:
    """Answers once the stage is `active` or `failed`, or after 5 s with the stage that it has reached."""
    return await _decide(user, handoff_id, Status.ACCEPTED, body or Accept())


@router.post(_IN_SESSION + "/{handoffId}/reject", status_code=201)
async def reject_handoff(
    user: SessionDeveloper, handoff_id: HandoffId, body: WithNote | None = None
) -> Handoff:
    return await _decide(user, handoff_id, Status.REJECTED, body or WithNote())


@router.post(_IN_SESSION + "/{handoffId}/retry", status_code=201, openapi_extra=WAITS)
async def retry_handoff(
    user: SessionDeveloper, handoff_id: HandoffId, body: WithNote | None = None
) -> Handoff:
    address = Address(user.project_id, user.session_id, handoff_id)
    return await _settled(
        user, await user.database.write(deciding.retry_handoff, address, user.id, note_of(body))
    )


@router.post(_IN_SESSION + "/{handoffId}/stop", status_code=201)
async def stop_handoff(
    user: SessionDeveloper, handoff_id: HandoffId, body: WithNote | None = None
) -> Handoff:
    """Frees an agent that is active or being started. What has failed is only dismissed."""
    address = Address(user.project_id, user.session_id, handoff_id)
    return await user.database.write(ending.stop_handoff, address, user.id, note_of(body))


async def _decide(user: Participant, handoff_id: UUID, status: Status, body: WithNote) -> Handoff:
    decision = Decision(status, Actor.user(user.id), "api", **vars(body))
    address = Address(user.project_id, user.session_id, handoff_id)
    handoff = await user.write(lambda tx: deciding.by_person(tx, address, decision))
    decisions.require_decided(handoff, status, decision.actor)
    return await _settled(user, handoff)


async def _settled(user: Participant, handoff: Handoff) -> Handoff:
    return await settled(user, handoff.id, handoff, lambda tx: views.handoff(handoffs.get(tx, handoff.id)))


@router.post(_IN_SESSION, status_code=201, openapi_extra=KEYED)
async def offer_manually(user: SessionDeveloper, body: ManualOffer) -> ManualOfferAnswer:
    place = user.project_id, user.session_id
    with tracing.span(
        "offer", user.traceparent, project_id=place[0], session_id=place[1], agent=body.to_agent
    ) as span:
        return await user.write_once(
            body,
            ManualOfferAnswer,
            lambda tx: offering.by_person(tx, *place, body, user.id, span.traceparent),
        )


@router.get(_IN_SESSION)
async def list_session_handoffs(user: SessionViewer) -> list[Handoff]:
    return list(map(views.handoff, await user.database.read(handoffs.of_session, user.session_id)))


@router.get(_IN_SESSION + "/{handoffId}")
async def get_handoff(user: SessionViewer, handoff_id: HandoffId, wish: Waiting) -> HandoffDetail:
    address = Address(user.project_id, user.session_id, handoff_id)
    return await waiting.report(user, address, wish, lambda tx: check_participant(tx, user, Role.VIEWER))


@router.get("/handoffs")
async def list_handoffs(
    user: AnyUser, window: ByCursor, wanted: Annotated[HandoffFilter, Query()]
) -> Page[Handoff]:
    """Over all the caller's projects."""
    found = await user.database.read(search.find, user.id, wanted, window)
    return Page(items=list(map(views.handoff, found.items)), next_cursor=found.next_cursor)
