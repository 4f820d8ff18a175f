"""Opening and finding sessions. Closing one is in `closing`."""

from typing import Literal
from uuid import UUID, uuid4

from sqlalchemy import bindparam, insert, select

from domain.errors import NotFound, SessionClosed
from domain.projects import Session
from domain.wire import Page
from store.paging import Window, page
from store.schema import sessions
from store.transaction import Row, Tx

_in_project = select(sessions).where(sessions.c.project_id == bindparam("project"))
_GET = _in_project.where(sessions.c.id == bindparam("session"))
_EXECUTION = _in_project.where(sessions.c.kind == "execution", sessions.c.status == "active")
_INSERT = insert(sessions).returning(sessions)


def create(
    tx: Tx, project_id: UUID, user_id: str, name: str | None, kind: Literal["chat", "execution"] = "chat"
) -> Session:
    return _session(
        tx.one(_INSERT, id=uuid4(), project_id=project_id, created_by=user_id, name=name, kind=kind)
    )


def get(tx: Tx, project_id: UUID, session_id: UUID) -> Session:
    row = tx.first(_GET, project=project_id, session=session_id)
    if row is None:
        raise NotFound("session")
    return _session(row)


def lock_open(tx: Tx, project_id: UUID, session_id: UUID) -> Session:
    """The first thing that a write to a session does."""
    tx.lock(project_id)
    session = get(tx, project_id, session_id)
    if session.status == "closed":
        raise SessionClosed
    return session


def for_execution(tx: Tx, project_id: UUID, user_id: str) -> Session:
    row = tx.first(_EXECUTION, project=project_id)
    return _session(row) if row else create(tx, project_id, user_id, "Execution", "execution")


def of_project(tx: Tx, project_id: UUID, window: Window) -> Page[Session]:
    query = select(sessions).where(sessions.c.project_id == project_id)
    return page(tx, query, sessions.c.position, window, _session)


def _session(row: Row) -> Session:
    return Session.model_validate(row._asdict())
