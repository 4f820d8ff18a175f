"""Sessions."""

from uuid import UUID

from fastapi import APIRouter

from api.access import Developer, ProjectId, SessionDeveloper, SessionViewer, Viewer
from api.engines import EngineCaller, EngineWithNoSession
from api.inputs import ByCursor
from api.openapi import KEYED
from domain.errors import Refusal
from domain.handoffs import Actor
from domain.projects import Session
from domain.wire import Identifier, Page, Title, Wire
from lifecycle import ending, opening
from store import sessions

router = APIRouter(tags=["sessions"])

_IN_PROJECT = "/projects/{projectId}/sessions"


class NewSession(Wire):
    name: Title | None = None


class KeyedSession(NewSession):
    key: Identifier


@router.post(_IN_PROJECT, status_code=201, openapi_extra=KEYED)
async def open_session(user: Developer, body: NewSession | None = None) -> Session:
    name = body.name if body else None
    return await user.write_once(
        body, Session, lambda tx: opening.by_person(tx, user.project_id, user.id, name)
    )


@router.post("/internal" + _IN_PROJECT, status_code=201)
async def open_keyed_session(
    engine: EngineWithNoSession, project_id: ProjectId, body: KeyedSession
) -> Session:
    """Needs an engine key. The same `key` gives the same session for as long as that is open."""
    return await _open(engine, project_id, body)


@router.post("/internal/sessions", status_code=201)
async def open_keyed_session_in_own_project(engine: EngineWithNoSession, body: KeyedSession) -> Session:
    """The same, in the engine key's project."""
    return await _open(engine, None, body)


async def _open(engine: EngineCaller, named: UUID | None, body: KeyedSession) -> Session:
    if (engine_key := engine.key) is None:
        message = "Only an engine key opens a session, since that is done on behalf of the key's maker."
        raise Refusal(403, "engine_key_required", message)
    engine.project(named)
    return await engine.write(lambda tx: opening.by_engine(tx, engine_key, body.key, body.name))


@router.get(_IN_PROJECT)
async def list_sessions(user: Viewer, window: ByCursor) -> Page[Session]:
    return await user.database.read(sessions.of_project, user.project_id, window)


@router.get(_IN_PROJECT + "/{sessionId}")
async def get_session(user: SessionViewer) -> Session:
    return await user.database.read(sessions.get, user.project_id, user.session_id)


@router.post(_IN_PROJECT + "/{sessionId}/close", status_code=201)
async def close_session(user: SessionDeveloper) -> Session:
    return await user.database.write(
        ending.close_session, user.project_id, user.session_id, Actor.user(user.id)
    )
