"""Pages by key, so that the thousandth costs what the first does."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

from sqlalchemy import ColumnElement, Select, Text, cast, func, select, true, tuple_

from domain.wire import MAX_BIGINT, Page
from store.transaction import Row, Tx

_EPOCH, _TICK = datetime.fromtimestamp(0, UTC), timedelta(microseconds=1)
_KEYS = 10**15


@dataclass(frozen=True)
class Window:
    after: int = 0
    limit: int = 50
    # A page ends with the row that brings it to this many bytes, which can take 50 times as many parsed.
    budget: int = 1024**2


@dataclass(frozen=True)
class Order:
    """A cursor holds its row's whole key, so it keeps working when that row is gone."""

    key: ColumnElement[int]
    # Goes before the key. Only then does an index find a period's first row.
    time: ColumnElement[datetime] | None = None
    newest_first: bool = False

    @property
    def columns(self) -> list[ColumnElement[Any]]:
        columns: list[ColumnElement[Any]] = [self.key] if self.time is None else [self.time, self.key]
        return [each.desc() if self.newest_first else each for each in columns]

    def past(self, cursor: int) -> ColumnElement[bool]:
        if not cursor:
            return true()
        place: ColumnElement[Any] = self.key
        reached: object = min(cursor, MAX_BIGINT)
        if self.time is not None:
            place, reached = tuple_(self.time, self.key), (_EPOCH + cursor // _KEYS * _TICK, cursor % _KEYS)
        return place < reached if self.newest_first else place > reached

    def cursor_at(self, row: Row) -> str:
        ticks = 0 if self.time is None else (getattr(row, self.time.name) - _EPOCH) // _TICK
        return str(ticks * _KEYS + getattr(row, self.key.name))


def page[T](
    tx: Tx,
    query: Select[*tuple[Any, ...]],
    key: ColumnElement[int] | Order,
    window: Window,
    item: Callable[[Row], T],
    large: ColumnElement[Any] | None = None,
) -> Page[T]:
    order = key if isinstance(key, Order) else Order(key)
    query, limit = query.where(order.past(window.after)).order_by(*order.columns), window.limit
    if large is not None:
        limit = _fitting(tx, query, order, window, large) or limit
    rows = tx.all(query.limit(limit + 1))
    shown = rows[:limit]
    cursor = order.cursor_at(shown[-1]) if len(rows) > len(shown) else None
    return Page(items=[item(row) for row in shown], next_cursor=cursor)


def _fitting(
    tx: Tx,
    query: Select[*tuple[Any, ...]],
    order: Order,
    window: Window,
    large: ColumnElement[Any],
) -> int | None:
    """None if all do. Postgres measures no row past the one that fills the page."""
    size = func.octet_length(cast(large, Text))
    count, total = (
        each.over(order_by=order.columns, rows=(None, 0)) for each in (func.count(), func.sum(size))
    )
    running = (
        query.with_only_columns(count.label("rows"), total.label("total")).limit(window.limit).subquery()
    )
    full: int | None = tx.scalar(select(running.c.rows).where(running.c.total >= window.budget).limit(1))
    return full
