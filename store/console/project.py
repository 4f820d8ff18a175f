"""A project's sessions, its open work and its execution."""

from typing import NamedTuple
from uuid import UUID

import sqlalchemy as sa

from domain.handoffs import Kind, Stage
from domain.projects import Session
from domain.records import Activation
from store import activations, handoffs, schema, sessions
from store.console.cards import START_ID
from store.transaction import Tx

_h, _a, _s = schema.handoffs.c, schema.activations.c, schema.sessions.c


class Open(NamedTuple):
    """A pending offer, or an agent that is active or on its way."""

    agent: str
    session_id: UUID
    task: str | None
    card_id: UUID
    state: str


def pending(tx: Tx, project_id: UUID) -> list[Open]:
    query = sa.select(*_h["to_agent", "session_id", "task", "id", "status"]).where(handoffs.IS_OFFERED)
    return [Open(*row) for row in tx.all(query.where(_h.project_id == project_id).order_by(_h.position))]


def live(tx: Tx, project_id: UUID) -> list[Open]:
    state = sa.case((activations.IS_STUCK, "stuck"), else_=_a.stage)
    query = sa.select(*_a["agent", "session_id", "task"], sa.func.coalesce(_a.handoff_id, START_ID), state)
    return [Open(*row) for row in tx.all(query.where(_a.project_id == project_id, activations.IS_LIVE))]


def latest_sessions(tx: Tx, project_id: UUID, limit: int) -> tuple[list[Session], int]:
    """Open ones first, then newest first; and how many there are."""
    in_project = _s.project_id == project_id
    order = sessions.IS_OPEN.desc(), _s.position.desc()
    rows = tx.all(sa.select(schema.sessions).where(in_project).order_by(*order).limit(limit))
    return list(map(sessions.from_row, rows)), tx.scalar(sa.select(sa.func.count()).where(in_project))


def open_sessions(tx: Tx, project_id: UUID) -> int:
    return int(tx.scalar(sa.select(sa.func.count()).where(_s.project_id == project_id, sessions.IS_OPEN)))


def latest_execution(tx: Tx, project_id: UUID, stage: Stage | None = None) -> Activation | None:
    query = activations.ROWS.where(_a.project_id == project_id, _a.agent.is_(None), _a.kind == Kind.EXECUTION)
    query = query.where(_a.stage == stage) if stage else query
    row = tx.first(query.order_by(_a.created_at.desc()).limit(1))
    return activations.from_row(tx, row) if row else None
