"""Webhook notifications, queued in the transaction of the fact that they report."""

from datetime import datetime, timedelta
from typing import Any, NamedTuple
from uuid import UUID, uuid4

from sqlalchemy import delete, func, insert, select, update

from store import events
from store.schema import notifications
from store.transaction import Tx

# The listener's topic for a newly queued notification.
QUEUED = "notifications"


class Notification(NamedTuple):
    id: UUID
    type: str
    data: dict[str, Any]
    attempts: int
    created_at: datetime


def queue(tx: Tx, type: str, data: dict[str, Any]) -> None:
    tx.execute(insert(notifications), id=uuid4(), type=type, data=data)
    events.announce(tx, QUEUED, type)


def claim(tx: Tx, limit: int, lease: timedelta) -> list[Notification]:
    """Those that are due. If the claimer dies, they are due again when the lease ends."""
    due = (
        select(notifications.c.id)
        .where(notifications.c.due_at <= func.now())
        .order_by(notifications.c.due_at)
        .limit(limit)
        .with_for_update(skip_locked=True)
        .cte()
    )
    claimed = tx.all(
        update(notifications)
        .where(notifications.c.id == due.c.id)
        .values(due_at=func.now() + lease, attempts=notifications.c.attempts + 1)
        .returning(*notifications.c[Notification._fields])
    )
    return [Notification(*row) for row in claimed]


def postpone(tx: Tx, notification_id: UUID, delay: timedelta, error: str) -> None:
    later = update(notifications).values(due_at=func.now() + delay, last_error=error)
    tx.execute(later.where(notifications.c.id == notification_id))


def remove(tx: Tx, notification_id: UUID) -> None:
    tx.execute(delete(notifications).where(notifications.c.id == notification_id))
