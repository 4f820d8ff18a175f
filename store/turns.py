"""The order in which a queue's rows go out, so that one project's backlog holds up no other's work."""

from typing import Any

from sqlalchemy import ColumnElement, Select, Subquery, func, select

# Turns are taken among this many rows at the head of a queue, which bounds the cost of the query.
_LOOKED_AT = 10_000


def in_turns(head_first: Select[Any, Any, Any]) -> Subquery:
    """From rows of (key, project, since), each `key` with its `turn`. Every project's oldest comes first."""
    key, project, since = head_first.limit(_LOOKED_AT).subquery().c
    place: ColumnElement[int] = func.row_number().over(partition_by=project, order_by=since)
    # Turns are counted anew for each batch. Without chance, the same projects would always lead.
    return select(key.label("key"), (place + func.random()).label("turn")).subquery()
