"""A workspace's audit feed: Handoff's events of all its sessions, and what is done to the workspace itself.

Writers do not take turns, so entries do not commit in order. Two things keep a reader from passing one:
an entry is later than all that its writer could see, and a reader waits for whoever was writing.
"""

from collections.abc import Collection
from datetime import datetime, timedelta
from typing import Any, NamedTuple
from uuid import UUID, uuid4

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import Insert, insert

from domain.events import AuditEntry
from domain.filters import AuditFilter
from domain.handoffs import Actor
from domain.wire import Page
from store.paging import Order, Window
from store.schema import audit, projects
from store.transaction import Tx

_a = audit.c
_workspace = sa.bindparam("workspace", type_=sa.Uuid)
_project = sa.bindparam("project", type_=sa.Uuid)


def _latest(workspace_id: sa.ColumnElement[UUID]) -> sa.ColumnElement[datetime]:
    earlier = audit.alias("earlier").c
    return (
        sa.select(sa.func.max(earlier.created_at))
        .where(earlier.workspace_id == workspace_id)
        .scalar_subquery()
    )


def entry(at: sa.ColumnElement[datetime], **columns: sa.ColumnElement[Any]) -> Insert:
    """For the parameter `project`. Its writer must hold that project's lock, or its workspace's."""
    columns.setdefault(
        "workspace_id", sa.select(projects.c.workspace_id).filter_by(id=_project).scalar_subquery()
    )
    later = _latest(columns["workspace_id"]) + timedelta(microseconds=1)
    columns |= {"project_id": _project, "created_at": sa.func.greatest(at, later)}
    return insert(audit).from_select(list(columns), sa.select(*columns.values()))


_given: dict[str, Any] = {
    each.name: sa.cast(sa.bindparam(f"its_{each.name}", type_=each.type), each.type)
    for each in _a["id", "type", "actor", "payload", "session_id"]
}
_IN_PROJECT = entry(sa.func.clock_timestamp(), **_given)
_IN_WORKSPACE = entry(sa.func.clock_timestamp(), workspace_id=_workspace, **_given)
# Every write shares the lock on its workspace's roles. The snapshot is taken before the locks are read.
_WRITERS = sa.text("""array(
    SELECT virtualtransaction FROM pg_locks WHERE locktype = 'advisory' AND granted
    AND (classid, objid, objsubid) = (1, hashtext(workspace)::oid, 2)
)""")
_HORIZON = sa.select(_latest(_workspace), _WRITERS).select_from(
    sa.select(sa.cast(_workspace, sa.Text).label("workspace")).subquery()
)


class Horizon(NamedTuple):
    """Once these transactions have ended, no entry up to that time is still to come."""

    latest: datetime | None
    writers: Collection[str]


def log(
    tx: Tx, project_id: UUID, type: str, actor: Actor, /, in_session: UUID | None = None, **payload: Any
) -> None:
    tx.execute(_IN_PROJECT, project=project_id, its_session_id=in_session, **_values(type, actor, payload))


def log_in_workspace(tx: Tx, workspace_id: UUID, type: str, actor: Actor, /, **payload: Any) -> None:
    nowhere = {"project": None, "its_session_id": None}
    tx.execute(_IN_WORKSPACE, workspace=workspace_id, **nowhere, **_values(type, actor, payload))


def _values(type: str, actor: Actor, payload: dict[str, Any]) -> dict[str, Any]:
    return {"its_id": uuid4(), "its_type": type, "its_actor": actor.model_dump(), "its_payload": payload}


def horizon(tx: Tx, workspace_id: UUID) -> Horizon:
    return Horizon(*tx.one(_HORIZON, workspace=workspace_id))


def feed(
    tx: Tx, workspace_id: UUID, wanted: AuditFilter, window: Window, latest: datetime
) -> Page[AuditEntry]:
    """Every page that has entries has a cursor, so that a follower can go on from its last."""
    order = Order(_a.position, _a.created_at, wanted.order == "newest")
    conditions = [_a.workspace_id == workspace_id, _a.created_at <= latest, order.past(window.after)]
    conditions += [_a.project_id == wanted.project_id] if wanted.project_id else []
    conditions += [_a.type == wanted.type] if wanted.type else []
    conditions += [_a.created_at >= wanted.since] if wanted.since else []
    conditions += [_a.created_at < wanted.until] if wanted.until else []
    size = sa.func.octet_length(sa.cast(_a.payload, sa.Text))
    before = sa.func.sum(size).over(order_by=order.columns, rows=(None, 0)) - size
    query = sa.select(audit, before.label("before")).where(*conditions).order_by(*order.columns)
    sized = query.limit(window.limit).subquery()
    order = Order(sized.c.position, sized.c.created_at, order.newest_first)
    # As JSON: making Python values of each column would be most of an export's time.
    whole = sa.cast(sa.func.row_to_json(sized.table_valued()), sa.Text).label("whole")
    fitting = sa.select(whole, sized.c.created_at, sized.c.position).where(sized.c.before < window.budget)
    rows = tx.all(fitting.order_by(*order.columns))
    return Page[AuditEntry](
        items=[AuditEntry.model_validate_json(row.whole) for row in rows],
        next_cursor=order.cursor_at(rows[-1]) if rows else None,
    )
