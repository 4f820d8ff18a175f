"""Activations, each with the facts that its rules need."""

from dataclasses import fields
from typing import Any
from uuid import UUID

from pydantic import TypeAdapter
from sqlalchemy import ColumnElement, and_, exists, or_, select

from domain.handoffs import UNDER_WAY, Kind, Stage
from domain.records import Activation, Facts
from store import schema, sessions
from store.transaction import Row, Tx, as_columns, is_any_of, upsert

_a, _later = schema.activations.c, schema.activations.alias("later").c
_RECORD = TypeAdapter(Activation)
_PUT = upsert(schema.activations, [each.name for each in fields(Activation) if each.name in _a])

ROWS = (
    select(schema.activations, *sessions.fact_columns(_a.project_id))
    .outerjoin(schema.sessions, schema.sessions.c.id == _a.session_id)
    .where(~_a.replaced)
)
IS_UNDER_WAY = and_(is_any_of(_a.stage, UNDER_WAY), ~_a.replaced)
# As `lifecycle.is_open` has it, in words that the index of unsettled ones answers.
IS_OPEN = and_(
    ~_a.replaced, is_any_of(_a.stage, [*UNDER_WAY, Stage.FAILED]), or_(IS_UNDER_WAY, _a.awaits_retry)
)
# It failed in a session that is still open, and nothing has taken its place since.
NEEDS_A_PERSON = and_(
    is_any_of(_a.stage, [Stage.FAILED]),
    ~_a.replaced,
    exists().where(schema.sessions.c.id == _a.session_id, sessions.IS_OPEN).correlate_except(schema.sessions),
    ~exists().where(
        _later.project_id == _a.project_id,
        _later.kind == _a.kind,
        _later.agent.is_not_distinct_from(_a.agent),
        or_(_later.live, _later.updated_at > _a.updated_at),
    ),
)


def record(columns: dict[str, Any], facts: Facts) -> Activation:
    return _RECORD.validate_python(columns | {"facts": facts})


def from_row(tx: Tx, row: Row) -> Activation:
    return record(row._asdict(), sessions.facts_in(tx, row))


def where(tx: Tx, *conditions: ColumnElement[bool]) -> list[Activation]:
    """Oldest first."""
    return [from_row(tx, row) for row in tx.all(ROWS.where(*conditions).order_by(_a.created_at))]


def under_way(tx: Tx, project_id: UUID, *kinds: Kind) -> list[Activation]:
    return where(tx, _a.project_id == project_id, _a.kind.in_(kinds or Kind), IS_UNDER_WAY)


def unfinished_in(tx: Tx, session_id: UUID) -> list[Activation]:
    return where(tx, _a.session_id == session_id, or_(IS_OPEN, _a.live))


def put(tx: Tx, activation: Activation) -> None:
    facts = activation.facts
    tx.execute(_PUT, **as_columns(activation, _a), project_id=facts.project_id, session_id=facts.session_id)
