"""What the console's pages read: a few queries each, bounded however large the project is."""

import json
from collections.abc import Collection
from datetime import datetime
from typing import Any, NamedTuple
from uuid import UUID

from sqlalchemy import ColumnElement, Text, case, cast, func, or_, select, union_all

from domain.handoffs import Actor, Kind, Stage, Status
from domain.projects import Session
from domain.records import Activation, HandoffRecord
from domain.roles import Role, effective_role
from domain.wire import Page
from store import activations, handoffs, projects, schema, sessions
from store.paging import Window, page
from store.transaction import Tx

# A context or payload whose JSON is longer than this is left out of lists.
_INLINE_CHARACTERS = 6000

_h, _a, _s, _e = schema.handoffs.c, schema.activations.c, schema.sessions.c, schema.events.c


class Shown(NamedTuple):
    handoff: HandoffRecord
    project_name: str
    session_name: str | None
    # None where it is too large for a list.
    context: dict[str, Any] | None
    # It has failed, or has left nobody at work, and nobody has seen to that.
    needs_attention: bool
    has_output: bool


class Entry(NamedTuple):
    seq: int
    type: str
    created_at: datetime
    actor: Actor
    ours: bool
    # None where it is too large for a list.
    payload: dict[str, Any] | None
    rule: str | None


def _head(column: ColumnElement[Any]) -> ColumnElement[str]:
    # As text: Postgres's JSON operators refuse the NULs that an agent may have written.
    return func.left(cast(column, Text), _INLINE_CHARACTERS + 1)


def _inline(head: str | None) -> dict[str, Any] | None:
    """The object, if its head is the whole of it."""
    return json.loads(head or "{}") if len(head or "") <= _INLINE_CHARACTERS else None


_NEEDS_ATTENTION = or_(activations.NEEDS_A_PERSON, handoffs.LEFT_NOBODY_AT_WORK).is_(True)
_CARDS = handoffs.ROWS.add_columns(
    schema.projects.c.name, _s.name, _head(_h.context), _NEEDS_ATTENTION, _a.output.is_not(None)
).join(schema.projects, schema.projects.c.id == _h.project_id)
_NEEDS_A_PERSON: dict[str, ColumnElement[bool]] = {
    Status.OFFERED: handoffs.IS_OFFERED,
    Stage.FAILED: _h.id.in_(
        union_all(
            select(_a.handoff_id).where(activations.NEEDS_A_PERSON).correlate(None),
            select(_h.id).where(handoffs.LEFT_NOBODY_AT_WORK).correlate(None),
        )
    ),
}


def cards(tx: Tx, ids: Collection[UUID], *conditions: ColumnElement[bool]) -> list[Shown]:
    """Oldest first."""
    rows = tx.all(_CARDS.where(_h.id.in_(ids), *conditions).order_by(_h.position)) if ids else ()
    return [Shown(handoffs.from_row(tx, row), row[-5], row[-4], _inline(row[-3]), *row[-2:]) for row in rows]


def inbox(tx: Tx, user_id: str, state: str, window: Window, kept: Collection[UUID]) -> tuple[Page[Any], int]:
    """A page of cards, with the `kept` ones whatever their state; and how many there are."""
    visible = _h.project_id.in_(projects.ids_visible_to(user_id))
    ids = handoffs.ROWS.with_only_columns(_h.id, _h.position).where(visible, _NEEDS_A_PERSON[state])
    found = page(tx, ids, _h.position, window, lambda row: row.id)
    shown = Page[Any](items=cards(tx, [*kept, *found.items], visible), next_cursor=found.next_cursor)
    return shown, tx.scalar(select(func.count()).select_from(ids.subquery()))


def session_cards(tx: Tx, session_id: UUID, limit: int, kept: UUID | None) -> tuple[list[Shown], int]:
    """Newest first. What is over is the first to be left out, and what needs a person the last."""
    in_session = _h.session_id == session_id
    first = _h.id == kept, or_(handoffs.IS_OFFERED, _NEEDS_ATTENTION), activations.IS_LIVE.is_(True)
    order = [each.desc() for each in (*first, _h.status == Status.ACCEPTED, _h.position)]
    query = handoffs.ROWS.with_only_columns(_h.id).where(in_session).order_by(*order).limit(limit)
    ids = [row.id for row in tx.all(query)]
    return cards(tx, ids)[::-1], tx.scalar(select(func.count()).where(in_session))


def pending_in_project(tx: Tx, project_id: UUID) -> list[tuple[str, UUID]]:
    """The target and the session of each pending offer."""
    query = select(_h.to_agent, _h.session_id).where(_h.project_id == project_id, handoffs.IS_OFFERED)
    return [(row[0], row[1]) for row in tx.all(query)]


def live_in_project(tx: Tx, project_id: UUID) -> list[tuple[str, UUID]]:
    """Each agent that is active or on its way, with the session that it is in."""
    query = select(_a.agent, _a.session_id).where(_a.project_id == project_id, activations.IS_LIVE).distinct()
    return [(row[0], row[1]) for row in tx.all(query)]


def latest_events(tx: Tx, session_id: UUID, after: int, before: int, limit: int) -> list[Entry]:
    """Newest first. Handoff's own come whole."""
    rules, ours = schema.business_rules.c, _e.origin == "handoff"
    payload = case((ours, cast(_e.payload, Text)), else_=_head(_e.payload))
    rule = select(rules.title).where(rules.id == _e.id).scalar_subquery()
    query = select(*_e["seq", "type", "created_at", "actor"], ours, payload, rule)
    rows = tx.all(
        query.where(_e.session_id == session_id, _e.seq > after, _e.seq < before)
        .order_by(_e.seq.desc())
        .limit(limit)
    )
    return [
        Entry(seq, type, at, Actor(**actor), own, json.loads(text) if own else _inline(text), title)
        for seq, type, at, actor, own, text, title in rows
    ]


def tasks_of(tx: Tx, ids: Collection[str]) -> dict[str, str]:
    """Of the handoffs and activations that have one."""
    wanted = list(map(UUID, ids))
    both = (
        select(each.id, each.task).where(each.id.in_(wanted), each.task.is_not(None)) for each in (_h, _a)
    )
    return {str(id): task for id, task in tx.all(union_all(*both))} if ids else {}


def latest_sessions(tx: Tx, project_id: UUID, limit: int) -> tuple[list[Session], int]:
    """Open ones first, then newest first; and how many there are."""
    in_project = _s.project_id == project_id
    order = (_s.status == "active").desc(), _s.position.desc()
    rows = tx.all(select(schema.sessions).where(in_project).order_by(*order).limit(limit))
    return list(map(sessions.from_row, rows)), tx.scalar(select(func.count()).where(in_project))


def latest_execution(tx: Tx, project_id: UUID) -> Activation | None:
    query = activations.ROWS.where(_a.project_id == project_id, _a.agent.is_(None), _a.kind == Kind.EXECUTION)
    row = tx.first(query.order_by(_a.created_at.desc()).limit(1))
    return activations.from_row(tx, row) if row else None


def roles_in(tx: Tx, project_ids: Collection[UUID], user_id: str) -> dict[UUID, Role | None]:
    rows = tx.all(projects.with_roles(user_id).where(schema.projects.c.id.in_(project_ids)))
    return {row.id: effective_role(row.project_role, row.workspace_role) for row in rows}
