"""What an operator should look at: work that is stuck or has failed, across all projects."""

from collections.abc import Callable
from datetime import timedelta
from typing import Any, NamedTuple
from uuid import UUID

from sqlalchemy import ColumnElement, Select, Text, case, cast, exists, func, select, text

from domain.events import EventType
from domain.records import Activation, HandoffRecord
from store import activations, handoffs, schema
from store.transaction import Row, Tx

# The oldest few, each with its age, and how many there are in all.
type Oldest[T] = tuple[list[tuple[T, timedelta]], int]

_a, _h, _r = schema.activations.c, schema.handoffs.c, schema.project_repositories.c

_e = schema.events.c
# Only our own events are parsed: Postgres cannot take apart JSON with a NUL, which an engine's may have.
_RETRY = case(((_e.type == EventType.RETRIED) & (_e.origin == "handoff"), _e.payload))
_RETRIED_AT = (
    select(_e.created_at)
    .where(
        _e.session_id == _a.session_id,
        func.json_extract_path_text(_RETRY, "toAgent") == _a.agent,
        func.json_extract_path_text(_RETRY, "handoffId").is_not_distinct_from(cast(_a.handoff_id, Text)),
    )
    .order_by(_e.seq.desc())
    .limit(1)
    .correlate(schema.activations)
    .scalar_subquery()
)
# A new error updates the row, and is no progress. A retry may resume an old row, to keep its key.
WAITING_SINCE = case(
    (_a.last_error.is_(None), _a.updated_at),
    (_a.attempt == 1, _a.created_at),
    else_=func.greatest(_a.created_at, _RETRIED_AT),
)


class LocalRepository(NamedTuple):
    project_id: UUID
    origin: str
    url: str


def _oldest[T](
    tx: Tx,
    query: Select[*tuple[Any, ...]],
    since: ColumnElement[Any],
    limit: int,
    item: Callable[[Tx, Row], T],
) -> Oldest[T]:
    counted = query.add_columns((func.now() - since).label("age"), func.count().over().label("total"))
    rows = tx.all(counted.order_by(since).limit(limit))
    return [(item(tx, row), row.age) for row in rows], rows[0].total if rows else 0


def stuck_starts(tx: Tx, after: timedelta, limit: int) -> Oldest[Activation]:
    stuck = activations.ROWS.where(activations.IS_UNDER_WAY, func.now() - after > WAITING_SINCE)
    return _oldest(tx, stuck, WAITING_SINCE, limit, activations.from_row)


def failed_starts(tx: Tx, limit: int) -> Oldest[Activation]:
    return _oldest(
        tx, activations.ROWS.where(activations.NEEDS_A_PERSON), _a.updated_at, limit, activations.from_row
    )


def dead_ends(tx: Tx, limit: int) -> Oldest[HandoffRecord]:
    ended = handoffs.ROWS.where(handoffs.LEFT_NOBODY_AT_WORK)
    return _oldest(tx, ended, _h.updated_at, limit, handoffs.from_row)


def overdue_agents(tx: Tx, after: timedelta, limit: int) -> Oldest[Activation]:
    overdue = activations.ROWS.where(activations.IS_ACTIVE, _a.deadline < func.now() - after)
    return _oldest(tx, overdue, _a.deadline, limit, activations.from_row)


def overdue_offers(tx: Tx, after: timedelta, limit: int) -> Oldest[HandoffRecord]:
    overdue = handoffs.ROWS.where(handoffs.IS_OFFERED, _h.expires_at < func.now() - after)
    return _oldest(tx, overdue, _h.expires_at, limit, handoffs.from_row)


def failed_provisioning(tx: Tx, limit: int) -> Oldest[tuple[UUID, str]]:
    """Each project that has no repository, and its last error."""
    tried = schema.repo_bootstraps.c
    failed = select(tried.project_id, tried.last_error).join(schema.projects)
    failed = failed.where(tried.status == "failed", ~exists().where(_r.project_id == tried.project_id))
    return _oldest(tx, failed, schema.projects.c.created_at, limit, lambda _, row: (row[0], row[1]))


def local_repositories(tx: Tx) -> list[LocalRepository]:
    rows = tx.all(select(*_r[LocalRepository._fields]).where(_r.provider == "local"))
    return [LocalRepository(*row) for row in rows]


def server_version(tx: Tx) -> str:
    return str(tx.scalar(text("SHOW server_version"))).partition(" ")[0]
