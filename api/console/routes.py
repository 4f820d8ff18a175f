"""What each page reads. These serve the console and the terminal, and are no public API."""

from typing import Annotated
from uuid import UUID

from fastapi import APIRouter, Query, Response

from api.access import (
    AnyUser,
    HandoffId,
    SessionViewer,
    Viewer,
    WorkspaceId,
    WorkspaceOwner,
    WorkspaceViewer,
)
from api.console import audit, cards, history, inbox, places, project, session
from api.inputs import MAX_PAGE, ByCursor
from domain.filters import AuditFilter, HandoffFilter
from domain.projects import Workspace
from domain.wire import MAX_BIGINT
from store.console.cards import beginning_with
from store.console.places import workspace
from store.transaction import Tx

router = APIRouter(prefix="/console", include_in_schema=False)

_SESSION = "/projects/{projectId}/sessions/{sessionId}"
_CANDIDATES = 6

Count = Annotated[int, Query(ge=1, le=1_000_000)]
Seq = Annotated[int, Query(ge=0, le=MAX_BIGINT)]


@router.get("/inbox")
async def inbox_page(user: AnyUser, wanted: Annotated[inbox.Wanted, Query()]) -> inbox.Inbox:
    return await user.database.read(inbox.page, user, wanted)


@router.get("/inbox/entries")
async def whole_inbox(user: AnyUser) -> Response:
    return Response(await inbox.entries_as_json(user), media_type="application/json")


@router.get("/cards")
async def named_cards(
    user: AnyUser,
    ids: Annotated[list[UUID], Query(alias="id", max_length=MAX_PAGE, default_factory=list)],
    prefix: Annotated[str | None, Query(pattern="^[0-9a-f]{1,32}$")] = None,
    whole: bool = False,
) -> list[cards.Card]:
    """Those with these ids, or the first few whose id has this prefix. Only so few can be had whole."""

    def read(tx: Tx) -> list[cards.Card]:
        if prefix is None:
            return cards.visible(tx, user, ids)
        return cards.visible(tx, user, beginning_with(tx, user.id, prefix, _CANDIDATES), whole=whole)

    return await user.database.read(read)


@router.get("/history")
async def history_page(
    user: AnyUser, window: ByCursor, wanted: Annotated[HandoffFilter, Query()]
) -> history.History:
    return await user.database.read(history.page, user.id, wanted, window)


@router.get("/workspaces/{workspaceId}")
async def workspace_head(user: WorkspaceViewer, workspace_id: WorkspaceId) -> Workspace:
    return await user.database.read(workspace, workspace_id, user.id)


@router.get("/workspaces/{workspaceId}/audit")
async def audit_page(
    owner: WorkspaceOwner,
    workspace_id: WorkspaceId,
    window: ByCursor,
    wanted: Annotated[AuditFilter, Query()],
) -> audit.Audit:
    return await owner.database.read(audit.page, workspace_id, owner.id, wanted, window)


@router.get("/projects")
async def projects_page(user: AnyUser, wanted: Annotated[places.Wanted, Query()]) -> places.Projects:
    return await user.database.read(places.listed, user.id, wanted)


@router.get("/projects/{projectId}")
async def project_page(user: Viewer, sessions: Count = 20, rules: Count = 20) -> project.ProjectPage:
    return await user.database.read(project.page, user, sessions, rules)


@router.get("/projects/{projectId}/provisioning")
async def provisioning_page(user: Viewer) -> project.ProvisioningPage:
    return await user.database.read(project.provisioning, user)


@router.get("/projects/{projectId}/team")
async def team_pages(user: Viewer) -> places.Team:
    return await user.database.read(places.team, user)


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
async def whole_card(user: SessionViewer, id: HandoffId) -> cards.Card:
    """A handoff's or a direct start's, with its context and its output, however large."""
    return await user.database.read(cards.whole, user, id)
