"""Sends what is queued for the pipeline's [[notify]] destinations."""

import asyncio
from collections.abc import Collection
from contextlib import suppress
from typing import TYPE_CHECKING

import structlog

from delivery.sending import GIVE_UP_AFTER, drain, retry_or_abandon
from domain.chat import Note
from store import queues
from store.database import Database, DatabaseUnavailable
from store.listener import Listener

if TYPE_CHECKING:
    from delivery.destinations import Destination

log = structlog.get_logger()

_SWEEP_SECONDS = 3600


async def tell(database: Database, listener: Listener, destination: Destination, console_url: str) -> None:
    from delivery.destinations import SECONDS

    queue = queues.to_people(destination.name)

    async def send(due: queues.Message) -> None:
        title, text, page = Note(*due.data["note"])
        if error := await destination.send(due.type, title, text, console_url + page):
            about = {"destination": destination.name, "handoff_id": due.data["handoffId"]}
            await retry_or_abandon(database, queue, due, error, "notify", about)
        else:
            await database.write(queue.remove, due.id)

    # One at a time, which keeps a conversation in order, and within the service's rate limit.
    await drain(database, listener, queue, SECONDS, send, at_once=1)


async def forget_unsendable(database: Database, destinations: Collection[str]) -> None:
    """What was queued for a destination that is gone. For a while, another worker's file may have it."""
    while True:
        with suppress(DatabaseUnavailable):
            if count := await database.write(queues.drop_for_others, destinations, GIVE_UP_AFTER):
                log.error("notify.abandoned", count=count, error="the pipeline has no such destination")
        await asyncio.sleep(_SWEEP_SECONDS)
