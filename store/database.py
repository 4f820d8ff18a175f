"""Runs transactions in their turn, and tells an outage from a fault."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from functools import partial
from typing import Any, Concatenate

import psycopg
from psycopg.errors import DiskFull, LockNotAvailable
from sqlalchemy import false, update
from sqlalchemy.util import await_, greenlet_spawn

from domain.errors import Refusal
from domain.pipeline import Pipeline
from store import version
from store.connecting import ConnectionLost, Pool
from store.locks import Lines, LockBusy, Waiter
from store.schema import deployment
from store.transaction import Tx

# No commit begins after the first. The caller waits until the second, for one that has begun.
_WORK_SECONDS, PATIENCE_SECONDS = 4, 4.5
_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 0.002, 0.25
_LONGEST_LINE_SECONDS = 25
_FULL_FOR_SECONDS = 10
_WRITE_NOTHING = update(deployment).where(false()).values(id=deployment.c.id)

_BUSY = "Another transaction holds a lock that this needs."
_FULL = "The database's disk is full."
_CAUSES = {"25006": "The database is read-only.", DiskFull.sqlstate: _FULL}


class DatabaseUnavailable(Refusal):
    def __init__(self, cause: str | None = None) -> None:
        self.cause = cause or "The database is not answering."
        super().__init__(503, "database_unavailable", f"{self.cause} Try again shortly.")


class WrongSchema(DatabaseUnavailable):
    def __init__(self, found: str | None) -> None:
        super().__init__("The database's schema is not this version's.")
        self.found = found


class DatabaseFault(Exception):
    """Without the driver's details, which quote rows and values and so would put them into logs."""

    def __init__(self, error: BaseException | None) -> None:
        quotes_nothing = isinstance(error, psycopg.Error) and not isinstance(error, psycopg.DataError)
        said = str(error).partition("\n")[0] if quotes_nothing else None
        super().__init__(": ".join(filter(None, (type(error).__name__, said))))


