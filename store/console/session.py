"""A session's cards, its runs and its events."""

import json
from collections.abc import Collection
from datetime import datetime
from typing import Any, NamedTuple
from uuid import UUID

import sqlalchemy as sa

from domain.events import EventType
from domain.handoffs import Actor, Status
from domain.offers import NO_AGENT_YET
from store import activations, handoffs, schema
from store.console.cards import IS_DIRECT, START_ID, as_json
from store.transaction import Tx, is_among

_h, _a, _e = schema.handoffs.c, schema.activations.c, schema.events.c
# After its close, a session logs only what was already under way.
_LAST_EVENTS = 50


class Run(NamedTuple):
    """A handoff or a direct start, in brief."""

    id: UUID
    created_at: datetime
    from_agent: str
    manual: bool
    completes: UUID | None
    artifact_id: str | None
    agent: str
    task: str | None
    state: str
    # A direct start's.
    starter: dict[str, str] | None
    activation_id: UUID | None
    stuck: bool
    started_at: datetime | None
    updated_at: datetime | None
    has_output: bool
    # As JSON, unless it is large.
    output: str | None


class Entry(NamedTuple):
    seq: int
    type: str
    created_at: datetime
    actor: Actor
    # What Handoff logged, or else None.
    own: dict[str, Any] | None
    # What the engine logged, as JSON, unless it is large.
    payload: str | None
    rule: str | None


_in_session = sa.bindparam("session", type_=sa.Uuid)
_OFFERS = handoffs.ROWS.where(_h.session_id == _in_session)
_STARTS = sa.select(_a.id).where(_a.session_id == _in_session, IS_DIRECT, ~_a.replaced)
_most = sa.bindparam("most", type_=sa.Integer)


def _latest(of_offers: list[Any], of_starts: list[Any], *, live_first: bool = False) -> Any:
    first = [activations.IS_LIVE.is_(True).desc()] if live_first else []
    return sa.union_all(
        _OFFERS.with_only_columns(*of_offers).order_by(*first, _h.position.desc()).limit(_most),
        _STARTS.with_only_columns(*of_starts).order_by(*first, _a.position.desc()).limit(_most),
    )


_live = activations.IS_LIVE.is_(True)
_CARDS = _latest([_live, _h.created_at, _h.id], [_live, _a.created_at, START_ID], live_first=True)
_TOTAL = sa.select(
    sa.select(sa.func.count()).where(_h.session_id == _in_session).scalar_subquery()
    + _STARTS.with_only_columns(sa.func.count()).scalar_subquery()
)
_running = [
    each.label(None)
    for each in (_a.id, activations.IS_STUCK.is_(True), _a.created_at, _a.updated_at, _a.output.is_not(None))
] + [as_json(_a.output)]
_RUNS = _latest(
    [
        *_h["id", "created_at", "from_agent", "manual", "completes", "artifact_id", "to_agent", "task"],
        *(sa.func.coalesce(_a.stage, _h.status), sa.cast(sa.null(), sa.JSON), *_running),
    ],
    [
        *(START_ID, _a.created_at, sa.literal(NO_AGENT_YET), sa.true(), sa.null(), sa.null()),
        *(*_a["agent", "task", "stage", "started_by"], *_running),
    ],
)


def card_ids(tx: Tx, session_id: UUID, limit: int) -> tuple[list[UUID], int]:
    """What is at work comes first, then the newest. Also how many there are."""
    rows = sorted(map(tuple, tx.all(_CARDS, session=session_id, most=limit)), reverse=True)
    return [id for *_, id in rows], tx.scalar(_TOTAL, session=session_id)


def runs(tx: Tx, session_id: UUID, limit: int) -> list[Run]:
    """The latest, oldest first. An offer that another replaced came to nothing, and is left out."""
    found = sorted(
        (Run(*row) for row in tx.all(_RUNS, session=session_id, most=limit)), key=lambda run: run[1]
    )
    return [run for run in found[-limit:] if run.state != Status.SUPERSEDED]


def latest_events(tx: Tx, session_id: UUID, after: int, before: int, limit: int) -> list[Entry]:
    """Newest first. Handoff's own come whole."""
    rules, ours = schema.business_rules.c, _e.origin == "handoff"
    payload = sa.case((ours, as_json(_e.payload, whole=True)), else_=as_json(_e.payload))
    rule = sa.select(rules.title).where(rules.id == _e.id).scalar_subquery()
    query = sa.select(*_e["seq", "type", "created_at", "actor"], ours, payload, rule)
    rows = tx.all(
        query.where(_e.session_id == session_id, _e.seq > after, _e.seq < before)
        .order_by(_e.seq.desc())
        .limit(limit)
    )
    return [
        Entry(seq, type, at, Actor(**actor), json.loads(text) if own else None, text, title)
        for seq, type, at, actor, own, text, title in rows
    ]


def closer_of(tx: Tx, session_id: UUID) -> Actor | None:
    last = (
        sa.select(*_e["type", "origin", "actor"]).where(_e.session_id == session_id).order_by(_e.seq.desc())
    )
    among = last.limit(_LAST_EVENTS).subquery().c
    actor = tx.scalar(
        sa.select(among.actor).where(among.type == EventType.SESSION_CLOSED, among.origin == "handoff")
    )
    return Actor(**actor) if actor else None


def tasks_of(tx: Tx, ids: Collection[str]) -> dict[str, str]:
    """Of the handoffs and activations that have one."""
    wanted = list(map(UUID, ids))
    both = (
        sa.select(each.id, each.task).where(is_among(each.id, wanted), each.task.is_not(None))
        for each in (_h, _a)
    )
    return {str(id): task for id, task in tx.all(sa.union_all(*both))} if ids else {}
