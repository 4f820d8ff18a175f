"""Workspaces, projects and who has which role in them."""

from typing import Any
from uuid import NAMESPACE_URL, UUID, uuid4, uuid5

from sqlalchemy import (
    ColumnElement,
    CompoundSelect,
    Select,
    and_,
    bindparam,
    delete,
    exists,
    func,
    insert,
    select,
    union,
    update,
)

from domain.errors import NotFound, Refusal
from domain.projects import Project, Workspace
from domain.roles import Role, effective_role, require, role_over_members
from domain.wire import Page
from store.paging import Window, page
from store.schema import project_members, projects, sessions, workspace_members, workspaces
from store.transaction import Row, Tx

_IS_LIVE = projects.c.deleted_at.is_(None)


def stands(project_id: ColumnElement[UUID]) -> ColumnElement[bool]:
    """It has not been deleted. Its rows outlast that until a worker has erased them."""
    return exists().where(projects.c.id == project_id, _IS_LIVE).correlate_except(projects)


def roles_of(user_id: str) -> UUID:
    """The listener's topic for a change of this user's roles."""
    return uuid5(NAMESPACE_URL, user_id)


def with_roles(user_id: Any) -> Select[*tuple[Any, ...]]:
    own, inherited = project_members.c, workspace_members.c
    return (
        select(projects, own.role.label("project_role"), inherited.role.label("workspace_role"))
        .outerjoin(project_members, and_(own.project_id == projects.c.id, own.user_id == user_id))
        .outerjoin(
            workspace_members,
            and_(inherited.workspace_id == projects.c.workspace_id, inherited.user_id == user_id),
        )
        .where(_IS_LIVE)
    )


_STANDS = select(stands(bindparam("project")))
_PROJECT = with_roles(bindparam("user")).where(projects.c.id == bindparam("project"))
_PROJECT_AND_SESSION = _PROJECT.add_columns(
    exists()
    .where(sessions.c.id == bindparam("session"), sessions.c.project_id == projects.c.id)
    .label("has_session")
)


def role_in(tx: Tx, project_id: UUID, user_id: str) -> Role | None:
    row = tx.first(_PROJECT, project=project_id, user=user_id)
    return effective_role(row.project_role, row.workspace_role) if row else None


def lock_as(tx: Tx, project_id: UUID, user_id: str, needed: Role) -> None:
    """Begins a person's write. The role that let the request in may have gone while it waited."""
    tx.lock(project_id)
    require(role_in(tx, project_id, user_id), needed)


def require_manager(tx: Tx, project_id: UUID, user_id: str) -> None:
    row = tx.first(_PROJECT, project=project_id, user=user_id)
    require(role_over_members(row.project_role, row.workspace_role) if row else None, Role.OWNER)


def require_workspace_owner(tx: Tx, project_id: UUID, user_id: str) -> None:
    row = tx.first(_PROJECT, project=project_id, user=user_id)
    require(effective_role(row.project_role, row.workspace_role) if row else None, Role.VIEWER)
    if row and row.workspace_role != Role.OWNER:
        raise Refusal(403, "insufficient_role", "This needs the role owner in the project's workspace.")


def require_in_session(tx: Tx, project_id: UUID, session_id: UUID, user_id: str, needed: Role) -> None:
    row = tx.first(_PROJECT_AND_SESSION, project=project_id, session=session_id, user=user_id)
    require(effective_role(row.project_role, row.workspace_role) if row else None, needed)
    if not (row and row.has_session):
        raise NotFound("session")


def role_in_workspace(tx: Tx, workspace_id: UUID, user_id: str) -> Role | None:
    members = workspace_members.c
    role = tx.scalar(
        select(members.role).where(members.workspace_id == workspace_id, members.user_id == user_id)
    )
    return effective_role(None, role)


def ids_visible_to(user_id: Any) -> CompoundSelect[Any]:
    return union(
        select(project_members.c.project_id).where(project_members.c.user_id == user_id),
        select(projects.c.id)
        .join(workspace_members, workspace_members.c.workspace_id == projects.c.workspace_id)
        .where(workspace_members.c.user_id == user_id, _IS_LIVE),
    )


def visible_to(tx: Tx, user_id: str, window: Window) -> Page[Project]:
    query = with_roles(user_id).where(projects.c.id.in_(ids_visible_to(user_id)))
    return page(tx, query, projects.c.position, window, _project)


def get(tx: Tx, project_id: UUID, user_id: str) -> Project:
    row = tx.first(_PROJECT, project=project_id, user=user_id)
    if row is None:
        raise NotFound("project")
    return _project(row)


def _project(row: Row) -> Project:
    role = require(effective_role(row.project_role, row.workspace_role), Role.VIEWER)
    return Project(**row._asdict(), my_role=role)


def workspaces_of(tx: Tx, user_id: str, window: Window) -> Page[Workspace]:
    query = select(workspaces, workspace_members.c.role.label("my_role")).join(workspace_members)
    mine = query.where(workspace_members.c.user_id == user_id)
    return page(tx, mine, workspaces.c.position, window, lambda row: Workspace(**row._asdict()))


def add_workspace(tx: Tx, name: str) -> Workspace:
    return Workspace(**tx.one(insert(workspaces).returning(workspaces), id=uuid4(), name=name)._asdict())


def add(tx: Tx, workspace_id: UUID, name: str) -> UUID:
    tx.execute(insert(projects), id=(project_id := uuid4()), workspace_id=workspace_id, name=name)
    return project_id


def name_of(tx: Tx, project_id: UUID) -> str:
    return str(tx.scalar(select(projects.c.name).filter_by(id=project_id)))


def keep_budget(tx: Tx, project_id: UUID, budget: int | None) -> int | None:
    """With none, the stored one stays."""
    stored = projects.c.task_budget_micros
    change = update(projects).filter_by(id=project_id).values({stored: stored if budget is None else budget})
    kept: int | None = tx.scalar(change.returning(stored))
    return kept


def workspace_of(tx: Tx, project_id: UUID) -> UUID:
    workspace_id: UUID = tx.scalar(select(projects.c.workspace_id).filter_by(id=project_id))
    return workspace_id


def mark_deleted(tx: Tx, project_id: UUID, repository_url: str | None) -> None:
    tx.execute(delete(project_members).filter_by(project_id=project_id))
    marks = {"deleted_at": func.clock_timestamp(), "repository_to_erase": repository_url}
    tx.execute(update(projects).filter_by(id=project_id).values(marks))


def is_live(tx: Tx, project_id: UUID) -> bool:
    return bool(tx.scalar(_STANDS, project=project_id))


def names(tx: Tx) -> list[tuple[UUID, str]]:
    return [(row.id, row.name) for row in tx.all(select(projects.c.id, projects.c.name).where(_IS_LIVE))]