class Database:
    def __init__(
        self,
        url: str,
        pipeline: Pipeline,
        *,
        size: int = 8,
        notifies: bool = False,
        public_url: str = "",
        # How long the calling task may queue for a busy lock, if less than for the rest of its work.
        queue_seconds: Callable[[], float | None] = lambda: None,
    ) -> None:
        self.url = url
        self.pipeline = pipeline
        # For a write whose caller waits for its agent. The write still holds its lock, and may yet fail.
        self.before_commit: Callable[[Tx], Awaitable[None]] | None = None
        # Each is called with every transaction that has committed.
        self.observers: list[Callable[[Tx], None]] = []
        self._queue_seconds = queue_seconds
        self._notifies = notifies
        self._public_url = public_url
        self._pool = Pool(url)
        self._connections = asyncio.Semaphore(size)
        self._running: set[asyncio.Task[Any]] = set()
        self._lines = Lines(size // 2)
        self._schema_in_doubt = False
        self._full_until = 0.0

    async def write[**P, T](
        self, work: Callable[Concatenate[Tx, P], T], /, *args: P.args, **kwargs: P.kwargs
    ) -> T:
        return await self._run(lambda tx: work(tx, *args, **kwargs), writes=True)

    async def finish[**P, T](
        self, work: Callable[Concatenate[Tx, P], T], /, *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """A write that records an effect. It does not queue behind the project's new requests."""
        return await self._run(lambda tx: work(tx, *args, **kwargs), writes=True, finishes=True)

    async def read[**P, T](
        self, work: Callable[Concatenate[Tx, P], T], /, *args: P.args, **kwargs: P.kwargs
    ) -> T:
        return await self._run(lambda tx: work(tx, *args, **kwargs), writes=False)

    async def require_schema(self) -> None:
        """If Postgres does not answer now, no later work runs before the schema has been found right."""
        self._schema_in_doubt = True
        await self.read(lambda tx: None)

    async def require_writable(self) -> None:
        """Only a write that needs room finds a disk full, so that is remembered for a while."""
        await self.read(Tx.execute, _WRITE_NOTHING)
        if time.monotonic() < self._full_until:
            raise DatabaseUnavailable(_FULL)

    def close(self) -> None:
        self._pool.empty()

    async def _run[T](self, work: Callable[[Tx], T], *, writes: bool, finishes: bool = False) -> T:
        try:
            waiter = Waiter(self._lines, time.monotonic() + _WORK_SECONDS, finishes)
            tx, result = await self._in_turn(partial(self._transact, work, waiter, writes), waiter)
        except TimeoutError as error:
            raise DatabaseUnavailable from error
        except ConnectionLost as lost:
            raise self._unavailable(lost.__cause__) from lost
        except (psycopg.OperationalError, psycopg.InterfaceError) as error:
            raise self._unavailable(error) from error
        except psycopg.Error as error:
            raise DatabaseFault(error).with_traceback(error.__traceback__) from None
        for observe in self.observers:
            observe(tx)
        return result

    def _unavailable(self, error: BaseException | None) -> DatabaseUnavailable:
        if isinstance(error, DiskFull):
            self._full_until = time.monotonic() + _FULL_FOR_SECONDS
        return DatabaseUnavailable(_CAUSES.get(getattr(error, "sqlstate", None)))

    async def _in_turn[T](self, attempt: Callable[[], T], waiter: Waiter) -> T:
        """Work that finds a lock busy waits here, where it holds no connection, and runs again.

        Its time counts from when its line last moved. Where that stands still, those ahead give up first.
        """
        pause, last_chance = _FIRST_PAUSE_SECONDS, time.monotonic() + _LONGEST_LINE_SECONDS
        async with AsyncExitStack() as turn:
            while waiter.seconds_left > 0:
                try:
                    async with asyncio.timeout(waiter.seconds_left + PATIENCE_SECONDS - _WORK_SECONDS):
                        return await self._to_its_end(attempt)
                except LockBusy as busy:
                    if not waiter.has_turn:
                        try:
                            async with asyncio.timeout(self._queue_seconds()):
                                line = await turn.enter_async_context(
                                    self._lines.turn((busy.lock, waiter.finishes))
                                )
                        except TimeoutError:
                            break
                        waiter.deadline = min(
                            max(waiter.deadline, line.moved_at + _WORK_SECONDS), last_chance
                        )
                        waiter.has_turn = True
                        continue
                except LockNotAvailable:
                    pause = _LONGEST_PAUSE_SECONDS
                await asyncio.sleep(min(pause, waiter.seconds_left))
                pause = min(pause * 2, _LONGEST_PAUSE_SECONDS)
            raise DatabaseUnavailable(_BUSY)

    async def _to_its_end[T](self, attempt: Callable[[], T]) -> T:
        """Once begun it outlasts its caller, so that a slow connect or a silent server is not found anew."""

        def end(task: asyncio.Task[T]) -> None:
            self._running.remove(task)
            self._connections.release()
            if not task.cancelled():
                task.exception()  # Or it is logged, where nobody waits any more.

        await self._connections.acquire()
        self._running.add(task := asyncio.create_task(greenlet_spawn(attempt), eager_start=True))
        task.add_done_callback(end)
        await asyncio.wait([task])
        return task.result()

    def _transact[T](
        self, work: Callable[[Tx], T], waiter: Waiter, writes: bool, *, may_reconnect: bool = True
    ) -> tuple[Tx, T]:
        try:
            with self._pool.link() as link:
                tx = Tx(link, self.pipeline, self._notifies, waiter, self._public_url)
                if writes:
                    link.begin()
                self._check_schema(tx)
                result = work(tx)
                if tx.awaited and self.before_commit:
                    await_(self.before_commit(tx))
                link.flush()
                if writes:
                    if waiter.seconds_left <= 0:
                        raise TimeoutError
                    may_reconnect = False
                    link.commit()
                return tx, result
        except ConnectionLost:
            # A pooled connection that outlived the server. Nothing was committed on it.
            if not (may_reconnect and waiter.seconds_left > 0):
                raise
        return self._transact(work, waiter, writes, may_reconnect=False)

    def _check_schema(self, tx: Tx) -> None:
        if self._schema_in_doubt:
            if (found := version.current(tx)) != version.NEEDED:
                raise WrongSchema(found)
            self._schema_in_doubt = False
