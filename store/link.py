"""A connection that holds statements back until an answer is needed, and then sends them in one trip.

It uses libpq's pipeline mode through psycopg's `pq`. A cursor costs more than most statements here do.
"""

from collections import namedtuple
from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any

import psycopg
from psycopg import generators
from psycopg.abc import PQGen
from psycopg.adapt import Buffer, PyFormat, Transformer
from psycopg.errors import error_from_result
from psycopg.pq import ExecStatus, TransactionStatus
from psycopg.pq.abc import PGresult

# A named tuple of a statement's columns.
Row = Any
# The SQL, and the types of its arguments.
_Form = tuple[bytes, tuple[int, ...] | None]
_Held = list[tuple[_Form, Sequence[Buffer | None]]]
_Waiting = Callable[[PQGen[list[PGresult]]], list[PGresult]]


class Link:
    def __init__(self, connection: psycopg.BaseConnection[Any], wait: _Waiting) -> None:
        self.connection = connection
        self._wait = wait
        self.statements_prepared = 0
        # Each is called once what is held now has been answered, or dropped.
        self.after_trip: list[Callable[[], None]] = []
        self._values = Transformer(connection)
        self._names: dict[_Form, bytes] = {}
        self._rows: dict[bytes, Callable[[Any], Row]] = {}
        self._held: _Held = []

    @property
    def is_idle(self) -> bool:
        """Open, and in no transaction."""
        return self.connection.pgconn.transaction_status == TransactionStatus.IDLE

    @property
    def statements_held(self) -> int:
        return len(self._held)

    def hold(self, sql: bytes, arguments: Sequence[Any] = ()) -> None:
        dumped = self._values.dump_sequence(arguments, [PyFormat.TEXT] * len(arguments))
        self._held.append(((sql, self._values.types), dumped))

    def flush(self) -> None:
        if self._held:
            self._send()

    def count(self, sql: bytes, arguments: Sequence[Any] = ()) -> int:
        self.hold(sql, arguments)
        return self._send().command_tuples or 0

    def fetch(self, sql: bytes, arguments: Sequence[Any] = ()) -> list[Row]:
        self.hold(sql, arguments)
        result = self._send()
        if sql not in self._rows:
            self._rows[sql] = _row_maker(*map(result.fname, range(result.nfields)))
        self._values.set_pgresult(result)
        try:
            return self._values.load_rows(0, result.ntuples, self._rows[sql])
        finally:
            self._values.set_pgresult(None)

    def begin(self) -> None:
        self.hold(b"BEGIN ISOLATION LEVEL READ COMMITTED")

    def commit(self) -> None:
        self.count(b"COMMIT")

    def roll_back(self) -> None:
        self._held.clear()
        self._end_trip()
        if not self.is_idle:
            self.count(b"ROLLBACK")

    def close(self) -> None:
        self.connection.pgconn.finish()

    def _send(self) -> PGresult:
        """The last statement's result, or the first error."""
        held, self._held = self._held, []
        named: dict[_Form, bytes] = {}
        try:
            results = self._wait(self._exchange(held, named))
        except BaseException:
            self.close()  # Answers may still be on their way.
            raise
        finally:
            self._end_trip()
        for result in results:
            if result.status == ExecStatus.FATAL_ERROR:
                raise error_from_result(result)
        self._names |= named
        return results[-1]

    def _end_trip(self) -> None:
        while self.after_trip:
            self.after_trip.pop()()

    def _exchange(self, held: _Held, named: dict[_Form, bytes]) -> PQGen[list[PGresult]]:
        server = self.connection.pgconn
        server.enter_pipeline_mode()
        for form, arguments in held:
            if not (name := self._names.get(form) or named.get(form)):
                self.statements_prepared += 1
                name = named[form] = b"handoff_%d" % self.statements_prepared
                server.send_prepare(name, *form)
            server.send_query_prepared(name, arguments)
        server.pipeline_sync()
        yield from generators.send(server)
        results = []
        for _ in range(len(named) + len(held) + 1):
            results += yield from generators.fetch_many(server)
        server.exit_pipeline_mode()
        return results[:-1]


@cache
def _row_maker(*columns: bytes | None) -> Callable[[Any], Row]:
    row: Any = namedtuple("row", [(each or b"").decode() for each in columns], rename=True)  # type: ignore[misc]
    return partial(tuple.__new__, row)
