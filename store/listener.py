"""One connection for each process hears of every commit, and wakes whoever waits for it."""

import asyncio
from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import aclosing, contextmanager, suppress
from dataclasses import dataclass, field

import psycopg

from store.connecting import ImpatientAsyncConnection, address
from store.events import CHANNEL

# A connection that only listens would never notice that its server has gone silent.
_ASK_EVERY_SECONDS = 3


@dataclass(eq=False)
class Subscription:
    types: Collection[str] | None
    woken: asyncio.Event = field(default_factory=asyncio.Event)

    async def wait(self, seconds: float) -> None:
        """Returns when there may be news, or after `seconds`. The caller then reads the database."""
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self.woken.wait()
        self.woken.clear()


class Listener:
    def __init__(self, url: str) -> None:
        self._url = url
        self._subscriptions: defaultdict[str, set[Subscription]] = defaultdict(set)
        # Set at shutdown, so that long waits end of their own accord.
        self.closing = False

    @contextmanager
    def subscribe(self, *topics: object, types: Collection[str] | None = None) -> Iterator[Subscription]:
        subscription = Subscription(types)
        names = {str(topic) for topic in topics}
        for name in names:
            self._subscriptions[name].add(subscription)
        try:
            yield subscription
        finally:
            for name in names:
                self._subscriptions[name].discard(subscription)
                if not self._subscriptions[name]:
                    del self._subscriptions[name]

    async def run(self) -> None:
        while True:
            with suppress(psycopg.OperationalError, psycopg.errors.ReadOnlySqlTransaction):
                await self._listen()
            await asyncio.sleep(0.5)

    def close(self) -> None:
        self.closing = True
        self._wake_everyone()

    async def _listen(self) -> None:
        connection = await ImpatientAsyncConnection.connect(address(self._url), autocommit=True)
        try:
            await connection.execute(f"LISTEN {CHANNEL}")
            self._wake_everyone()  # Whatever was committed while nobody listened.
            # When the server turns read-only, the writers may move to another.
            at_first = await _read_only(connection)
            while await _read_only(connection) == at_first:
                async with aclosing(connection.notifies(timeout=_ASK_EVERY_SECONDS)) as notices:
                    async for notice in notices:
                        self._wake(notice.payload)
        finally:
            await connection.close()

    def _wake(self, payload: str) -> None:
        topics, _, what = payload.partition(" ")
        for topic in topics.split(","):
            for subscription in self._subscriptions.get(topic, ()):
                if subscription.types is None or what in subscription.types:
                    subscription.woken.set()

    def _wake_everyone(self) -> None:
        for subscriptions in self._subscriptions.values():
            for subscription in subscriptions:
                subscription.woken.set()


async def _read_only(connection: ImpatientAsyncConnection) -> object:
    return await (await connection.execute("SHOW transaction_read_only")).fetchone()
