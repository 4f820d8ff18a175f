"""Pages by key, so that the thousandth costs what the first does."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from sqlalchemy import ColumnElement, Select, Text, cast, func, select

from domain.wire import Page
from store.transaction import Row, Tx

T = TypeVar("T")


@dataclass(frozen=True)
class Window:
    after: int = 0
    limit: int = 50
    # A page ends with the row that brings it to this many bytes, which can take 50 times as many parsed.
    budget: int = 1024**2


def page(
    tx: Tx,
    query: Select[*tuple[Any, ...]],
    key: ColumnElement[int],
    window: Window,
    item: Callable[[Row], T],
    large: ColumnElement[Any] | None = None,
) -> Page[T]:
    query, limit = query.where(key > window.after).order_by(key), window.limit
    if large is not None:
        limit = _fitting(tx, query, key, window, large) or limit
    rows = tx.all(query.limit(limit + 1))
    shown = rows[:limit]
    cursor = str(shown[-1]._mapping[key]) if len(rows) > len(shown) else None
    return Page(items=[item(row) for row in shown], next_cursor=cursor)


def _fitting(
    tx: Tx,
    query: Select[*tuple[Any, ...]],
    key: ColumnElement[int],
    window: Window,
    large: ColumnElement[Any],
) -> int | None:
    """None if all do. Postgres measures no row past the one that fills the page."""
    size = func.octet_length(cast(large, Text))
    count, total = (each.over(order_by=key, rows=(None, 0)) for each in (func.count(), func.sum(size)))
    running = (
        query.with_only_columns(count.label("rows"), total.label("total")).limit(window.limit).subquery()
    )
    full: int | None = tx.scalar(select(running.c.rows).where(running.c.total >= window.budget).limit(1))
    return full
