"""Webhook notifications, queued in the transaction of the fact that they report."""

from collections.abc import Sequence
from datetime import timedelta
from uuid import UUID, uuid4

from sqlalchemy import delete, func, insert, select, update

from domain import messages
from store import events, handoffs
from store.schema import notifications
from store.transaction import Row, Tx

REMINDER = "handoff.reminder"
# The listener's topic for a newly queued notification.
QUEUED = "notifications"


def queue(tx: Tx, type: str, handoff_id: UUID) -> None:
    if not tx.notifies:
        return
    row = handoffs.by_id(tx, handoff_id)
    handoff = handoffs.view(tx, row)
    message = messages.describe(tx.pipeline, handoff, session_open=row.session_open)
    data = {"handoff": handoff.model_dump(mode="json"), "message": message}
    tx.execute(insert(notifications), id=uuid4(), type=type, data=data)
    events.announce(tx, QUEUED, type)


def claim(tx: Tx, limit: int, lease: timedelta) -> Sequence[Row]:
    """Those that are due. If the claimer dies, they are due again when the lease ends."""
    due = (
        select(notifications.c.id)
        .where(notifications.c.due_at <= func.now())
        .order_by(notifications.c.due_at)
        .limit(limit)
        .with_for_update(skip_locked=True)
        .cte()
    )
    return tx.all(
        update(notifications)
        .where(notifications.c.id == due.c.id)
        .values(due_at=func.now() + lease, attempts=notifications.c.attempts + 1)
        .returning(notifications)
    )


def postpone(tx: Tx, notification_id: UUID, delay: timedelta, error: str) -> None:
    later = update(notifications).values(due_at=func.now() + delay, last_error=error)
    tx.execute(later.where(notifications.c.id == notification_id))


def remove(tx: Tx, notification_id: UUID) -> None:
    tx.execute(delete(notifications).where(notifications.c.id == notification_id))
