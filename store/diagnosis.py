"""What an operator should look at: work that is stuck or has failed, across all projects."""

from collections.abc import Sequence
from datetime import timedelta
from typing import Any

from sqlalchemy import ColumnElement, and_, case, exists, func, select, text

from store import handoffs, schema
from store.transaction import Row, Tx

_j, _h, _r = schema.jobs.c, schema.handoffs.c, schema.project_repositories.c
_other = schema.jobs.alias("other").c

# Literals, so that the partial index is used.
IS_UNDER_WAY = text("jobs.stage IN ('provisioning', 'activating')")
_IS_FAILED = text("jobs.stage = 'failed'")

# A new error updates the row, and is no progress.
WAITING_SINCE = case((_j.last_error.is_(None), _j.updated_at), else_=_j.created_at)

# It failed in a session that is still open, and nothing has taken its place since.
NEEDS_MENDING = and_(
    _IS_FAILED,
    exists().where(schema.sessions.c.id == _j.session_id, schema.sessions.c.status == "active"),
    ~exists().where(_other.project_id == _j.project_id, _other.agent == _j.agent, _other.live),
    ~exists().where(
        _other.session_id == _j.session_id,
        _other.agent.is_not_distinct_from(_j.agent),
        _other.updated_at > _j.updated_at,
    ),
)


def _oldest_first(tx: Tx, columns: Any, since: ColumnElement[Any], limit: int, *where: Any) -> Sequence[Row]:
    """Each row has its `age`, and the `total` of rows before the limit."""
    query = select(*columns, (func.now() - since).label("age"), func.count().over().label("total"))
    return tx.all(query.where(*where).order_by(since).limit(limit))


def stuck_starts(tx: Tx, after: timedelta, limit: int) -> Sequence[Row]:
    return _oldest_first(tx, _j, WAITING_SINCE, limit, IS_UNDER_WAY, func.now() - after > WAITING_SINCE)


def failed_starts(tx: Tx, limit: int) -> Sequence[Row]:
    return _oldest_first(tx, _j, _j.updated_at, limit, NEEDS_MENDING)


def overdue_offers(tx: Tx, after: timedelta, limit: int) -> Sequence[Row]:
    columns = _h["id", "project_id", "to_agent"]
    return _oldest_first(
        tx, columns, _h.expires_at, limit, handoffs.IS_OFFERED, _h.expires_at < func.now() - after
    )


def failed_provisioning(tx: Tx, limit: int) -> Sequence[Row]:
    bootstraps = schema.repo_bootstraps.c
    return tx.all(
        select(bootstraps.project_id, bootstraps.last_error, func.count().over().label("total"))
        .where(bootstraps.status == "failed", ~exists().where(_r.project_id == bootstraps.project_id))
        .order_by(bootstraps.project_id)
        .limit(limit)
    )


def last_webhook_error(tx: Tx) -> str | None:
    queued = schema.notifications.c
    latest = select(queued.last_error).where(queued.last_error.is_not(None)).order_by(queued.due_at.desc())
    error: str | None = tx.scalar(latest.limit(1))
    return error


def local_repositories(tx: Tx) -> Sequence[Row]:
    return tx.all(select(*_r["project_id", "origin", "url"]).where(_r.provider == "local"))


def server_version(tx: Tx) -> str:
    return str(tx.scalar(text("SHOW server_version"))).partition(" ")[0]
