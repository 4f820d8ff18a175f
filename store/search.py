"""Finding handoffs among all that a person may see."""

import re
from collections.abc import Iterator
from uuid import UUID

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import TSQUERY, TSVECTOR

from domain.filters import HandoffFilter
from domain.handoffs import Stage
from domain.pipeline import folded
from domain.records import HandoffRecord
from domain.wire import Page
from store import handoffs, projects, schema
from store.paging import Order, Window, page
from store.transaction import Tx, is_among, is_any_of

_h = schema.handoffs.c
_TRIGRAMS = sa.literal_column(schema.TRIGRAMS.format("handoffs.search_text"), TSVECTOR)
_DECIDER = sa.literal_column(schema.DECIDER.format("handoffs.decided_by"), sa.Text)
# Ids are random, so the first few are a fair sample.
_sample = sa.select(_h.search_text).order_by(_h.id).limit(250).subquery()
_IS_COMMON = sa.select(sa.func.count() >= 4).where(
    sa.func.strpos(_sample.c.search_text, sa.bindparam("text")) > 0
)
# Fewer digits than this are more likely a number in a name than the start of an id.
_ID = re.compile(r"(?:handoff-)?((?:-?[0-9a-f]){6,32})-?")


def find(tx: Tx, user_id: str, wanted: HandoffFilter, window: Window) -> Page[HandoffRecord]:
    query = handoffs.ROWS.where(*matching(tx, user_id, wanted))
    return page(tx, query, order_of(wanted), window, lambda row: handoffs.from_row(tx, row))


def order_of(wanted: HandoffFilter) -> Order:
    return Order(
        _h.position, _h.created_at if wanted.since or wanted.until else None, wanted.order == "newest"
    )


def matching(tx: Tx, user_id: str, wanted: HandoffFilter) -> Iterator[sa.ColumnElement[bool]]:
    """Conditions on `handoffs.ROWS`."""
    yield _h.project_id.in_(projects.ids_visible_to(user_id))
    for column, value in (
        (_h.project_id, wanted.project_id),
        (_h.session_id, wanted.session_id),
        (_h.to_agent, wanted.to_agent and tx.pipeline.resolve(wanted.to_agent)),
        (_h.from_agent, wanted.from_agent and tx.pipeline.resolve(wanted.from_agent)),
        (_DECIDER, wanted.decided_by),
    ):
        if value:
            yield column == value
    if state := wanted.state:
        yield is_any_of(schema.activations.c.stage if isinstance(state, Stage) else _h.status, [state])
    if wanted.since:
        yield _h.created_at >= wanted.since
    if wanted.until:
        yield _h.created_at < wanted.until
    if wanted.id_prefix:
        yield _begins_with(_h.id, wanted.id_prefix)
    if wanted.needs_attention is not None:
        yield handoffs.NEEDS_ATTENTION if wanted.needs_attention else handoffs.NEEDS_ATTENTION.is_not(True)
    if wanted.q:
        yield sa.or_(*_mentions(tx, folded(wanted.q)))


def _mentions(tx: Tx, text: str) -> Iterator[sa.ColumnElement[bool]]:
    has_it = sa.func.strpos(_h.search_text, text) > 0
    # What is common is found sooner by reading in order, and Postgres cannot tell that it is.
    if tx.scalar(_IS_COMMON, text=text):
        yield has_it
    else:
        yield has_it & _TRIGRAMS.op("@@", is_comparison=True)(sa.cast(_trigrams_of(text), TSQUERY))
    if named := [each for each in tx.pipeline.agents if text in folded(tx.pipeline.name_of(each))]:
        yield from (is_among(_h.to_agent, named), is_among(_h.from_agent, named))
    if id := _ID.fullmatch(text):
        yield from (_begins_with(column, id[1]) for column in (_h.id, _h.session_id, _h.project_id))


def _trigrams_of(text: str) -> str:
    """As a tsquery. A shorter text is the start of one."""
    pieces = sorted({text[at : at + 3] for at in range(len(text) - 2)}) or [text]
    quoted = ("'" + re.sub(r"(['\\])", r"\1\1", each) + "'" for each in pieces)
    return "&".join(quoted) + ":*" * (len(text) < 3)


def _begins_with(column: sa.ColumnElement[UUID], prefix: str) -> sa.ColumnElement[bool]:
    return column.between(*span_of(prefix))


def span_of(prefix: str) -> tuple[UUID, UUID]:
    """The first and the last id that begin with it."""
    digits = prefix.replace("-", "")
    return UUID(digits.ljust(32, "0")), UUID(digits.ljust(32, "f"))
