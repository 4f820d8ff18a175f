"""Workspaces, projects and who has which role in them."""

from typing import Any
from uuid import NAMESPACE_URL, UUID, uuid4, uuid5

from sqlalchemy import (
    CompoundSelect,
    Select,
    Table,
    and_,
    bindparam,
    delete,
    exists,
    insert,
    select,
    union,
    update,
)

from domain.errors import NotFound
from domain.projects import Project, Workspace
from domain.roles import Role, effective_role, require, role_over_members
from domain.wire import Page
from store import events
from store.paging import Window, page
from store.schema import project_members, projects, sessions, workspace_members, workspaces
from store.transaction import Row, Tx, upsert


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
    )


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


def ids_visible_to(user_id: str) -> CompoundSelect[Any]:
    return union(
        select(project_members.c.project_id).where(project_members.c.user_id == user_id),
        select(projects.c.id)
        .join(workspace_members, workspace_members.c.workspace_id == projects.c.workspace_id)
        .where(workspace_members.c.user_id == user_id),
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


def create_workspace(tx: Tx, name: str, user_id: str) -> Workspace:
    row = tx.one(insert(workspaces).returning(workspaces), id=uuid4(), name=name)
    tx.execute(insert(workspace_members), workspace_id=row.id, user_id=user_id, role=Role.OWNER)
    return Workspace(**row._asdict())


def create_project(tx: Tx, workspace_id: UUID, name: str, user_id: str) -> Project:
    project_id = uuid4()
    tx.execute(insert(projects), id=project_id, workspace_id=workspace_id, name=name)
    lock_as(tx, project_id, user_id, Role.MAINTAINER)
    return get(tx, project_id, user_id)


def keep_budget(tx: Tx, project_id: UUID, budget: int | None) -> int | None:
    """With none, the stored one stays."""
    stored = projects.c.task_budget_micros
    change = update(projects).filter_by(id=project_id).values({stored: stored if budget is None else budget})
    kept: int | None = tx.scalar(change.returning(stored))
    return kept


def workspace_of(tx: Tx, project_id: UUID) -> UUID:
    workspace_id: UUID = tx.scalar(select(projects.c.workspace_id).filter_by(id=project_id))
    return workspace_id


def has_owner(tx: Tx, workspace_id: UUID) -> bool:
    return bool(tx.first(select(workspace_members).filter_by(workspace_id=workspace_id, role=Role.OWNER)))


def set_project_role(tx: Tx, project_id: UUID, user_id: str, role: Role | None) -> None:
    _set_role(tx, project_members, {"project_id": project_id, "user_id": user_id}, role)


def set_workspace_role(tx: Tx, workspace_id: UUID, user_id: str, role: Role | None) -> None:
    """With none, their roles in its projects end too."""
    _set_role(tx, workspace_members, {"workspace_id": workspace_id, "user_id": user_id}, role)
    if role is None:
        inside = project_members.c.project_id.in_(select(projects.c.id).filter_by(workspace_id=workspace_id))
        tx.execute(delete(project_members).where(project_members.c.user_id == user_id, inside))


def _set_role(tx: Tx, members: Table, key: dict[str, Any], role: Role | None) -> None:
    if role is None:
        tx.execute(delete(members).filter_by(**key))
    else:
        tx.execute(upsert(members, ["role"]), **key, role=role)
    events.announce(tx, roles_of(key["user_id"]), "changed")
