"""What must reach the webhook, people or the engine, queued in the transaction of the fact that it tells."""

from collections.abc import Collection
from datetime import datetime, timedelta
from functools import cache
from typing import Any, NamedTuple
from uuid import UUID

from sqlalchemy import Table, Text, and_, cast, delete, func, select, true, update

from store import events, schema
from store.transaction import Tx, is_among, upsert
from store.turns import in_turns


class Message(NamedTuple):
    id: UUID
    type: str
    data: dict[str, Any]
    attempts: int
    created_at: datetime


class Queue:
    def __init__(self, table: Table, **own: str | None) -> None:
        """`own` has the values that mark its rows, where queues share a table."""
        self.table = table
        self._own = own
        self._is_own = and_(true(), *(table.c[name] == value for name, value in own.items()))
        # The listener's, for a newly queued message.
        self.topic = ":".join([table.name, *filter(None, own.values())])
        self._put = upsert(table, ["type", "data", "due_at"])

    def put(self, tx: Tx, id: UUID, type: str, data: dict[str, Any]) -> None:
        tx.execute(self._put, id=id, type=type, data=data, **self._own)
        events.announce(tx, self.topic, type)

    def find(self, tx: Tx, id: UUID) -> Message | None:
        row = tx.first(select(*self.table.c[Message._fields]).filter_by(id=id))
        return Message(*row) if row else None

    def claim(self, tx: Tx, limit: int, lease: timedelta) -> list[Message]:
        """Those that are due, by project in turn. If the claimer dies, they are due after the lease."""
        queued = self.table.c
        is_due = and_(queued.due_at <= func.now(), self._is_own)
        # By a pattern, since Postgres cannot parse JSON that holds a NUL. A context comes later.
        project = func.substring(cast(queued.data, Text), '"projectId": ?"([^"]*)"')
        turns = in_turns(select(queued.id, project, queued.due_at).where(is_due).order_by(queued.due_at))
        ready = select(queued.id).join(turns, turns.c.key == queued.id).where(is_due).order_by(turns.c.turn)
        due = ready.limit(limit).with_for_update(of=self.table, skip_locked=True).cte()
        leased = update(self.table).values(due_at=func.now() + lease, attempts=queued.attempts + 1)
        rows = tx.all(leased.where(queued.id == due.c.id).returning(*queued[Message._fields]))
        return [Message(*row) for row in rows]

    def postpone(self, tx: Tx, id: UUID, delay: timedelta, error: str) -> None:
        tx.execute(update(self.table).filter_by(id=id).values(due_at=func.now() + delay, last_error=error))

    def remove(self, tx: Tx, id: UUID) -> None:
        tx.execute(delete(self.table).filter_by(id=id))

    def last_error(self, tx: Tx) -> str | None:
        queued = self.table.c
        failed = select(queued.last_error).where(queued.last_error.is_not(None), self._is_own)
        error: str | None = tx.scalar(failed.order_by(queued.due_at.desc()).limit(1))
        return error


NOTIFICATIONS = Queue(schema.notifications, destination=None)
# Each under its activation's id, with the reason as its type.
STOPS = Queue(schema.engine_stops)


@cache
def to_people(destination: str) -> Queue:
    return Queue(schema.notifications, destination=destination)


class Backlog(NamedTuple):
    # None is the webhook.
    destination: str | None
    size: int
    age: timedelta


def backlogs(tx: Tx) -> list[Backlog]:
    queued = schema.notifications.c
    each = select(queued.destination, func.count(), func.clock_timestamp() - func.min(queued.created_at))
    return [Backlog(*row) for row in tx.all(each.group_by(queued.destination).order_by(queued.destination))]


def drop_for_others(tx: Tx, destinations: Collection[str], older_than: timedelta) -> int:
    queued = schema.notifications.c
    others = queued.destination.is_not(None), ~is_among(queued.destination, destinations)
    return tx.count(delete(schema.notifications).where(*others, queued.created_at < func.now() - older_than))
