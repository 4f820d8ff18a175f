"""Runs transactions off the event loop, and tells an outage from a fault."""

import asyncio
import time
from collections.abc import Callable
from contextlib import AsyncExitStack
from functools import partial
from typing import Concatenate, ParamSpec, TypeVar

import psycopg
from psycopg.errors import DiskFull, LockNotAvailable
from sqlalchemy import Engine, exc, false, update

from domain.errors import Refusal
from domain.pipeline import Pipeline
from store import version
from store.connecting import serving_pool
from store.locks import Lines, LockBusy, Waiter
from store.schema import deployment
from store.threads import Threads
from store.transaction import Tx

P = ParamSpec("P")
T = TypeVar("T")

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
        self, url: str, pipeline: Pipeline, *, size: int = 8, notifies: bool = False, public_url: str = ""
    ) -> None:
        self.url = url
        self.pipeline = pipeline
        # Each is called on the event loop with every transaction that has committed.
        self.observers: list[Callable[[Tx], None]] = []
        # How long the calling task may queue for a busy lock, if less than for the rest of its work.
        self.queue_seconds: Callable[[], float | None] = lambda: None
        self._notifies = notifies
        self._public_url = public_url
        self._writing = serving_pool(url, size)
        self._reading = self._writing.execution_options(isolation_level="AUTOCOMMIT")
        self._threads = Threads(size, "database")
        self._lines = Lines(size // 2)
        self._schema_in_doubt = False
        self._full_until = 0.0

    async def write(self, work: Callable[Concatenate[Tx, P], T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        return await self._run(self._writing, lambda tx: work(tx, *args, **kwargs))

    async def finish(self, work: Callable[Concatenate[Tx, P], T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        """A write that records an effect. It does not queue behind the project's new requests."""
        return await self._run(self._writing, lambda tx: work(tx, *args, **kwargs), finishes=True)

    async def read(self, work: Callable[Concatenate[Tx, P], T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        return await self._run(self._reading, lambda tx: work(tx, *args, **kwargs))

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
        self._threads.close()
        self._writing.dispose()

    async def _run(self, engine: Engine, work: Callable[[Tx], T], *, finishes: bool = False) -> T:
        try:
            waiter = Waiter(self._lines, time.monotonic() + _WORK_SECONDS, finishes)
            tx, result = await self._in_turn(partial(self._transact, engine, work, waiter), waiter)
        except TimeoutError as error:
            raise DatabaseUnavailable from error
        except exc.DBAPIError as error:
            if isinstance(error.orig, DiskFull):
                self._full_until = time.monotonic() + _FULL_FOR_SECONDS
            if error.connection_invalidated or isinstance(error, exc.OperationalError | exc.InterfaceError):
                raise DatabaseUnavailable(_CAUSES.get(getattr(error.orig, "sqlstate", None))) from error
            raise DatabaseFault(error.orig).with_traceback(error.__traceback__) from None
        for observe in self.observers:
            observe(tx)
        return result

    async def _in_turn(self, attempt: Callable[[], T], waiter: Waiter) -> T:
        """Work that finds a lock busy waits here, where it holds no thread, and runs again.

        Its time counts from when its line last moved. Where that stands still, those ahead give up first.
        """
        pause, last_chance = _FIRST_PAUSE_SECONDS, time.monotonic() + _LONGEST_LINE_SECONDS
        async with AsyncExitStack() as turn:
            while waiter.seconds_left > 0:
                try:
                    async with asyncio.timeout(waiter.seconds_left + PATIENCE_SECONDS - _WORK_SECONDS):
                        return await asyncio.wrap_future(self._threads.submit(attempt))
                except LockBusy as busy:
                    if not waiter.has_turn:
                        try:
                            async with asyncio.timeout(self.queue_seconds()):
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
                except exc.OperationalError as error:
                    if not isinstance(error.orig, LockNotAvailable):
                        raise
                    pause = _LONGEST_PAUSE_SECONDS
                await asyncio.sleep(min(pause, waiter.seconds_left))
                pause = min(pause * 2, _LONGEST_PAUSE_SECONDS)
            raise DatabaseUnavailable(_BUSY)

    def _transact(
        self, engine: Engine, work: Callable[[Tx], T], waiter: Waiter, *, may_reconnect: bool = True
    ) -> tuple[Tx, T]:
        with engine.connect() as connection:
            tx = Tx(connection, self.pipeline, self._notifies, waiter, self._public_url)
            try:
                self._check_schema(tx)
                result = work(tx)
            except exc.DBAPIError as error:
                # A pooled connection that outlived the server. Nothing was committed on it.
                if not (error.connection_invalidated and may_reconnect and waiter.seconds_left > 0):
                    raise
                connection.close()
                return self._transact(engine, work, waiter, may_reconnect=False)
            if engine is self._writing and waiter.seconds_left <= 0:
                raise TimeoutError
            connection.commit()
            return tx, result

    def _check_schema(self, tx: Tx) -> None:
        if self._schema_in_doubt:
            if (found := version.current(tx)) != version.NEEDED:
                raise WrongSchema(found)
            self._schema_in_doubt = False
