"""How much is waiting, and for how long."""

from typing import Any

from sqlalchemy import ColumnElement, Float, cast, func, select

from store import activations, diagnosis, handoffs, schema
from store.transaction import Tx


def _count(table: Any, *where: Any) -> ColumnElement[Any]:
    return select(func.count()).select_from(table).where(*where).scalar_subquery()


def _oldest(since: ColumnElement[Any], *where: Any) -> ColumnElement[Any]:
    age = func.extract("epoch", func.clock_timestamp() - func.min(since))
    return select(cast(func.coalesce(age, 0), Float)).where(*where).scalar_subquery()


GAUGES = {
    "pending_offers": ("Offers that wait for a person", _count(schema.handoffs, handoffs.IS_OFFERED)),
    "oldest_pending_offer_seconds": (
        "Age of the oldest offer that waits for a person",
        _oldest(schema.handoffs.c.created_at, handoffs.IS_OFFERED),
    ),
    "starts_under_way": (
        "Starts that are provisioning or activating",
        _count(schema.activations, activations.IS_UNDER_WAY),
    ),
    "oldest_start_under_way_seconds": (
        "How long the slowest start has made no progress",
        _oldest(diagnosis.WAITING_SINCE, activations.IS_UNDER_WAY),
    ),
    "failed_starts": (
        "Failed starts and failed agents that a person can still mend",
        _count(schema.activations, activations.NEEDS_A_PERSON),
    ),
    "active_agents": (
        "Agents that the engine has taken, and that have not ended",
        _count(schema.activations, activations.IS_ACTIVE),
    ),
    "oldest_active_agent_seconds": (
        "How long the longest-running agent has been active",
        _oldest(schema.activations.c.updated_at, activations.IS_ACTIVE),
    ),
    "dead_ends": (
        "Offers that completed their maker's turn and came to nothing",
        _count(schema.handoffs, handoffs.LEFT_NOBODY_AT_WORK),
    ),
    "undelivered_stops": ("Stops that the engine has not taken", _count(schema.engine_stops)),
    "oldest_undelivered_stop_seconds": (
        "Age of the oldest stop that the engine has not taken",
        _oldest(schema.engine_stops.c.created_at),
    ),
    "undelivered_changes": ("Changes that Temporal has not been told of", _count(schema.outbox)),
    "oldest_undelivered_change_seconds": (
        "Age of the oldest change that Temporal has not been told of",
        _oldest(schema.outbox.c.created_at),
    ),
    "undelivered_notifications": (
        "Notifications that their receiver has not taken",
        _count(schema.notifications),
    ),
    "oldest_undelivered_notification_seconds": (
        "Age of the oldest notification that its receiver has not taken",
        _oldest(schema.notifications.c.created_at),
    ),
}
_ALL = select(*(value.label(name) for name, (_, value) in GAUGES.items()))


def read(tx: Tx) -> dict[str, float]:
    return dict(zip(GAUGES, tx.one(_ALL), strict=True))
