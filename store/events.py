"""The audit log."""

from typing import Any
from uuid import UUID, uuid4

from sqlalchemy import bindparam, func, insert, select, text

from domain.events import RESERVED_TYPES, Event
from domain.handoffs import Actor
from domain.wire import Page
from store.paging import Window, page
from store.schema import events
from store.transaction import Fact, Row, Tx

# Each notice on this channel is a topic and, after a space, the type of what happened to it.
CHANNEL = "handoff"

_in_session = events.c.session_id == bindparam("session")
_APPEND = (
    insert(events)
    .values(
        session_id=bindparam("session"),
        seq=select(func.coalesce(func.max(events.c.seq), 0) + 1).where(_in_session).scalar_subquery(),
    )
    .returning(events.c.seq, events.c.created_at, func.pg_notify(CHANNEL, bindparam("notice")))
)
_LAST_ACTIVATED = (
    select(events.c.payload)
    .where(_in_session, text("type = 'agent.activated'"))
    .order_by(events.c.seq.desc())
    .limit(1)
)


def append(tx: Tx, session_id: UUID, type: str, actor: Actor, payload: dict[str, Any]) -> Event:
    """The caller holds the project's lock: that is what keeps `seq` in order and without gaps."""
    entry = {"id": uuid4(), "type": type, "actor": actor.model_dump(), "payload": payload}
    stored = tx.one(_APPEND, session=session_id, notice=f"{session_id} {type}", **entry)
    if type in RESERVED_TYPES:
        tx.facts.append(Fact(type, {**payload, "sessionId": str(session_id), "actor": entry["actor"]}))
    return Event(session_id=session_id, seq=stored.seq, created_at=stored.created_at, **entry)


def about(handoff_id: UUID | None, to_agent: str) -> dict[str, Any]:
    """What every event of a handoff carries."""
    return {"handoffId": str(handoff_id) if handoff_id else None, "toAgent": to_agent}


def announce(tx: Tx, topic: object, what: str) -> None:
    """Wakes listeners for something that is no event."""
    tx.execute(select(func.pg_notify(CHANNEL, f"{topic} {what}")))


def last_activated_agent(tx: Tx, session_id: UUID) -> str | None:
    payload = tx.scalar(_LAST_ACTIVATED, session=session_id)
    return str(payload["agent"]) if payload else None


def after(tx: Tx, session_id: UUID, window: Window) -> Page[Event]:
    return page(tx, select(events).where(events.c.session_id == session_id), events.c.seq, window, _event)


def _event(row: Row) -> Event:
    return Event.model_validate(row._asdict())
