"""Sessions."""

from fastapi import APIRouter

from api.access import Developer, SessionDeveloper, SessionViewer, Viewer
from api.inputs import ByCursor
from api.openapi import KEYED
from domain.projects import Session
from domain.wire import Page, Title, Wire
from lifecycle import ending, managing
from store import sessions

router = APIRouter(prefix="/projects/{projectId}/sessions", tags=["sessions"])


class NewSession(Wire):
    name: Title | None = None


@router.post("", status_code=201, openapi_extra=KEYED)
async def open_session(user: Developer, body: NewSession | None = None) -> Session:
    name = body.name if body else None
    return await user.write_once(
        body, Session, lambda tx: managing.open_session(tx, user.project_id, user.id, name)
    )


@router.get("")
async def list_sessions(user: Viewer, window: ByCursor) -> Page[Session]:
    return await user.database.read(sessions.of_project, user.project_id, window)


@router.get("/{sessionId}")
async def get_session(user: SessionViewer) -> Session:
    return await user.database.read(sessions.get, user.project_id, user.session_id)


@router.post("/{sessionId}/close", status_code=201)
async def close_session(user: SessionDeveloper) -> Session:
    return await user.database.write(ending.close_session, user.project_id, user.session_id, user.id)
