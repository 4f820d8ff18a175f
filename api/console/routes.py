"""What each page reads, in one request. These serve the console and the terminal, and are no public API."""

from typing import Annotated, Literal
from uuid import UUID

from fastapi import APIRouter, Query

from api.access import AnyUser, HandoffId, SessionViewer, Viewer
from api.console import cards, project, session
from api.inputs import MAX_PAGE, ByCursor
from domain.wire import MAX_BIGINT

router = APIRouter(prefix="/console", include_in_schema=False)

_SESSION = "/projects/{projectId}/sessions/{sessionId}"

Count = Annotated[int, Query(ge=1, le=1_000_000)]
Seq = Annotated[int, Query(ge=0, le=MAX_BIGINT)]


@router.get("/inbox")
async def inbox_page(
    user: AnyUser,
    window: ByCursor,
    keep: Annotated[list[UUID], Query(max_length=MAX_PAGE, default_factory=list)],
    state: Literal["offered", "failed"] = "offered",
) -> cards.Inbox:
    """`keep` names handoffs to include whatever has become of them: those that are on the page."""
    return await user.database.read(cards.inbox, user, state, window, keep)


@router.get("/projects/{projectId}")
async def project_page(user: Viewer, sessions: Count = 20, rules: Count = 20) -> project.ProjectPage:
    return await user.database.read(project.page, user, sessions, rules)


@router.get("/projects/{projectId}/provisioning")
async def provisioning_page(user: Viewer) -> project.ProvisioningPage:
    return await user.database.read(project.provisioning, user)


@router.get(_SESSION)
async def session_page(
    user: SessionViewer, limit: Count = 30, keep: UUID | None = None
) -> session.SessionPage:
    return await user.database.read(session.page, user, limit, keep)


@router.get(_SESSION + "/timeline")
async def session_timeline(
    user: SessionViewer, after: Seq = 0, before: Seq = MAX_BIGINT
) -> list[session.Line]:
    """The latest lines between the two, newest first."""
    return await user.database.read(session.timeline, user.session_id, after, before)


@router.get(_SESSION + "/handoffs/{handoffId}")
async def handoff_card(user: SessionViewer, handoff_id: HandoffId) -> cards.Card:
    """With its context and its output, however large."""
    return await user.database.read(cards.whole, user, handoff_id)
