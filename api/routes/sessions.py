"""Sessions, and starting an agent in one."""

from typing import Annotated
from uuid import UUID

from fastapi import APIRouter, Path

from api.access import Developer, SessionDeveloper, SessionViewer, Viewer
from api.inputs import ByCursor
from api.openapi import KEYED, WAITS
from api.waiting import start_settled
from domain.handoffs import Stage
from domain.projects import Session
from domain.wire import AgentId, Page, Title, Wire
from lifecycle import deciding, managing, starting
from store import sessions

router = APIRouter(prefix="/projects/{projectId}/sessions", tags=["sessions"])


class NewSession(Wire):
    name: Title | None = None


class AgentStart(Wire):
    agent: str
    status: Stage
    session_id: UUID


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
    return await user.database.write(deciding.close_session, user.project_id, user.session_id, user.id)


@router.post("/{sessionId}/agents/{agent}/start", status_code=201, openapi_extra=WAITS)
async def start_agent(user: SessionDeveloper, agent: Annotated[AgentId, Path()]) -> AgentStart:
    """Joins the agent's activation where the project has one; `sessionId` says in which session that is."""
    started = await user.database.write(starting.agent, user.project_id, user.session_id, agent, user.id)
    started = await start_settled(user, started)
    return AgentStart(agent=started.agent, status=started.stage, session_id=started.facts.session_id)
