"""Connections to Postgres: which server they choose, and how long they wait for it."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import psycopg
from psycopg.abc import RV, PQGen
from psycopg.conninfo import conninfo_to_dict, make_conninfo
from psycopg.errors import ReadOnlySqlTransaction, _WaitTimeout
from sqlalchemy import Engine, NullPool, create_engine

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


def _given_up(connection: psycopg.BaseConnection[Any]) -> psycopg.OperationalError:
    connection.pgconn.finish()
    return psycopg.OperationalError("no answer in time")


class ImpatientConnection(psycopg.Connection[Any]):
    def wait(self, gen: PQGen[RV], interval: float = 0.1, timeout: float | None = None) -> RV:
        if timeout is not None:
            return super().wait(gen, interval, timeout)
        try:
            return super().wait(gen, interval, SILENCE_SECONDS)
        except _WaitTimeout:
            raise _given_up(self) from None


class ImpatientAsyncConnection(psycopg.AsyncConnection[Any]):
    async def wait(self, gen: PQGen[RV], interval: float = 0.1, timeout: float | None = None) -> RV:
        if timeout is not None:  # A wait for notices, which may well end with none.
            return await super().wait(gen, interval, timeout)
        try:
            return await super().wait(gen, interval, SILENCE_SECONDS)
        except _WaitTimeout:
            raise _given_up(self) from None


def connect(url: str) -> Engine:
    """With no time limit, for migrations, backups and restores."""

    def reach() -> psycopg.Connection[Any]:
        # Were it to prepare statements of its own, psycopg would drop a `Link`'s too after any DDL.
        connection = psycopg.connect(address(url, standby_will_do=True), prepare_threshold=None)
        return _set_up(connection, _NO_LIMITS)

    return create_engine(
        "postgresql+psycopg://",
        creator=reach,
        poolclass=NullPool,
        isolation_level="READ COMMITTED",
        hide_parameters=True,
    )


class Pool:
    """For the service. It has no limit of its own, since each of a few threads takes one link at a time."""

    def __init__(self, url: str) -> None:
        self._url = url
        self._idle: list[Link] = []

    @contextmanager
    def link(self) -> Iterator[Link]:
        """The one last used, whose server process is the warmest. What is not committed is rolled back."""
        try:
            link = self._idle.pop()
        except IndexError:
            link = Link(_set_up(ImpatientConnection.connect(address(self._url)), _LIMITS))
        try:
            yield link
        except psycopg.Error as error:
            # All connect anew, since the server has gone or the writable one may now be another.
            if link.connection.closed or isinstance(error, ReadOnlySqlTransaction):
                link.connection.close()
                self.empty()
                raise ConnectionLost from error
            raise
        finally:
            with suppress(psycopg.Error):
                link.roll_back()
            if link.is_idle and link.statements_prepared <= _MOST_PREPARED:
                self._idle.append(link)
            else:
                link.connection.close()

    def empty(self) -> None:
        with suppress(IndexError):
            while True:
                self._idle.pop().connection.close()


class ConnectionLost(Exception):
    """Its cause is the driver's error."""


def _set_up(connection: psycopg.Connection[Any], limits: str) -> psycopg.Connection[Any]:
    connection.execute(f"{_SESSION}; {limits}")
    connection.commit()
    return connection
