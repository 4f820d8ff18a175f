"""From a statement that SQLAlchemy has built to its SQL and arguments. Each is compiled once."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import psycopg
from sqlalchemy import ClauseElement
from sqlalchemy.dialects.postgresql.psycopg import dialect
from sqlalchemy.sql.compiler import SQLCompiler

_DIALECT = dialect(dbapi=psycopg, paramstyle="numeric_dollar")  # type: ignore[no-untyped-call]

Names = tuple[str, ...]


class _Parameter(NamedTuple):
    name: str
    # What the statement itself gives for it.
    own: Any
    convert: Callable[[Any], Any] | None


@dataclass(frozen=True)
class _Shape:
    """Equal for statements that differ only in their own values."""

    key: Any
    given: Names
    statement: ClauseElement = field(compare=False)


# Most statements are constants, and finding one by its identity is quicker than by its shape.
_seen: WeakKeyDictionary[ClauseElement, dict[Names, tuple[bytes, list[_Parameter]]]] = WeakKeyDictionary()


def render(statement: ClauseElement, values: dict[str, Any]) -> tuple[bytes, list[Any]]:
    sql, parameters = _bound(statement, tuple(values))
    return sql, [
        convert(values.get(name, own)) if convert else values.get(name, own)
        for name, own, convert in parameters
    ]


def _bound(statement: ClauseElement, given: Names) -> tuple[bytes, list[_Parameter]]:
    with suppress(KeyError):
        return _seen[statement][given]
    key = statement._generate_cache_key()
    compiled = _compiled(_Shape(key.key if key else statement, given, statement))
    assert not compiled.post_compile_params, "Use `is_among` for a list of values, not `in_`."
    own = compiled.construct_params(dict.fromkeys(given), key and key.bindparams, escape_names=False)
    parameters = [
        _Parameter(name, own[name], compiled.binds[name].type.dialect_impl(_DIALECT).bind_processor(_DIALECT))
        for name in compiled.positiontup or ()
    ]
    bound = _seen.setdefault(statement, {})[given] = compiled.string.encode(), parameters
    return bound


@lru_cache(500)
def _compiled(shape: _Shape) -> SQLCompiler:
    key = shape.statement._generate_cache_key()
    return _DIALECT.statement_compiler(_DIALECT, shape.statement, key, column_keys=shape.given)
