"""One transaction, and what it leaves to be done once it has committed."""

import asyncio
from collections.abc import Awaitable, Container, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple
from uuid import UUID

from pydantic import BaseModel
from sqlalchemy import (
    ARRAY,
    BigInteger,
    ClauseElement,
    ColumnCollection,
    ColumnElement,
    Table,
    Text,
    any_,
    bindparam,
    cast,
    func,
    literal,
    literal_column,
    select,
    true,
)
from sqlalchemy.dialects.postgresql import Insert, insert
from sqlalchemy.util import await_

from domain.pipeline import Pipeline
from domain.records import Observation, Work
from store.link import Link
from store.link import Row as Row
from store.locks import LockBusy, Waiter
from store.schema import projects
from store.statements import render

Statement = ClauseElement

# So many rows or writes keep the event loop for a few milliseconds.
_AT_A_STRETCH = 25


class _Lock(NamedTuple):
    waiting: Statement
    trying: Statement


def _lock_statements(alone: Any, shared: Any) -> tuple[Statement, Statement, Statement]:
    """For a request, a project and a workspace's roles. Each first sets how long its transaction may wait."""
    limited = select(func.set_config("lock_timeout", bindparam("milliseconds", type_=Text), true()))
    keyed = limited.add_columns(alone(bindparam("key", type_=BigInteger)))
    roles = shared(1, func.hashtext(cast(projects.c.workspace_id, Text)))
    return (
        keyed,
        keyed.add_columns(roles).where(projects.c.id == bindparam("project")),
        limited.add_columns(alone(1, func.hashtext(bindparam("workspace", type_=Text)))),
    )


_REQUEST, _PROJECT, _ROLES = map(
    _Lock,
    _lock_statements(func.pg_advisory_xact_lock, func.pg_advisory_xact_lock_shared),
    _lock_statements(func.pg_try_advisory_xact_lock, func.pg_try_advisory_xact_lock_shared),
    strict=True,
)


class Change(NamedTuple):
    """Something that a workflow must be told. Its outbox row stays until `token` is confirmed."""

    workflow_id: str
    token: UUID
    # Set where the workflow most likely does not exist yet.
    start: Work | None = None
    # Set where it most likely waits for this accept.
    accepted: Work | None = None
    # Whether it was told ahead of the commit.
    told: Awaitable[bool] | None = None


@dataclass
class Tx:
    link: Link
    pipeline: Pipeline
    # Whether there is a webhook.
    notifies: bool = False
    # With none, it waits for a lock as long as that takes.
    waiter: Waiter | None = None
    # Where others reach the API.
    public_url: str = ""
    # Its caller goes on to wait for whatever this starts.
    awaited: bool = False
    changes: dict[str, Change] = field(default_factory=dict)
    observations: list[Observation] = field(default_factory=list)
    _locked: set[UUID] = field(default_factory=set)

    def lock(self, project_id: UUID) -> None:
        """Every write takes its project's lock and no other's, so none can deadlock.

        It also shares the lock on its workspace's roles, so no write outlasts the role that it rests on.
        """
        if project_id not in self._locked:
            self._take(_PROJECT, project_id, key=_lock_key(project_id), project=project_id)
            self._locked.add(project_id)

    def lock_roles(self, workspace_id: UUID) -> None:
        self._take(_ROLES, workspace_id, workspace=str(workspace_id))

    def lock_request(self, request: UUID) -> None:
        """Taken before any project's lock and never after one."""
        self._take(_REQUEST, request, key=_lock_key(request))

    def _take(self, lock: _Lock, name: UUID, **values: Any) -> None:
        if self.waiter is None:
            self.execute(lock.waiting, milliseconds="0", **values)
            return
        milliseconds = str(max(int(self.waiter.seconds_left * 1000), 1))
        if self.waiter.take_place(name):
            self.link.after_trip.append(self.waiter.leave_place)
            self.execute(lock.waiting, milliseconds=milliseconds, **values)
        elif False in (self.first(lock.trying, milliseconds=milliseconds, **values) or ()):
            raise LockBusy(name)

    def execute(self, statement: Statement, /, **values: Any) -> None:
        """It is sent with the next that needs an answer, which then raises its error."""
        self.link.hold(*render(statement, values))
        if self.link.statements_held >= _AT_A_STRETCH:
            self.link.flush()

    def count(self, statement: Statement, /, **values: Any) -> int:
        """How many rows it changed."""
        return self.link.count(*render(statement, values))

    def all(self, statement: Statement, /, **values: Any) -> list[Row]:
        return self.link.fetch(*render(statement, values))

    def each(self, statement: Statement, /, **values: Any) -> Iterator[Row]:
        """For rows with no limit, each of which takes some work."""
        return self.sparingly(self.all(statement, **values))

    def sparingly[T](self, many: Iterable[T]) -> Iterator[T]:
        """Other requests get the event loop in between."""
        for number, item in enumerate(many, 1):
            yield item
            if self.waiter and number % _AT_A_STRETCH == 0:
                await_(asyncio.sleep(0))

    def one(self, statement: Statement, /, **values: Any) -> Row:
        [row] = self.all(statement, **values)
        return row

    def first(self, statement: Statement, /, **values: Any) -> Row | None:
        return next(iter(self.all(statement, **values)), None)

    def scalar(self, statement: Statement, /, **values: Any) -> Any:
        row = self.first(statement, **values)
        return row and row[0]


def _lock_key(id: UUID) -> int:
    return int.from_bytes(id.bytes[8:], signed=True)


def is_any_of(column: ColumnElement[str], constants: Iterable[str]) -> ColumnElement[bool]:
    """As literals, so that a prepared statement can use a partial index."""
    return column.op("IN", is_comparison=True)(
        literal_column(f"({', '.join(repr(str(each)) for each in constants)})")
    )


def is_among(column: ColumnElement[Any], values: Iterable[Any]) -> ColumnElement[bool]:
    """In place of `in_`, whose SQL would differ for each number of values."""
    return column == any_(literal(list(values), ARRAY(column.type)))


def upsert(table: Table, changing: Iterable[str]) -> Insert:
    new = insert(table)
    return new.on_conflict_do_update(table.primary_key, set_={name: new.excluded[name] for name in changing})


def as_columns(record: object, names: Container[str] | ColumnCollection[str, Any]) -> dict[str, Any]:
    return {name: _plain(value) for name, value in vars(record).items() if name in names}


def _plain(value: Any) -> Any:
    if isinstance(value, tuple):
        return list(map(_plain, value))
    return value.model_dump() if isinstance(value, BaseModel) else value
