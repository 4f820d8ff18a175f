"""A session's events. Handoff's own also go into the audit feed.

Whoever adds one holds the project's lock: that is what keeps `seq` in order and without gaps.
"""

from typing import Any
from uuid import UUID, uuid4

from sqlalchemy import bindparam, func, insert, select, text

from domain.events import Event, Origin
from domain.handoffs import Actor
from domain.wire import Page
from store import audit
from store.paging import Window, page
from store.schema import events
from store.transaction import Tx

# Each notice on this channel has its topics, with commas between, and after a space what happened to them.
CHANNEL = "handoff"
# Under the project's id, for provisioning by hand, which has no session to log in.
PROVISIONING_ENDED = "provisioning.ended"

_in_session = events.c.session_id == bindparam("session")
_last = select(func.coalesce(func.max(events.c.seq), 0)).where(_in_session).scalar_subquery()
_given: dict[str, Any] = {
    name: bindparam(f"its_{name}") for name in ("id", "type", "actor", "payload", "origin")
}
_logged = (
    insert(events).values(session_id=bindparam("session"), seq=_last + 1, **_given).returning(events).cte()
)
_notify = func.pg_notify(CHANNEL, bindparam("notice"))
_APPEND = select(_logged.c.seq, _logged.c.created_at, _notify)
_copied = {name: _logged.c[name] for name in ("id", "type", "actor", "session_id", "payload")}
_LOG = _APPEND.add_cte(audit.entry(_logged.c.created_at, **_copied).cte())
_ANNOUNCE = select(_notify)
_LAST_ACTIVATED = (
    select(events.c.payload)
    .where(_in_session, text("type = 'agent.activated'"))
    .order_by(events.c.seq.desc())
    .limit(1)
)


def append(tx: Tx, session_id: UUID, type: str, actor: Actor, payload: dict[str, Any]) -> Event:
    """One of the engine's."""
    entry = _entry(type, actor, payload, "engine")
    stored = tx.one(_APPEND, session=session_id, notice=f"{session_id} {type}", **_as_given(entry))
    return Event(session_id=session_id, seq=stored.seq, created_at=stored.created_at, **entry)


def log(tx: Tx, project_id: UUID, session_id: UUID, type: str, actor: Actor, payload: dict[str, Any]) -> None:
    """One of Handoff's own."""
    topics = ",".join(str(each) for each in (session_id, payload.get("handoffId")) if each)
    given = _as_given(_entry(type, actor, payload, "handoff"))
    tx.execute(_LOG, project=project_id, session=session_id, notice=f"{topics} {type}", **given)


def _entry(type: str, actor: Actor, payload: dict[str, Any], origin: Origin) -> dict[str, Any]:
    return {"id": uuid4(), "type": type, "actor": actor.model_dump(), "payload": payload, "origin": origin}


def _as_given(entry: dict[str, Any]) -> dict[str, Any]:
    return {f"its_{name}": value for name, value in entry.items()}


def announce(tx: Tx, topic: object, what: str) -> None:
    """Wakes listeners for something that is no event."""
    tx.execute(_ANNOUNCE, notice=f"{topic} {what}")


def last_activated_agent(tx: Tx, session_id: UUID) -> str | None:
    payload = tx.scalar(_LAST_ACTIVATED, session=session_id)
    return str(payload["agent"]) if payload else None


def after(tx: Tx, session_id: UUID, window: Window) -> Page[Event]:
    query = select(events).where(events.c.session_id == session_id)
    return page(tx, query, events.c.seq, window, lambda row: Event(**row._asdict()), events.c.payload)
