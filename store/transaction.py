"""One transaction, and what it leaves to be done once it has committed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar
from uuid import UUID

from sqlalchemy import BigInteger, Connection, Executable, bindparam, func, select
from sqlalchemy import Row as _Row

from domain.pipeline import Pipeline
from domain.progress import Progress

Row = _Row[*tuple[Any, ...]]

_LOCK = select(func.pg_advisory_xact_lock(bindparam("key", type_=BigInteger)))


@dataclass(frozen=True)
class Change:
    """Something that a workflow must be told. Its outbox row stays until `token` is confirmed."""

    workflow_id: str
    token: UUID
    # Set where the workflow most likely does not exist yet.
    start: Progress | None = None


@dataclass(frozen=True)
class Fact:
    """Something that happened, for logs and metrics: an event's type, or one of these two."""

    JUDGED: ClassVar[str] = "auto_accept.judged"
    TIME_TO_ACTIVE: ClassVar[str] = "handoff.time_to_active"

    name: str
    fields: Mapping[str, Any]


@dataclass
class Tx:
    connection: Connection
    pipeline: Pipeline
    notifies: bool = False
    # The workflow whose step this is. It learns of its own changes from the step's result.
    own_workflow: str | None = None
    changes: dict[str, Change] = field(default_factory=dict)
    facts: list[Fact] = field(default_factory=list)
    _locked: set[UUID] = field(default_factory=set)

    def lock(self, owner_id: UUID) -> None:
        """Every write takes its project's (or workspace's) lock first and no other, so none can deadlock."""
        if owner_id not in self._locked:
            self.execute(_LOCK, key=int.from_bytes(owner_id.bytes[8:], signed=True))
            self._locked.add(owner_id)

    def execute(self, statement: Executable, /, **values: Any) -> int:
        return self.connection.execute(statement, values).rowcount

    def one(self, statement: Executable, /, **values: Any) -> Row:
        return self.connection.execute(statement, values).one()

    def first(self, statement: Executable, /, **values: Any) -> Row | None:
        return self.connection.execute(statement, values).first()

    def all(self, statement: Executable, /, **values: Any) -> Sequence[Row]:
        return self.connection.execute(statement, values).all()

    def scalar(self, statement: Executable, /, **values: Any) -> Any:
        return self.connection.execute(statement, values).scalar()
