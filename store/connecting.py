"""Connections to Postgres: which server they choose, and how long they wait for it."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import psycopg
from psycopg.abc import PQGen
from psycopg.conninfo import conninfo_to_dict, make_conninfo
from psycopg.errors import ReadOnlySqlTransaction, _WaitTimeout
from psycopg.waiting import wait_async
from sqlalchemy import Engine, NullPool, create_engine
from sqlalchemy.util import await_

from store.link import Link

# TCP's own timeouts miss a server that is frozen, or is gone from behind a proxy.
SILENCE_SECONDS = 4.5
_DEFAULTS = {
    "connect_timeout": 2,
    "keepalives_idle": 10,
    "keepalives_interval": 2,
    "keepalives_count": 3,
    "tcp_user_timeout": 10_000,
}
# Each takes memory in the server until its connection closes.
_MOST_PREPARED = 300
# Compiling a plan costs more than any query here.
_SESSION = "SET TIME ZONE 'UTC'; SET jit = off"
_NO_LIMITS = "SET idle_in_transaction_session_timeout = 0; SET statement_timeout = 0; SET lock_timeout = 0"
# A frozen process must not keep a project's lock. A transaction that holds none may be waiting for a table,
# with every project queued behind it, so it steps back at once. `Tx` lifts that limit as it takes a lock.
_LIMITS = (
    "SET idle_in_transaction_session_timeout = '5s'; SET statement_timeout = '4200ms';"
    "SET lock_timeout = '50ms'"
)


def address(url: str, *, standby_will_do: bool = False) -> str:
    """The URL with our defaults for what it leaves open. A standby's rows may be out of date."""
    given = conninfo_to_dict(url)
    several = "," in f"{given.get('host')}{given.get('hostaddr')}"
    wanted = "read-write" if several else "any" if standby_will_do else "primary"
    options: dict[str, Any] = {**_DEFAULTS, "target_session_attrs": wanted, **given}
    return make_conninfo("", **options | {"client_encoding": "utf8"})


class ImpatientAsyncConnection(psycopg.AsyncConnection[Any]):
    async def wait[T](self, gen: PQGen[T], interval: float = 1, timeout: float | None = None) -> T:
        """Unlike psycopg's own, it does not wait for the server once more when it is cancelled."""
        if timeout is not None:  # A wait for notices, which may well end with none.
            return await wait_async(gen, self.pgconn.socket, interval, timeout)
        try:
            return await wait_async(gen, self.pgconn.socket, interval, SILENCE_SECONDS)
        except _WaitTimeout:
            self.pgconn.finish()
            raise psycopg.OperationalError("no answer in time") from None


def connect(url: str) -> Engine:
    """With no time limit, for migrations, backups and restores."""

    def reach() -> psycopg.Connection[Any]:
        # Were it to prepare statements of its own, psycopg would drop a `Link`'s too after any DDL.
        connection = psycopg.connect(address(url, standby_will_do=True), prepare_threshold=None)
        connection.execute(f"{_SESSION}; {_NO_LIMITS}")
        connection.commit()
        return connection

    return create_engine(
        "postgresql+psycopg://",
        creator=reach,
        poolclass=NullPool,
        isolation_level="READ COMMITTED",
        hide_parameters=True,
    )


class Pool:
    """For the service. Its links work only under `greenlet_spawn`, and its caller limits their number."""

    def __init__(self, url: str) -> None:
        self._url = url
        self._idle: list[Link] = []

    @contextmanager
    def link(self) -> Iterator[Link]:
        """The one last used, whose server process is the warmest. What is not committed is rolled back."""
        try:
            link = self._idle.pop()
        except IndexError:
            link = await_(self._connect())
        try:
            yield link
        except psycopg.Error as error:
            # All connect anew, since the server has gone or the writable one may now be another.
            if link.connection.closed or isinstance(error, ReadOnlySqlTransaction):
                link.close()
                self.empty()
                raise ConnectionLost from error
            raise
        finally:
            with suppress(psycopg.Error):
                link.roll_back()
            if link.is_idle and link.statements_prepared <= _MOST_PREPARED:
                self._idle.append(link)
            else:
                link.close()

    def empty(self) -> None:
        with suppress(IndexError):
            while True:
                self._idle.pop().close()

    async def _connect(self) -> Link:
        connection = await ImpatientAsyncConnection.connect(address(self._url), autocommit=True)
        link = Link(connection, lambda trip: await_(connection.wait(trip)))
        try:
            await connection.execute(f"{_SESSION}; {_LIMITS}")
        except BaseException:
            link.close()
            raise
        return link


class ConnectionLost(Exception):
    """Its cause is the driver's error."""
