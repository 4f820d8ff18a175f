"""Changes that a workflow has not yet been told of. A row commits with its change, so none is lost."""

from collections.abc import Collection
from datetime import timedelta
from typing import Any
from uuid import uuid4

from sqlalchemy import ARRAY, Boolean, Text, Uuid, any_, bindparam, delete, func, select, text, update
from sqlalchemy.dialects.postgresql import insert

from domain.records import Work
from store.schema import activations, handoffs, outbox
from store.transaction import Change, Tx
from store.turns import in_turns

_new = insert(outbox)
_PUT = _new.on_conflict_do_update(
    index_elements=["workflow_id"],
    set_={"token": _new.excluded.token, "urgent": outbox.c.urgent | _new.excluded.urgent},
)
_PUT_MISSING = _new.from_select(
    ["workflow_id", "urgent", "token", "queued_at"],
    select(
        func.unnest(bindparam("workflows", type_=ARRAY(Text))),
        func.unnest(bindparam("urgency", type_=ARRAY(Boolean))),
        func.gen_random_uuid(),
        func.now(),  # One time for all, so that they fall due together.
    ),
).on_conflict_do_nothing()
# Skipping what is locked keeps these out of every deadlock. A skipped row is delivered twice, harmlessly.
_unchanged = outbox.c.workflow_id.in_(
    select(outbox.c.workflow_id)
    .where(
        outbox.c.workflow_id == any_(bindparam("workflows", type_=ARRAY(Text))),
        outbox.c.token == any_(bindparam("tokens", type_=ARRAY(Uuid))),
    )
    .with_for_update(skip_locked=True)
)
_CONFIRM = delete(outbox).where(_unchanged)
_POSTPONE = update(outbox).where(_unchanged).values(queued_at=func.now())
_PROJECT = func.coalesce(
    select(handoffs.c.project_id).where(handoffs.c.workflow_id == outbox.c.workflow_id).scalar_subquery(),
    select(activations.c.project_id)
    .where(activations.c.workflow_id == outbox.c.workflow_id, ~activations.c.replaced)
    .scalar_subquery(),
)


def put(tx: Tx, workflow_id: str, start: Work | None, *, urgent: bool, at_once: bool) -> None:
    """`at_once=False` leaves it to a later transaction, or else to the reconciler."""
    change = Change(workflow_id, uuid4(), start)
    tx.execute(_PUT, workflow_id=workflow_id, token=change.token, urgent=urgent)
    if at_once:
        tx.changes[workflow_id] = change


def put_missing(tx: Tx, urgency: dict[str, bool]) -> None:
    # This spans projects, so it takes the table: row by row, it could deadlock with any of them.
    tx.execute(text("LOCK TABLE outbox IN SHARE ROW EXCLUSIVE MODE"))
    tx.execute(_PUT_MISSING, workflows=list(urgency), urgency=list(urgency.values()))


def has(tx: Tx, workflow_id: str) -> bool:
    return tx.first(select(outbox.c.token).where(outbox.c.workflow_id == workflow_id)) is not None


def left_over(tx: Tx, older_than: timedelta, limit: int) -> list[Change]:
    """Accepted work first. Within it, and within the rest, projects take turns."""
    late = select(outbox.c.workflow_id, _PROJECT, outbox.c.queued_at).order_by(outbox.c.queued_at)
    found: list[Change] = []
    for urgent in (False, True):  # In this order, or what falls due in between would pass accepted work.
        turns = in_turns(late.where(outbox.c.urgent == urgent, outbox.c.queued_at < func.now() - older_than))
        query = select(outbox.c.workflow_id, outbox.c.token).join(turns, turns.c.key == outbox.c.workflow_id)
        found[:0] = (Change(*row) for row in tx.all(query.order_by(turns.c.turn).limit(limit)))
    return found[:limit]


def confirm(tx: Tx, changes: Collection[Change]) -> None:
    tx.execute(_CONFIRM, **_keys(changes))


def postpone(tx: Tx, changes: Collection[Change]) -> None:
    tx.execute(_POSTPONE, **_keys(changes))


def _keys(changes: Collection[Change]) -> dict[str, Any]:
    return {"workflows": [each.workflow_id for each in changes], "tokens": [each.token for each in changes]}
