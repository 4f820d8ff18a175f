"""Sessions, and the facts about one and its project that every rule needs."""

from typing import Any, Literal
from uuid import UUID, uuid4

from sqlalchemy import ColumnElement, Uuid, bindparam, exists, func, insert, select, update

from domain.errors import NotFound
from domain.pipeline import folded
from domain.projects import Session
from domain.records import Facts
from domain.wire import Page
from store import projects
from store.paging import Window, page
from store.schema import project_repositories, sessions
from store.transaction import Row, Tx, is_any_of

IS_OPEN = is_any_of(sessions.c.status, ["active"])
_in_project = sessions.c.project_id == bindparam("project")
_this = _in_project, sessions.c.id == bindparam("session")
_GET = select(sessions).where(*_this, projects.stands(sessions.c.project_id))
_INSERT = insert(sessions).returning(sessions)
_CLOSE = update(sessions).where(*_this, IS_OPEN).values(status="closed", closed_at=func.clock_timestamp())


def is_open(session_id: ColumnElement[UUID]) -> ColumnElement[bool]:
    return exists().where(sessions.c.id == session_id, IS_OPEN).correlate_except(sessions)


def fact_columns(project_id: ColumnElement[UUID]) -> tuple[ColumnElement[Any], ...]:
    """For a query that joins `sessions`, and selects a `project_id` and a `session_id`."""
    return (
        func.clock_timestamp().label("now"),
        IS_OPEN.label("session_open"),
        sessions.c.created_by.label("opener"),
        exists().where(project_repositories.c.project_id == project_id).label("has_repository"),
    )


FACTS = select(
    sessions.c.project_id, sessions.c.id.label("session_id"), *fact_columns(sessions.c.project_id)
).where(*_this)
_now, _, _, _has_repository = fact_columns(bindparam("project", type_=Uuid))


def facts_in(tx: Tx, row: Row) -> Facts:
    # Provisioning by hand has no session, and so none that could close.
    is_open, opener = row.session_open is not False, row.opener or ""
    return Facts(tx.pipeline, row.now, row.project_id, row.session_id, is_open, opener, row.has_repository)


def facts(tx: Tx, project_id: UUID, session_id: UUID | None) -> Facts:
    if session_id:
        return facts_in(tx, found(tx.first(FACTS, project=project_id, session=session_id)))
    now, has_repository = tx.one(select(_now, _has_repository), project=project_id)
    return Facts(tx.pipeline, now, project_id, None, True, "", has_repository)


def create(
    tx: Tx,
    project_id: UUID,
    user_id: str,
    name: str | None,
    kind: Literal["chat", "execution"] = "chat",
    key: str | None = None,
) -> Session:
    made = {"id": uuid4(), "project_id": project_id, "created_by": user_id, "name": name, "kind": kind}
    text = search_text(projects.name_of(tx, project_id), name)
    return from_row(tx.one(_INSERT, **made, key=key, search_text=text))


def search_text(*texts: str | None) -> str:
    return "".join(f"{folded(each)}\n" for each in texts if each)


def get(tx: Tx, project_id: UUID, session_id: UUID) -> Session:
    return from_row(found(tx.first(_GET, project=project_id, session=session_id)))


def close(tx: Tx, project_id: UUID, session_id: UUID) -> bool:
    """Whether it was open."""
    return bool(tx.count(_CLOSE, project=project_id, session=session_id))


def found(row: Row | None) -> Row:
    if row is None:
        raise NotFound("session")
    return row


def first_open(tx: Tx, project_id: UUID, **columns: str) -> Session | None:
    row = tx.first(select(sessions).filter_by(project_id=project_id, **columns).where(IS_OPEN).limit(1))
    return from_row(row) if row else None


def of_project(tx: Tx, project_id: UUID, window: Window) -> Page[Session]:
    return page(
        tx, select(sessions).where(sessions.c.project_id == project_id), sessions.c.position, window, from_row
    )


def from_row(row: Row) -> Session:
    return Session(**row._asdict())
