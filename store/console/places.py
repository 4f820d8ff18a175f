"""The workspaces and projects that a person has a role in."""

from collections.abc import Collection, Sequence
from uuid import UUID

import sqlalchemy as sa

from domain.errors import NotFound
from domain.projects import Workspace
from domain.roles import Role, effective_role
from store import projects, schema
from store.transaction import Row, Tx, is_among

_p, _w, _m = schema.projects.c, schema.workspaces.c, schema.workspace_members.c
_with_roles = projects.with_roles(sa.bindparam("user"))
_ROLES = _with_roles.with_only_columns(
    *_with_roles.selected_columns["id", "project_role", "workspace_role"]
).where(_p.id == sa.any_(sa.bindparam("ids", type_=sa.ARRAY(sa.Uuid))))


def roles_in(tx: Tx, project_ids: Collection[UUID], user_id: str) -> dict[UUID, Role | None]:
    rows = tx.all(_ROLES, user=user_id, ids=list(project_ids)) if project_ids else ()
    return {id: effective_role(*roles) for id, *roles in rows}


def project_names(
    tx: Tx, user_id: str, workspace_id: UUID | None = None, limit: int | None = None
) -> list[tuple[str, str]]:
    """Each one's id and name, newest first."""
    query = sa.select(sa.cast(_p.id, sa.Text), _p.name).where(_p.id.in_(projects.ids_visible_to(user_id)))
    query = query.where(_p.workspace_id == workspace_id) if workspace_id else query
    return [(id, name) for id, name in tx.all(query.order_by(_p.position.desc()).limit(limit))]


def with_workspaces(tx: Tx, user_id: str, project_ids: Collection[UUID]) -> Sequence[Row]:
    """Newest first, with the user's roles and `workspace_name`."""
    query = projects.with_roles(user_id).add_columns(_w.name.label("workspace_name"))
    query = query.join(schema.workspaces, _w.id == _p.workspace_id).where(is_among(_p.id, project_ids))
    return tx.all(query.order_by(_p.position.desc()))


def names_of(tx: Tx, project_ids: Collection[UUID]) -> dict[UUID, str]:
    """Of those that have not been deleted."""
    query = sa.select(_p.id, _p.name).where(is_among(_p.id, project_ids), _p.deleted_at.is_(None))
    return {row.id: row.name for row in tx.all(query)}


def workspace(tx: Tx, workspace_id: UUID, user_id: str) -> Workspace:
    query = sa.select(schema.workspaces, _m.role.label("my_role")).join(schema.workspace_members)
    if (row := tx.first(query.where(_w.id == workspace_id, _m.user_id == user_id))) is None:
        raise NotFound("workspace")
    return Workspace(**row._asdict())


def has_had_work(tx: Tx, user_id: str) -> bool:
    """Whether an agent was ever offered work, or started, in one of the user's projects."""
    visible = projects.ids_visible_to(user_id)
    tables = (schema.handoffs, schema.activations)
    return bool(
        tx.scalar(sa.select(sa.or_(*(sa.exists().where(each.c.project_id.in_(visible)) for each in tables))))
    )
