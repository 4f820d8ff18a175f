"""Waiting for a lock costs a connection, so only a few transactions may. The rest queue here."""

import asyncio
import math
import time
from collections.abc import AsyncIterator, Hashable
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

# One has the lock, and the next already waits for it in Postgres.
_TURNS = 2


class LockBusy(Exception):
    """The transaction is rolled back, and runs again in its turn."""

    def __init__(self, lock: Hashable) -> None:
        self.lock = lock


@dataclass
class Line:
    turns: asyncio.Semaphore = field(default_factory=lambda: asyncio.Semaphore(_TURNS))
    length: int = 0
    # When one in it last got its work done.
    moved_at: float = -math.inf


class Lines:
    """One process's."""

    def __init__(self, places: int) -> None:
        self.free_places = places
        self.lines: dict[Hashable, Line] = {}

    @asynccontextmanager
    async def turn(self, name: Hashable) -> AsyncIterator[Line]:
        line = self.lines.setdefault(name, Line())
        line.length += 1
        try:
            async with line.turns:
                yield line
                line.moved_at = time.monotonic()
        finally:
            line.length -= 1
            if not line.length:
                del self.lines[name]


@dataclass
class Waiter:
    """One piece of work, over all its attempts."""

    lines: Lines
    deadline: float
    # What finishes accepted work has a line of its own, and so alternates with a crowd of new requests.
    finishes: bool = False
    has_turn: bool = False

    @property
    def seconds_left(self) -> float:
        return self.deadline - time.monotonic()

    def take_place(self, lock: Hashable) -> bool:
        """Whether it may wait in Postgres. Nobody passes those who already queue."""
        line = self.lines.lines.get((lock, self.finishes))
        if not self.has_turn and line and line.length >= _TURNS:
            raise LockBusy(lock)
        if found := self.lines.free_places > 0:
            self.lines.free_places -= 1
        return found

    def leave_place(self) -> None:
        self.lines.free_places += 1
