"""Opening and finding sessions. Closing one is in `closing`."""

from typing import Any, Literal
from uuid import UUID, uuid4

from sqlalchemy import Executable, bindparam, insert, select

from domain.errors import NotFound, SessionClosed
from domain.projects import Session
from domain.wire import Page
from store.paging import Window, page
from store.schema import sessions
from store.transaction import Row, Tx

_in_project = select(sessions).where(sessions.c.project_id == bindparam("project"))
GET = _in_project.where(sessions.c.id == bindparam("session"))
_EXECUTION = _in_project.where(sessions.c.kind == "execution", sessions.c.status == "active")
_INSERT = insert(sessions).returning(sessions)


def create(
    tx: Tx, project_id: UUID, user_id: str, name: str | None, kind: Literal["chat", "execution"] = "chat"
) -> Session:
    return _session(
        tx.one(_INSERT, id=uuid4(), project_id=project_id, created_by=user_id, name=name, kind=kind)
    )


def get(tx: Tx, project_id: UUID, session_id: UUID) -> Session:
    return _session(_found(tx.first(GET, project=project_id, session=session_id)))


def lock_open(tx: Tx, project_id: UUID, session_id: UUID, query: Executable = GET, **values: Any) -> Row:
    """The first thing that a write to a session does. `query` may read more columns on the same trip."""
    tx.lock(project_id)
    row = _found(tx.first(query, project=project_id, session=session_id, **values))
    if row.status == "closed":
        raise SessionClosed
    return row


def _found(row: Row | None) -> Row:
    if row is None:
        raise NotFound("session")
    return row


def for_execution(tx: Tx, project_id: UUID, user_id: str) -> Session:
    row = tx.first(_EXECUTION, project=project_id)
    return _session(row) if row else create(tx, project_id, user_id, "Execution", "execution")


def of_project(tx: Tx, project_id: UUID, window: Window) -> Page[Session]:
    query = select(sessions).where(sessions.c.project_id == project_id)
    return page(tx, query, sessions.c.position, window, _session)


def _session(row: Row) -> Session:
    return Session.model_validate(row._asdict())
