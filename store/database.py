"""Runs transactions off the event loop, and tells an outage from a fault."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Concatenate, ParamSpec, TypeVar

import psycopg
from sqlalchemy import Engine, create_engine, exc

from domain.errors import Refusal
from domain.pipeline import Pipeline
from store.transaction import Tx

P = ParamSpec("P")
T = TypeVar("T")

PATIENCE_SECONDS = 5
CONNECTION_OPTIONS: dict[str, Any] = {
    "connect_timeout": 2,
    "client_encoding": "utf8",
    "keepalives_idle": 10,
    "keepalives_interval": 2,
    "keepalives_count": 3,
    "tcp_user_timeout": 10_000,
}


class DatabaseUnavailable(Refusal):
    def __init__(self) -> None:
        super().__init__(503, "database_unavailable", "The database is not answering. Try again shortly.")


class DatabaseFault(Exception):
    """Without the driver's details, which quote rows and values and so would put them into logs."""

    def __init__(self, error: BaseException | None) -> None:
        quotes_nothing = isinstance(error, psycopg.Error) and not isinstance(error, psycopg.DataError)
        said = str(error).partition("\n")[0] if quotes_nothing else None
        super().__init__(": ".join(filter(None, (type(error).__name__, said))))


def connect(url: str, size: int = 1) -> Engine:
    def open_connection() -> psycopg.Connection[Any]:
        connection = psycopg.connect(url, **CONNECTION_OPTIONS)
        # A frozen process must not keep a project's lock. Compiling a plan costs more than any query here.
        connection.execute(
            "SET TIME ZONE 'UTC'; SET idle_in_transaction_session_timeout = '15s'; SET jit = off"
        )
        connection.commit()
        return connection

    return create_engine(
        "postgresql+psycopg://",
        creator=open_connection,
        pool_size=size,
        max_overflow=0,
        pool_use_lifo=True,
        isolation_level="READ COMMITTED",
        hide_parameters=True,
    )


class Database:
    def __init__(self, url: str, pipeline: Pipeline, *, size: int = 8, notifies: bool = False) -> None:
        self.url = url
        self.pipeline = pipeline
        # Each is called on the event loop with every transaction that has committed.
        self.observers: list[Callable[[Tx], None]] = []
        self._notifies = notifies
        self._writing = connect(url, size)
        self._reading = self._writing.execution_options(isolation_level="AUTOCOMMIT")
        self._threads = ThreadPoolExecutor(size, thread_name_prefix="database")

    async def write(self, work: Callable[Concatenate[Tx, P], T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        return await self._run(self._writing, lambda tx: work(tx, *args, **kwargs))

    async def read(self, work: Callable[Concatenate[Tx, P], T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        return await self._run(self._reading, lambda tx: work(tx, *args, **kwargs))

    def close(self) -> None:
        self._threads.shutdown(cancel_futures=True)
        self._writing.dispose()

    async def _run(self, engine: Engine, work: Callable[[Tx], T]) -> T:
        try:
            async with asyncio.timeout(PATIENCE_SECONDS):
                loop = asyncio.get_running_loop()
                tx, result = await loop.run_in_executor(self._threads, self._transact, engine, work)
        except (TimeoutError, exc.OperationalError, exc.InterfaceError) as error:
            raise DatabaseUnavailable from error
        except exc.DBAPIError as error:
            raise DatabaseFault(error.orig).with_traceback(error.__traceback__) from None
        for observe in self.observers:
            observe(tx)
        return result

    def _transact(
        self, engine: Engine, work: Callable[[Tx], T], *, may_reconnect: bool = True
    ) -> tuple[Tx, T]:
        with engine.connect() as connection:
            tx = Tx(connection, self.pipeline, self._notifies)
            try:
                result = work(tx)
            except exc.DBAPIError as error:
                # A pooled connection that outlived the server. Nothing was committed on it.
                if not (error.connection_invalidated and may_reconnect):
                    raise
                connection.close()
                return self._transact(engine, work, may_reconnect=False)
            connection.commit()
            return tx, result
