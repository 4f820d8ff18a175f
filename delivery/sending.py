"""Sends a queue's messages as they fall due, several at once."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from datetime import timedelta

import structlog

from store.database import Database, DatabaseUnavailable
from store.listener import Listener
from store.queues import Message, Queue

log = structlog.get_logger()

_AT_ONCE = 16


async def drain(
    database: Database,
    listener: Listener,
    queue: Queue,
    timeout: float,
    send: Callable[[Message], Awaitable[object]],
    seconds_to_pause: Callable[[], float] = lambda: 0,
) -> None:
    """`send` removes or postpones its message. If it does neither, the lease runs out and it goes again."""

    async def attempt(due: Message) -> None:
        try:
            await send(due)
        except DatabaseUnavailable:
            pass
        except Exception:
            log.exception("sending.failed", queue=queue.topic)

    lease = timedelta(seconds=timeout * 4 / 3)
    sending: set[asyncio.Task[None]] = set()
    with listener.subscribe(queue.topic) as queued:
        async with asyncio.TaskGroup() as group:
            while True:
                while (pause := seconds_to_pause()) > 0:
                    await asyncio.sleep(pause)
                with suppress(DatabaseUnavailable):
                    for due in await database.write(queue.claim, _AT_ONCE - len(sending), lease):
                        sending.add(task := group.create_task(attempt(due)))
                        task.add_done_callback(sending.discard)
                if len(sending) == _AT_ONCE:
                    await asyncio.wait(sending, return_when=asyncio.FIRST_COMPLETED)
                else:
                    await queued.wait(1)
