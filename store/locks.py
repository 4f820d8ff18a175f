"""Waiting for a lock costs a thread and a connection, so only a few transactions may. The rest queue here."""

import asyncio
import threading
import time
from collections.abc import AsyncIterator, Hashable, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass

# One has the lock, and the next already waits for it in Postgres.
_TURNS = 2


class LockBusy(Exception):
    """The transaction is rolled back, and runs again in its turn."""

    def __init__(self, lock: Hashable) -> None:
        self.lock = lock


class Lines:
    """One process's."""

    def __init__(self, places: int) -> None:
        self.places = threading.Semaphore(places)
        self.queued: dict[Hashable, int] = {}
        self._turns: dict[Hashable, asyncio.Semaphore] = {}

    @asynccontextmanager
    async def turn(self, lock: Hashable) -> AsyncIterator[None]:
        self.queued[lock] = self.queued.get(lock, 0) + 1
        try:
            async with self._turns.setdefault(lock, asyncio.Semaphore(_TURNS)):
                yield
        finally:
            self.queued[lock] -= 1
            if not self.queued[lock]:
                del self.queued[lock], self._turns[lock]


@dataclass
class Waiter:
    """One piece of work, over all its attempts."""

    lines: Lines
    deadline: float
    has_turn: bool = False

    @property
    def seconds_left(self) -> float:
        return self.deadline - time.monotonic()

    @contextmanager
    def place(self, lock: Hashable) -> Iterator[bool]:
        """Whether it may wait in Postgres. Nobody passes those who already queue."""
        if not self.has_turn and self.lines.queued.get(lock, 0) >= _TURNS:
            raise LockBusy(lock)
        found = self.lines.places.acquire(blocking=False)
        try:
            yield found
        finally:
            if found:
                self.lines.places.release()
