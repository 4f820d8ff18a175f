"""Sends a queue's messages as they fall due, several at once."""

import asyncio
import random
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import structlog

from store.database import Database, DatabaseUnavailable
from store.listener import Listener
from store.queues import Message, Queue

log = structlog.get_logger()

_LONGEST_WAIT_SECONDS = 300
# With no end, what a receiver will never take would crowd out the rest.
GIVE_UP_AFTER = timedelta(days=7)


def seconds_until_retry(attempts: int, asked: float) -> float:
    """Spread out, so that what failed together does not come back together."""
    return max(asked, min(2.0 ** min(attempts - 1, 16), _LONGEST_WAIT_SECONDS)) * random.uniform(1, 1.25)


async def retry_or_abandon(
    database: Database,
    queue: Queue,
    due: Message,
    error: str,
    logged_as: str,
    about: Mapping[str, object],
    *,
    asked_seconds: float = 0,
    final: bool = False,
) -> None:
    failure = log.bind(**about, type=due.type, attempt=due.attempts, error=error)
    if final or datetime.now(UTC) - due.created_at > GIVE_UP_AFTER:
        failure.error(f"{logged_as}.abandoned")
        await database.write(queue.remove, due.id)
    else:
        failure.warning(f"{logged_as}.failed")
        delay = timedelta(seconds=seconds_until_retry(due.attempts, asked_seconds))
        await database.write(queue.postpone, due.id, delay, error)


async def drain(
    database: Database,
    listener: Listener,
    queue: Queue,
    timeout: float,
    send: Callable[[Message], Awaitable[object]],
    seconds_to_pause: Callable[[], float] = lambda: 0,
    at_once: int = 16,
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
                    for due in await database.write(queue.claim, at_once - len(sending), lease):
                        sending.add(task := group.create_task(attempt(due)))
                        task.add_done_callback(sending.discard)
                if len(sending) == at_once:
                    await asyncio.wait(sending, return_when=asyncio.FIRST_COMPLETED)
                else:
                    await queued.wait(1)
