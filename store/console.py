"""What the console's pages read: a few queries each, bounded however large the project is."""

import json
from collections.abc import Collection, Sequence
from typing import Any
from uuid import UUID

from sqlalchemy import ColumnElement, Text, and_, case, cast, exists, func, or_, select, text

from domain.events import RESERVED_TYPES
from domain.handoffs import Outcome, Stage, Status
from domain.progress import JobKind
from domain.roles import Role, effective_role
from domain.wire import Page
from store import handoffs, projects, schema
from store.paging import Window
from store.transaction import Row, Tx

# A context or payload whose JSON is longer than this is left out of lists.
_INLINE_CHARACTERS = 6000

_h, _j, _s, _e = schema.handoffs.c, schema.jobs.c, schema.sessions.c, schema.events.c
_live = schema.jobs.alias("live").c


def _head(column: ColumnElement[Any]) -> ColumnElement[str]:
    # As text: Postgres's JSON operators refuse the NULs that an agent may have written.
    return func.left(cast(column, Text), _INLINE_CHARACTERS + 1)


def inline(head: str | None) -> dict[str, Any] | None:
    """The object, if its head is the whole of it."""
    return json.loads(head) if head and len(head) <= _INLINE_CHARACTERS else None


_CARDS = handoffs.ROWS.add_columns(
    schema.projects.c.name.label("project_name"),
    _s.name.label("session_name"),
    _head(_h.context).label("context_head"),
).join(schema.projects, schema.projects.c.id == _h.project_id)

_NEEDS_A_PERSON: dict[str, ColumnElement[bool]] = {
    Status.OFFERED: and_(handoffs.IS_OFFERED),
    # Only those that a retry could still resume.
    Stage.FAILED: and_(
        text("jobs.stage = 'failed'"),
        _s.status == "active",
        ~exists().where(_live.project_id == _h.project_id, _live.agent == _h.to_agent, _live.live),
    ),
}


def card(tx: Tx, handoff_id: UUID) -> Row:
    return tx.one(_CARDS.where(_h.id == handoff_id))


def replacement(tx: Tx, row: Row) -> Row | None:
    """The offer that superseded this one. There is none if its agent's start did."""
    later = _h.project_id == row.project_id, _h.to_agent == row.to_agent, _h.position > row.position
    found = tx.first(
        select(*_h["from_agent", "manual", "outcome"]).where(*later).order_by(_h.position).limit(1)
    )
    return found if found and found.outcome == Outcome.REPLACED else None


def inbox(tx: Tx, user_id: str, state: str, window: Window, kept: Collection[UUID]) -> tuple[Page[Any], int]:
    """A page of rows, oldest first, with the `kept` ones whatever their state; and how many there are."""
    visible = _h.project_id.in_(projects.ids_visible_to(user_id))
    ids = handoffs.ROWS.with_only_columns(_h.id, _h.position).where(visible, _NEEDS_A_PERSON[state])
    found = tx.all(ids.where(_h.position > window.after).order_by(_h.position).limit(window.limit + 1))
    shown = found[: window.limit]
    wanted = [*kept, *(row.id for row in shown)]
    rows = tx.all(_CARDS.where(visible, _h.id.in_(wanted)).order_by(_h.position)) if wanted else ()
    cursor = str(shown[-1].position) if len(found) > len(shown) else None
    total = tx.scalar(select(func.count()).select_from(ids.subquery()))
    return Page(items=list(rows), next_cursor=cursor), total


def session_cards(tx: Tx, session_id: UUID, limit: int, kept: UUID | None) -> tuple[Sequence[Row], int]:
    """Newest first. Offers that came to nothing are the first to be left out."""
    in_session = _h.session_id == session_id
    matters = or_(_h.status.in_([Status.OFFERED, Status.ACCEPTED]), _h.id == kept)
    order = (_h.id == kept).desc(), matters.desc(), _h.position.desc()
    ids = [row.id for row in tx.all(select(_h.id).where(in_session).order_by(*order).limit(limit))]
    rows = tx.all(_CARDS.where(_h.id.in_(ids)).order_by(_h.position.desc()))
    return rows, tx.scalar(select(func.count()).where(in_session))


def pending_sessions(tx: Tx, project_id: UUID) -> dict[str, UUID]:
    """For each agent with a pending offer, the session that it is in."""
    query = select(_h.to_agent, _h.session_id).where(_h.project_id == project_id, handoffs.IS_OFFERED)
    return {row.to_agent: row.session_id for row in tx.all(query)}


def live_sessions(tx: Tx, project_id: UUID) -> dict[str, UUID]:
    """For each agent that is active or on its way, the session that it is in."""
    query = select(_j.agent, _j.session_id).where(_j.project_id == project_id, _j.live)
    return {row.agent: row.session_id for row in tx.all(query)}


def latest_events(tx: Tx, session_id: UUID, after: int, before: int, limit: int) -> Sequence[Row]:
    """Newest first. Handoff's own events come with their payload, and the engine's with its head."""
    rules = schema.business_rules
    ours = _e.type.in_(sorted(RESERVED_TYPES))
    return tx.all(
        select(
            *_e["seq", "type", "actor", "created_at"],
            case((ours, _e.payload)).label("payload"),
            case((~ours, _head(_e.payload))).label("payload_head"),
            select(rules.c.title).where(rules.c.id == _e.id).scalar_subquery().label("rule"),
        )
        .where(_e.session_id == session_id, _e.seq > after, _e.seq < before)
        .order_by(_e.seq.desc())
        .limit(limit)
    )


def latest_sessions(tx: Tx, project_id: UUID, limit: int) -> tuple[Sequence[Row], int]:
    """Open ones first, then newest first; and how many there are."""
    in_project = _s.project_id == project_id
    order = (_s.status == "active").desc(), _s.position.desc()
    rows = tx.all(select(schema.sessions).where(in_project).order_by(*order).limit(limit))
    return rows, tx.scalar(select(func.count()).where(in_project))


def latest_execution(tx: Tx, project_id: UUID) -> Row | None:
    return tx.first(
        select(*_j["session_id", "stage", "last_error", "on_behalf_of", "created_at"], _s.status)
        .join_from(schema.sessions, schema.jobs, _s.id == _j.session_id)
        .where(_s.project_id == project_id, _s.kind == "execution", _j.kind == JobKind.EXECUTION)
        .order_by(_j.created_at.desc())
        .limit(1)
    )


def is_provisioning(tx: Tx, project_id: UUID) -> bool:
    under_way = exists().where(_j.project_id == project_id, text("stage = 'provisioning'"))
    return bool(tx.scalar(select(under_way)))


def roles_in(tx: Tx, project_ids: Collection[UUID], user_id: str) -> dict[UUID, Role | None]:
    rows = tx.all(projects.with_roles(user_id).where(schema.projects.c.id.in_(project_ids)))
    return {row.id: effective_role(row.project_role, row.workspace_role) for row in rows}
