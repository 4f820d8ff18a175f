"""What people do with handoffs."""

from typing import Annotated, Literal
from uuid import UUID

from fastapi import APIRouter, Query

from api.access import AnyUser, HandoffId, Participant, SessionDeveloper, SessionViewer
from api.inputs import ByCursor, WithNote, note_of
from api.openapi import KEYED, WAITS
from api.waiting import settled
from domain.handoffs import Handoff, HandoffDetail, ManualOfferAnswer, Stage, Status
from domain.offers import ManualOffer
from domain.wire import Page
from store import decisions, handoffs, offers
from store.handoffs import Address

router = APIRouter(tags=["handoffs"])

_IN_SESSION = "/projects/{projectId}/sessions/{sessionId}/handoffs"
_ID_PREFIX = r"^(-?[0-9a-fA-F]){0,32}-?$"


@router.post(_IN_SESSION + "/{handoffId}/accept", status_code=201, openapi_extra=WAITS)
async def accept_handoff(
    user: SessionDeveloper, handoff_id: HandoffId, body: WithNote | None = None
) -> Handoff:
    """Answers once the stage is `active` or `failed`, or after 5 s with the stage that it has reached."""
    return await _act(user, handoff_id, Status.ACCEPTED, body)


@router.post(_IN_SESSION + "/{handoffId}/reject", status_code=201)
async def reject_handoff(
    user: SessionDeveloper, handoff_id: HandoffId, body: WithNote | None = None
) -> Handoff:
    return await _act(user, handoff_id, Status.REJECTED, body)


@router.post(_IN_SESSION + "/{handoffId}/retry", status_code=201, openapi_extra=WAITS)
async def retry_handoff(
    user: SessionDeveloper, handoff_id: HandoffId, body: WithNote | None = None
) -> Handoff:
    return await _act(user, handoff_id, "retry", body)


async def _act(
    user: Participant, handoff_id: UUID, action: Status | Literal["retry"], body: WithNote | None
) -> Handoff:
    address = Address(user.project_id, user.session_id, handoff_id)
    handoff = await user.database.write(decisions.by_person, address, action, user.id, note_of(body))
    return await settled(user, user.session_id, handoff, lambda tx: handoffs.get(tx, handoff_id))


@router.post(_IN_SESSION, status_code=201, openapi_extra=KEYED)
async def offer_manually(user: SessionDeveloper, body: ManualOffer) -> ManualOfferAnswer:
    return await user.write_once(
        body,
        ManualOfferAnswer,
        lambda tx: offers.by_person(tx, user.project_id, user.session_id, body, user.id),
    )


@router.get(_IN_SESSION)
async def list_session_handoffs(user: SessionViewer) -> list[Handoff]:
    return await user.database.read(handoffs.of_session, user.session_id)


@router.get(_IN_SESSION + "/{handoffId}")
async def get_handoff(user: SessionViewer, handoff_id: HandoffId) -> HandoffDetail:
    return await user.database.read(handoffs.report, Address(user.project_id, user.session_id, handoff_id))


@router.get("/handoffs")
async def list_handoffs(
    user: AnyUser,
    window: ByCursor,
    state: Status | Stage | None = None,
    id_prefix: Annotated[str | None, Query(alias="idPrefix", pattern=_ID_PREFIX)] = None,
) -> Page[Handoff]:
    """Over all the caller's projects, oldest first."""
    return await user.database.read(handoffs.visible_to, user.id, state, id_prefix, window)
