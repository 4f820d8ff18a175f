"""Connections to Postgres: which server they choose, and how long they wait for it."""

from collections.abc import Callable
from typing import Any

import psycopg
from psycopg.abc import RV, PQGen
from psycopg.conninfo import conninfo_to_dict, make_conninfo
from psycopg.errors import ReadOnlySqlTransaction, _WaitTimeout
from sqlalchemy import Engine, create_engine, event
from sqlalchemy.engine import ExceptionContext

# TCP's own timeouts miss a server that is frozen, or is gone from behind a proxy.
SILENCE_SECONDS = 4.5
_DEFAULTS = {
    "connect_timeout": 2,
    "keepalives_idle": 10,
    "keepalives_interval": 2,
    "keepalives_count": 3,
    "tcp_user_timeout": 10_000,
}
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
    return _engine(lambda: psycopg.connect(address(url, standby_will_do=True)), _NO_LIMITS, 1)


def serving_pool(url: str, size: int) -> Engine:
    engine = _engine(lambda: ImpatientConnection.connect(address(url)), _LIMITS, size)
    event.listen(engine, "handle_error", _leave_if_read_only)
    return engine


def _leave_if_read_only(context: ExceptionContext) -> None:
    """The whole pool connects anew, since the writable server may now be another."""
    if isinstance(context.original_exception, ReadOnlySqlTransaction):
        context.is_disconnect = True


def _engine(reach: Callable[[], psycopg.Connection[Any]], limits: str, size: int) -> Engine:
    def open_connection() -> psycopg.Connection[Any]:
        connection = reach()
        connection.execute(f"{_SESSION}; {limits}")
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
