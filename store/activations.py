"""Activations, each with the facts that its rules need. Contexts and outputs are read only on request."""

from collections.abc import Collection
from dataclasses import fields
from datetime import timedelta
from typing import Any
from uuid import UUID

import sqlalchemy as sa
from pydantic import TypeAdapter

from domain.errors import NotFound
from domain.handoffs import Address, Kind, Stage
from domain.lifecycle import LIVE, UNDER_WAY
from domain.pipeline import Scope
from domain.records import Activation, Facts
from domain.wire import Page
from store import schema, sessions
from store.paging import Window, page
from store.transaction import Row, Tx, as_columns, is_among, is_any_of, upsert

_a, _later = schema.activations.c, schema.activations.alias("later").c
_RECORD = TypeAdapter(Activation)
COLUMNS = [_a[each.name] for each in fields(Activation) if each.name in _a]
_PUT = upsert(schema.activations, [each.name for each in COLUMNS])

_ALL = sa.select(*COLUMNS, _a.project_id, _a.session_id, *sessions.fact_columns(_a.project_id)).outerjoin(
    schema.sessions, schema.sessions.c.id == _a.session_id
)
ROWS = _ALL.where(~_a.replaced)
_this = _a.id == sa.bindparam("activation")
_BY_ID, _ATTACH = _ALL.where(_this), sa.update(schema.activations).where(_this)
BY_WORKFLOW = ROWS.where(_a.workflow_id == sa.bindparam("workflow"))

HELD_FOR = sa.case((_a.held_attempt == _a.attempt, _a.held_until - sa.func.clock_timestamp()))
IS_UNDER_WAY = sa.and_(_a.open, is_any_of(_a.stage, UNDER_WAY))
IS_LIVE = sa.and_(is_any_of(_a.stage, LIVE), _a.agent.is_not(None))
IS_ACTIVE = sa.and_(IS_LIVE, is_any_of(_a.stage, [Stage.ACTIVE]))
# The engine or the repository folder has refused it for now, or has not answered for long.
IS_STUCK = sa.and_(
    IS_UNDER_WAY,
    _a.agent.is_not(None),
    sa.or_(_a.last_error.is_not(None), _a.updated_at < sa.func.now() - timedelta(seconds=30)),
)
_HAS_LATER = sa.exists().where(
    _later.project_id == _a.project_id,
    sa.or_(_later.agent == _a.agent, sa.and_(_later.agent.is_(None), _later.kind == _a.kind)),
    _later.created_at > _a.created_at,
    sa.or_(_later.scope == Scope.PROJECT, _later.session_id == _a.session_id),
    sa.or_(_later.scope != Scope.TASK, _later.task.is_not_distinct_from(_a.task)),
)
# It failed in a session that is still open, and a retry could still take it up.
NEEDS_A_PERSON = sa.and_(
    is_any_of(_a.stage, [Stage.FAILED]),
    ~_a.replaced,
    ~_a.dismissed,
    sessions.is_open(_a.session_id),
    ~_HAS_LATER,
)


def record(columns: dict[str, Any], facts: Facts) -> Activation:
    return _RECORD.validate_python(columns | {"facts": facts})


def from_row(tx: Tx, row: Row) -> Activation:
    return record(row._asdict(), sessions.facts_in(tx, row))


def get(tx: Tx, activation_id: UUID) -> Activation:
    return from_row(tx, tx.one(_BY_ID, activation=activation_id))


def latest(tx: Tx, workflow_id: str) -> Activation:
    return from_row(tx, tx.one(BY_WORKFLOW, workflow=workflow_id))


def find(tx: Tx, address: Address) -> Activation | None:
    """An agent's."""
    row = tx.first(_BY_ID, activation=address.id)
    return (
        from_row(tx, row)
        if row and row.agent and (row.project_id, row.session_id, row.id) == address
        else None
    )


def lock(tx: Tx, address: Address) -> Activation:
    tx.lock(address.project_id)
    if (found := find(tx, address)) is None:
        raise NotFound("activation")
    return found


def project_of(tx: Tx, activation_id: UUID) -> UUID | None:
    project_id: UUID | None = tx.scalar(sa.select(_a.project_id).where(_this), activation=activation_id)
    return project_id


def has_later(tx: Tx, activation_id: UUID) -> bool:
    return bool(tx.first(sa.select(_a.id).where(_this, _HAS_LATER), activation=activation_id))


def under_way(tx: Tx, project_id: UUID, *kinds: Kind) -> list[Activation]:
    return _oldest_first(tx, _a.project_id == project_id, is_among(_a.kind, kinds or Kind), IS_UNDER_WAY)


def unfinished_in(tx: Tx, session_id: UUID) -> list[Activation]:
    return _oldest_first(tx, _a.session_id == session_id, sa.or_(_a.open, IS_LIVE))


def _oldest_first(tx: Tx, *conditions: sa.ColumnElement[bool]) -> list[Activation]:
    return [from_row(tx, row) for row in tx.each(ROWS.where(*conditions).order_by(_a.created_at))]


def overdue(tx: Tx, limit: int, but_projects: Collection[UUID]) -> list[Address]:
    query = sa.select(_a.project_id, _a.session_id, _a.id).where(IS_ACTIVE, _a.deadline <= sa.func.now())
    return [
        Address(*row)
        for row in tx.all(
            query.where(~is_among(_a.project_id, but_projects)).order_by(_a.deadline).limit(limit)
        )
    ]


def of_session(tx: Tx, session_id: UUID, window: Window) -> Page[Any]:
    """Agents' activations, each with its output."""
    query = _ALL.add_columns(_a.position, _a.output).where(_a.session_id == session_id, _a.agent.is_not(None))
    return page(tx, query, _a.position, window, lambda row: (from_row(tx, row), row.output), _a.output)


def output_of(tx: Tx, activation_id: UUID) -> Any:
    return tx.scalar(sa.select(_a.output).where(_this), activation=activation_id)


def put(tx: Tx, activation: Activation) -> None:
    facts = activation.facts
    tx.execute(_PUT, **as_columns(activation, _a), project_id=facts.project_id, session_id=facts.session_id)


def hold(tx: Tx, due: Activation, span: timedelta) -> bool:
    """Whether its call is still wanted. It takes no project's lock, so that a busy one cannot delay it."""
    return bool(tx.count(_holding(due, sa.func.greatest(span, HELD_FOR))))


def hold_only(tx: Tx, due: Activation, span: timedelta) -> None:
    """In place of whatever is left of its hold. Mostly there is neither, and then nothing is written."""
    tx.execute(_holding(due, span) if span else _holding(due, span).where(span < HELD_FOR))


def _holding(due: Activation, span: Any) -> sa.Update:
    still_due = _a.id == due.id, _a.attempt == due.attempt, _a.stage == Stage.ACTIVATING
    held = {"held_until": sa.func.clock_timestamp() + span, "held_attempt": due.attempt}
    return sa.update(schema.activations).where(*still_due).values(held)


def attach(tx: Tx, activation_id: UUID, **context_or_output: Any) -> None:
    tx.execute(_ATTACH, activation=activation_id, **context_or_output)
