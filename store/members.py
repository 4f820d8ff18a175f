"""Who has which role in a workspace or a project: listing and changing."""

from typing import Any
from uuid import UUID

from sqlalchemy import Table, case, delete, func, select

from domain.projects import Membership, ProjectMembership
from domain.roles import Role
from domain.wire import Page
from store import events
from store.paging import Window, page
from store.projects import roles_of, workspace_of
from store.schema import project_members, projects, workspace_members
from store.transaction import Tx, upsert

# In a project's list, those with no role in the workspace come last.
_AFTER_THE_WORKSPACE = 10**12


def of_workspace(tx: Tx, workspace_id: UUID, window: Window) -> Page[Membership]:
    query = select(workspace_members).filter_by(workspace_id=workspace_id)
    return page(tx, query, workspace_members.c.position, window, lambda row: Membership(**row._asdict()))


def of_project(tx: Tx, project_id: UUID, window: Window) -> Page[ProjectMembership]:
    own = select(project_members).filter_by(project_id=project_id).subquery()
    inherited = select(workspace_members).filter_by(workspace_id=workspace_of(tx, project_id)).subquery()
    place = func.coalesce(inherited.c.position, own.c.position + _AFTER_THE_WORKSPACE).label("place")
    query = select(
        *(func.coalesce(own.c[name], inherited.c[name]).label(name) for name in ("user_id", "role")),
        case((own.c.role.is_(None), "workspace"), else_="project").label("source"),
        place,
    ).join_from(own, inherited, own.c.user_id == inherited.c.user_id, full=True)
    return page(tx, query, place, window, lambda row: ProjectMembership(**row._asdict()))


def has_owner(tx: Tx, workspace_id: UUID) -> bool:
    return bool(tx.first(select(workspace_members).filter_by(workspace_id=workspace_id, role=Role.OWNER)))


def projects_with_a_role_of(tx: Tx, workspace_id: UUID, user_id: str) -> list[UUID]:
    query = select(project_members.c.project_id).filter_by(user_id=user_id).join(projects)
    return [row.project_id for row in tx.all(query.where(projects.c.workspace_id == workspace_id))]


def set_project_role(tx: Tx, project_id: UUID, user_id: str, role: Role | None) -> Role | None:
    """Returns the role before."""
    return _set_role(tx, project_members, {"project_id": project_id, "user_id": user_id}, role)


def set_workspace_role(tx: Tx, workspace_id: UUID, user_id: str, role: Role | None) -> Role | None:
    return _set_role(tx, workspace_members, {"workspace_id": workspace_id, "user_id": user_id}, role)


def _set_role(tx: Tx, members: Table, key: dict[str, Any], role: Role | None) -> Role | None:
    before = tx.scalar(select(members.c.role).filter_by(**key))
    if role is None:
        tx.execute(delete(members).filter_by(**key))
    else:
        tx.execute(upsert(members, ["role"]), **key, role=role)
    events.announce(tx, roles_of(key["user_id"]), "changed")
    return Role(before) if before else None
