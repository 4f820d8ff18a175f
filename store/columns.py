"""The parts that several tables are made of."""

from collections.abc import Iterable
from typing import Any

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    CheckConstraint,
    Column,
    DateTime,
    ForeignKey,
    ForeignKeyConstraint,
    Identity,
    Index,
    Integer,
    MetaData,
    Table,
    Text,
    Uuid,
    text,
)

from domain.pipeline import Scope
from domain.roles import Role

metadata = MetaData(
    naming_convention={
        "pk": "%(table_name)s_pkey",
        "fk": "%(table_name)s_%(column_0_N_name)s_fkey",
        "uq": "%(table_name)s_%(column_0_N_name)s_key",
        "ck": "%(table_name)s_%(constraint_name)s",
    }
)

# `json`, not `jsonb`: what an agent wrote comes back with its key order and its NULs.
Json = JSON(none_as_null=True)
Time = DateTime(timezone=True)


def required(name: str, *type_and_keys: Any, default: str | None = None) -> Column[Any]:
    return Column(name, *type_and_keys, nullable=False, server_default=text(default) if default else None)


def own_id() -> Column[Any]:
    return Column("id", Uuid, primary_key=True)


def position() -> Column[Any]:
    """Orders rows by age, and is a page's cursor."""
    return required("position", BigInteger, Identity())


def now(name: str = "created_at") -> Column[Any]:
    return required(name, Time, default="clock_timestamp()")


def search_text() -> Column[Any]:
    """What `q` looks in, folded by us: Postgres's `lower` depends on the database's locale."""
    return required("search_text", Text, default="''")


def its_project(*, primary_key: bool = False) -> Column[Any]:
    return Column("project_id", Uuid, ForeignKey("projects.id"), primary_key=primary_key, nullable=False)


def one_of(column: str, values: Iterable[str]) -> CheckConstraint:
    return CheckConstraint(f"{column} IN ({', '.join(repr(str(each)) for each in values)})", name=column)


def session_is_the_projects() -> ForeignKeyConstraint:
    return ForeignKeyConstraint(["project_id", "session_id"], ["sessions.project_id", "sessions.id"])


def unique_where(name: str, *key: Any, where: str) -> Index:
    return Index(name, *key, unique=True, postgresql_where=text(where))


def shared_by_offers_and_activations() -> tuple[Any, ...]:
    flags = (required(name, Boolean, default="false") for name in ("awaited", "dismissed"))
    return (
        required("scope", Text, default="'project'"),
        one_of("scope", Scope),
        Column("task", Text),
        *flags,
    )


def index_where(name: str, *key: Any, where: str) -> Index:
    return Index(name, *key, postgresql_where=text(where))


def queue(name: str, *more: Column[Any]) -> Table:
    return Table(
        name,
        metadata,
        own_id(),
        required("type", Text),
        required("data", Json),
        required("attempts", Integer, default="0"),
        Column("last_error", Text),
        now("due_at"),
        now(),
        *more,
        Index(f"{name}_by_due", "due_at"),
    )


def members(name: str, owner: Column[Any]) -> Table:
    return Table(
        name,
        metadata,
        owner,
        Column("user_id", Text, primary_key=True),
        position(),
        required("role", Text),
        one_of("role", Role),
        Index(f"{name}_by_user", "user_id"),
    )
