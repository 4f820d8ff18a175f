"""Everything that needs a person. That is open work, so it is few enough to be listed whole."""

import json
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple
from uuid import UUID

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import JSONB

from domain.filters import HandoffFilter
from domain.pipeline import folded
from store import activations, handoffs, projects, schema, search, sessions
from store.console.cards import IN_TROUBLE, IS_DIRECT, START_ID, as_json
from store.transaction import Row, Tx

# `failed` takes in an offer that left nobody at work.
Need = Literal["offered", "failed", "stuck"]

_h, _a, _s = schema.handoffs.c, schema.activations.c, schema.sessions.c
_TROUBLE = sa.case((activations.IS_UNDER_WAY, "stuck"), else_="failed")


class Item(NamedTuple):
    # Trouble first, then the oldest. It is also a page's cursor.
    key: str
    need: Need
    session_id: str

    @property
    def id(self) -> UUID:
        return UUID(self.key[-36:])


def _columns(
    waits: sa.ColumnElement[bool], rows: sa.Table, id: sa.ColumnElement[UUID]
) -> list[sa.ColumnElement[str]]:
    """All as text, which is several times quicker to read for thousands of rows."""
    moment = sa.cast(sa.extract("epoch", rows.c.created_at) * 1_000_000, sa.BigInteger)
    key = sa.func.concat(sa.cast(waits, sa.Integer), "-", moment, "-", id)
    return [key, sa.case((waits, "offered"), else_=_TROUBLE), sa.cast(rows.c.session_id, sa.Text)]


_OF_HANDOFFS = handoffs.ROWS.with_only_columns(*_columns(handoffs.IS_OFFERED, schema.handoffs, _h.id))
_OF_STARTS = (
    sa.select(*_columns(sa.false(), schema.activations, START_ID), _a.agent, _a.task, _s.search_text)
    .join_from(schema.activations, schema.sessions, _s.id == _a.session_id)
    .where(IS_DIRECT, IN_TROUBLE)
)
# By way of `jsonb`, which spells out escaped letters but takes no NUL.
_CONTEXT = sa.cast(sa.cast(sa.func.replace(as_json(_h.context), r"\u0000", r"\u0001"), JSONB), sa.Text)


def find(
    tx: Tx,
    user_id: str,
    *,
    project_id: UUID | None = None,
    session_id: UUID | None = None,
    q: str | None = None,
) -> list[Item]:
    wanted = HandoffFilter(needs_attention=True, project_id=project_id, session_id=session_id, q=q)
    rows = tx.all(_OF_HANDOFFS.where(*search.matching(tx, user_id, wanted)))
    in_contexts = _by_context(tx, user_id, wanted) if wanted.q else ()
    return sorted({*(Item(*row) for row in (*rows, *in_contexts)), *_starts(tx, user_id, wanted)})


def _by_context(tx: Tx, user_id: str, wanted: HandoffFilter) -> Sequence[Row]:
    """Waiting offers often differ in nothing else. No index is needed for so few."""
    spelt = json.dumps(wanted.q, ensure_ascii=False)[1:-1]
    among = search.matching(tx, user_id, wanted.model_copy(update={"q": None}))
    has_it = _CONTEXT.icontains(spelt, autoescape=True)
    return tx.all(_OF_HANDOFFS.where(*among, _h.context.is_not(None), has_it))


def _starts(tx: Tx, user_id: str, wanted: HandoffFilter) -> Iterator[Item]:
    query = _OF_STARTS.where(_a.project_id.in_(projects.ids_visible_to(user_id)))
    for column, value in ((_a.project_id, wanted.project_id), (_a.session_id, wanted.session_id)):
        query = query.where(column == value) if value else query
    text = folded(wanted.q or "")
    for key, need, session_id, agent, task, place in tx.all(query):
        item = Item(key, need, session_id)
        words = place + sessions.search_text(agent, tx.pipeline.name_of(agent), task)
        if text in words or str(item.id).startswith(text):
            yield item
