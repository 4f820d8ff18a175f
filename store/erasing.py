"""Erasing in small batches. Each is a transaction of its own, takes no project's lock, and can be run again.

Only closed sessions and deleted projects are touched, and nothing writes to those.
"""

from datetime import timedelta
from typing import Any, NamedTuple
from uuid import UUID

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import JSONB

from domain.events import BUSINESS_RULE, EventType
from domain.records import ENGINE_SAID
from store import events, schema
from store.transaction import Statement, Tx, is_among

# The listener's, for a project that has been deleted. Under its own id, that it has been erased.
TOPIC, ERASED = "deletions", "project.erased"

# A row may hold megabytes.
_ROWS, _SESSIONS = 200, 50
_ONE_WORKER_AT_A_TIME = UUID(int=1)
_p, _s, _e = schema.projects.c, schema.sessions.c, schema.events.c
_h, _a = schema.handoffs.c, schema.activations.c
_ROW: sa.ColumnElement[Any] = sa.literal_column("ctid")


class Deleted(NamedTuple):
    project_id: UUID
    # Of the one that Handoff made.
    repository_url: str | None


def _some(table: sa.Table, *where: sa.ColumnElement[bool]) -> sa.ColumnElement[bool]:
    batch = sa.select(_ROW).select_from(table).where(*where).limit(_ROWS).correlate(None)
    return _ROW == sa.any_(sa.func.array(batch.scalar_subquery()))  # noqa: SIM300


def _delete(column: sa.ColumnElement[Any], among: list[UUID]) -> sa.Delete:
    table = column.table
    return sa.delete(table).where(_some(table, is_among(column, among)))


def _stored_answers(about: list[UUID]) -> list[sa.Delete]:
    return [
        _delete(schema.idempotency_keys.c.about, about),
        _delete(schema.offer_requests.c.session_id, about),
    ]


def _fills_a_batch(tx: Tx, *statements: Statement) -> bool:
    """Stops at the first that may have left some."""
    return any(tx.count(statement) == _ROWS for statement in statements)


def expired_sessions(tx: Tx, after: timedelta) -> list[UUID]:
    query = sa.select(_s.id).where(_s.closed_at < sa.func.now() - after, _s.erased_at.is_(None))
    return [row.id for row in tx.all(query.order_by(_s.closed_at).limit(_SESSIONS))]


def erase_contents(tx: Tx, session_id: UUID, after_seq: int) -> int | None:
    """Where to go on from, or None once the session's contents are gone."""
    tx.lock_request(_ONE_WORKER_AT_A_TIME)
    its_events = _e.session_id == session_id, _e.seq > after_seq
    engines = _e.seq <= after_seq + _ROWS, _e.origin == "engine", _e.type != BUSINESS_RULE
    tx.execute(sa.update(schema.events).where(*its_events, *engines).values(payload={}))
    if tx.first(sa.select(_e.seq).where(*its_events, _e.seq == after_seq + _ROWS + 1)):
        return after_seq + _ROWS
    offers = sa.or_(_h.context.is_not(None), _h.offered_context.is_not(None))
    # The engine's refusal may quote the context.
    runs = sa.or_(_a.context.is_not(None), _a.output.is_not(None), _a.last_error.contains(ENGINE_SAID))
    if _fills_a_batch(
        tx,
        sa.update(schema.handoffs)
        .where(_some(schema.handoffs, _h.session_id == session_id, offers))
        .values(context=None, offered_context=None),
        sa.update(schema.activations)
        .where(_some(schema.activations, _a.session_id == session_id, runs))
        .values(context=None, output=None, last_error=sa.func.split_part(_a.last_error, ENGINE_SAID, 1)),
        *_stored_answers([session_id]),
    ):
        return after_seq + _ROWS
    tx.execute(sa.update(schema.sessions).filter_by(id=session_id).values(erased_at=sa.func.now()))
    return None


def deleted_projects(tx: Tx) -> list[Deleted]:
    query = sa.select(_p.id, _p.repository_to_erase).where(_p.deleted_at.is_not(None)).order_by(_p.deleted_at)
    return [Deleted(*row) for row in tx.all(query)]


def erase_rows(tx: Tx, project_id: UUID) -> bool:
    """Whether any are left, beside the project's own. Children go before what they refer to."""
    tx.lock_request(_ONE_WORKER_AT_A_TIME)
    its_own = (
        *(schema.activations, schema.handoffs, schema.stories, schema.business_rules, schema.module_maps),
        *(schema.unlisted_agents, schema.project_git_connections, schema.repo_bootstraps),
    )
    if _fills_a_batch(tx, *(_delete(table.c.project_id, [project_id]) for table in its_own)):
        return True
    some = [row.id for row in tx.all(sa.select(_s.id).filter_by(project_id=project_id).limit(_SESSIONS))]
    theirs = (_delete(table.c.session_id, some) for table in (schema.events, schema.requesters))
    if _fills_a_batch(tx, *theirs, *_stored_answers([project_id, *some]), _agents_words(project_id)):
        return True
    return bool(tx.count(_delete(_s.id, some)))


def _agents_words(project_id: UUID) -> sa.Update:
    """The audit feed stays, and the only thing in it that an agent wrote freely is why it failed."""
    entry = schema.audit.c
    workspace = sa.select(_p.workspace_id).filter_by(id=project_id).scalar_subquery()
    # Only these are parsed: another's payload may hold what `jsonb` refuses.
    failure = sa.cast(sa.case((entry.type == EventType.AGENT_FAILED, entry.payload)), JSONB)
    its = (
        entry.workspace_id == workspace,
        entry.project_id == project_id,
        entry.type == EventType.AGENT_FAILED,
    )
    without = sa.cast(failure.op("-")(sa.cast("error", sa.Text)), schema.audit.c.payload.type)
    return (
        sa.update(schema.audit)
        .where(_some(schema.audit, *its, failure.has_key("error")))
        .values(payload=without)
    )


def erase_project(tx: Tx, project_id: UUID) -> None:
    tx.execute(sa.delete(schema.projects).where(_p.id == project_id, _p.deleted_at.is_not(None)))
    events.announce(tx, project_id, ERASED)


def is_erased(tx: Tx, project_id: UUID) -> bool:
    return tx.first(sa.select(_p.id).filter_by(id=project_id)) is None
