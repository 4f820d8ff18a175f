"""Pages by key, so that the thousandth costs what the first does."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from sqlalchemy import ColumnElement, Select

from domain.wire import Page
from store.transaction import Row, Tx

T = TypeVar("T")


@dataclass(frozen=True)
class Window:
    after: int = 0
    limit: int = 50


def page(
    tx: Tx, query: Select[*tuple[Any, ...]], key: ColumnElement[int], window: Window, item: Callable[[Row], T]
) -> Page[T]:
    rows = tx.all(query.where(key > window.after).order_by(key).limit(window.limit + 1))
    shown = rows[: window.limit]
    cursor = str(shown[-1]._mapping[key]) if len(rows) > len(shown) else None
    return Page(items=[item(row) for row in shown], next_cursor=cursor)
