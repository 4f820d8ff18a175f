"""Handoffs and direct starts, with what their cards show beside the record."""

from collections.abc import Collection
from typing import Any, NamedTuple
from uuid import UUID

import sqlalchemy as sa

from domain.filters import HandoffFilter
from domain.handoffs import Outcome, Status
from domain.offers import NO_AGENT_YET
from domain.records import Activation, HandoffRecord
from domain.wire import Page
from store import activations, handoffs, projects, schema, search
from store.paging import Window, page
from store.transaction import Row, Tx

# JSON that is longer than this is left out of lists.
INLINE_CHARACTERS = 6000

_h, _a, _s, _p = schema.handoffs.c, schema.activations.c, schema.sessions.c, schema.projects.c
_other = schema.activations.alias().c

IS_DIRECT = sa.and_(_a.handoff_id.is_(None), _a.agent.is_not(None))
# A direct start is known by its first activation's id, whatever retries follow. Its workflow's ends with it.
START_ID = sa.cast(sa.func.right(_a.workflow_id, 36), sa.Uuid)
IN_TROUBLE = sa.or_(activations.NEEDS_A_PERSON, activations.IS_STUCK)


class Shown(NamedTuple):
    # A direct start is given as a handoff that its starter made and accepted.
    handoff: HandoffRecord
    direct: bool
    project_name: str
    session_name: str | None
    erased: bool
    # It has failed, is stuck or has left nobody at work, and nobody has seen to that.
    in_trouble: bool
    stuck: bool
    has_output: bool
    # As JSON. None where it is too large for a list, or was not asked for.
    context: str | None
    offered_context: str | None
    output: str | None


def as_json(column: sa.ColumnElement[Any], *, whole: bool = False) -> sa.ColumnElement[Any]:
    """As text: Postgres's JSON operators refuse the NULs that an agent may have written."""
    text = sa.func.coalesce(sa.cast(column, sa.Text), "null")
    # The stored size is known without reading the value.
    is_large = sa.or_(
        sa.func.pg_column_size(column) > 4 * INLINE_CHARACTERS, sa.func.length(text) > INLINE_CHARACTERS
    )
    return text if whole else sa.case((is_large, None), else_=text)


def _queries(*, whole: bool) -> tuple[sa.Select[*tuple[Any, ...]], ...]:
    def with_extras(rows: sa.Select[*tuple[Any, ...]], trouble: Any, *contexts: Any) -> Any:
        place = _p.name, _s.name, _s.erased_at.is_not(None)
        standing = trouble.is_(True), activations.IS_STUCK.is_(True), _a.output.is_not(None)
        output = as_json(_a.output, whole=True) if whole else sa.null()
        extras = (each.label(None) for each in (*place, *standing, *contexts, output))
        return rows.add_columns(*extras).join(schema.projects, _p.id == _s.project_id)

    offered = sa.case((_h.revision > 1, as_json(_h.offered_context, whole=whole)))
    its_own = sa.select(as_json(_other.context, whole=whole)).where(_other.id == START_ID).scalar_subquery()
    ids = sa.any_(sa.bindparam("ids", type_=sa.ARRAY(sa.Uuid)))
    trouble = sa.or_(IN_TROUBLE, handoffs.LEFT_NOBODY_AT_WORK)
    return (
        with_extras(handoffs.ROWS, trouble, as_json(_h.context, whole=whole), offered).where(_h.id == ids),
        with_extras(activations.ROWS, IN_TROUBLE, its_own, sa.null()).where(
            IS_DIRECT, _a.workflow_id.in_(sa.select(_other.workflow_id).where(_other.id == ids))
        ),
    )


_QUERIES = {whole: _queries(whole=whole) for whole in (False, True)}
_EXTRAS = len(Shown._fields) - 2
_visible = projects.ids_visible_to(sa.bindparam("user"))
_span = sa.bindparam("first", type_=sa.Uuid), sa.bindparam("last", type_=sa.Uuid)
_BETWEEN = sa.union_all(
    sa.select(_h.id).where(_h.project_id.in_(_visible), _h.id.between(*_span)),
    sa.select(_a.id).where(IS_DIRECT, _a.project_id.in_(_visible), _a.id.between(*_span)),
).limit(sa.bindparam("limit"))


def read(tx: Tx, ids: Collection[UUID], *, whole: bool = False) -> list[Shown]:
    """In the order of `ids`. The caller decides who may see them."""
    of_handoffs, of_starts = _QUERIES[whole]
    rows = tx.each(of_handoffs, ids=list(ids)) if ids else ()
    found = [Shown(handoffs.from_row(tx, row), False, *row[-_EXTRAS:]) for row in rows]
    if len(found) < len(ids):
        found += [_direct(tx, row) for row in tx.each(of_starts, ids=list(ids))]
    place = {id: index for index, id in enumerate(ids)}
    return sorted(found, key=lambda each: place.get(each.handoff.id, len(place)))


def _direct(tx: Tx, row: Row) -> Shown:
    return Shown(_as_handoff(activations.from_row(tx, row)), True, *row[-_EXTRAS:])


def _as_handoff(start: Activation) -> HandoffRecord:
    same = {
        name: getattr(start, name) for name in ("facts", "workflow_id", "task", "created_at", "updated_at")
    }
    return HandoffRecord(
        **same,
        id=UUID(start.workflow_id[-36:]),
        from_agent=NO_AGENT_YET,
        to_agent=start.agent or "",
        manual=True,
        outcome=Outcome.CREATED,
        status=Status.ACCEPTED,
        decided_by=start.started_by,
        decided_at=start.created_at,
        activation=start,
    )


def beginning_with(tx: Tx, user_id: str, digits: str, limit: int) -> list[UUID]:
    """Of the handoffs, and of any activation of the direct starts, that the user may see."""
    first, last = search.span_of(digits)
    return [row.id for row in tx.all(_BETWEEN, user=user_id, first=first, last=last, limit=limit)]


def matching(tx: Tx, user_id: str, wanted: HandoffFilter, window: Window) -> Page[UUID]:
    query = handoffs.ROWS.with_only_columns(*_h["id", "position", "created_at"])
    found = query.where(*search.matching(tx, user_id, wanted))
    return page(tx, found, search.order_of(wanted), window, lambda row: row.id)
