"""The transactions by which a workflow keeps up with Postgres, and is found again when it is lost."""

from collections.abc import Collection
from typing import NamedTuple
from uuid import UUID

from sqlalchemy import ARRAY, Text, any_, false, func, literal, select, text, true, union_all

from domain.handoffs import OPERATOR, UNDER_WAY, Stage, Status
from domain.offers import Offer
from domain.progress import Progress, is_handoff_workflow
from store import decisions, handoffs, jobs, notifications, offers, schema
from store.offers import Receipt
from store.transaction import Row, Tx

_h, _j, _s = schema.handoffs.c, schema.jobs.c, schema.sessions.c
_overdue = func.coalesce(_h.expires_at < func.now(), False)
_OPEN = union_all(
    select(_h.workflow_id, _h.status.label("state"), _overdue.label("urgent")).where(handoffs.IS_OFFERED),
    select(_j.workflow_id, _j.stage, true()).where(text("stage IN ('provisioning', 'activating')")),
    select(_j.workflow_id, _j.stage, false())
    .join(schema.sessions, _s.id == _j.session_id)
    .where(text("stage = 'failed'"), _j.handoff_id.is_not(None), ~_j.stopped, _s.status == "active"),
).subquery()


class Standing(NamedTuple):
    workflow_id: str
    state: str
    # Accepted, or overdue.
    urgent: bool


def record_offer(tx: Tx, workflow_id: str, request_id: UUID, offer: Offer) -> Receipt:
    tx.own_workflow = workflow_id
    tx.lock(offer.project_id)
    if receipt := offers.find_receipt(tx, request_id):
        return receipt
    # A manual offer has no receipt, and its id is as much taken.
    if manual := tx.first(handoffs.BY_ID, handoff=request_id):
        return Receipt(id=request_id, answer=handoffs.progress(tx, manual).answer)
    return offers.by_agent(tx, request_id, offer)


def progress(tx: Tx, workflow_id: str) -> Progress:
    if is_handoff_workflow(workflow_id):
        return handoffs.progress(tx, handoffs.by_workflow(tx, workflow_id))
    return jobs.progress(tx, jobs.by_workflow(tx, workflow_id))


def lock_handoff(tx: Tx, workflow_id: str) -> Row:
    tx.lock(handoffs.by_workflow(tx, workflow_id).project_id)
    return handoffs.by_workflow(tx, workflow_id)


def refresh(tx: Tx, workflow_id: str) -> Progress:
    """Where things stand, once the deadline and the reminder have had their effect."""
    tx.own_workflow = workflow_id
    if not is_handoff_workflow(workflow_id):
        return progress(tx, workflow_id)
    row = handoffs.by_workflow(tx, workflow_id)
    if row.revive or handoffs.is_overdue(row) or _reminder_is_due(row):
        row = decisions.up_to_date(tx, lock_handoff(tx, workflow_id))
        if row.revive:
            jobs.change(tx, row.id, revive=False)
        if _reminder_is_due(row):
            handoffs.change(tx, row.id, remind_at=None)
            notifications.queue(tx, notifications.REMINDER, row.id)
        row = handoffs.by_id(tx, row.id)
    return handoffs.progress(tx, row)


def _reminder_is_due(row: Row) -> bool:
    return bool(row.status == Status.OFFERED and row.remind_at and row.remind_at <= row.now)


def record_stop(tx: Tx, workflow_id: str, how: str, generation: int | None = None) -> Progress:
    """An operator cancelled or terminated the workflow. A retry made since, past `generation`, stands."""
    tx.own_workflow = workflow_id
    tx.lock(progress(tx, workflow_id).project_id)
    note = f"An operator {how} the workflow."
    if progress(tx, workflow_id).stage:
        job = jobs.by_workflow(tx, workflow_id)
        retried = job.revive or generation not in (None, job.generation)
        if job.stage in UNDER_WAY and not retried:
            jobs.fail(tx, job, note, stopped=True)
        elif job.stage == Stage.FAILED and not (job.stopped or retried):
            jobs.change(tx, job.id, stopped=True)
    elif (row := handoffs.by_workflow(tx, workflow_id)).status == Status.OFFERED:
        decisions.withdraw_for(tx, row, OPERATOR, note)
    return progress(tx, workflow_id)


def open_workflows(
    tx: Tx, among: Collection[str] | None = None, *, only_urgent: bool = False
) -> list[Standing]:
    """The workflows that should be running."""
    query = select(_OPEN).where(_OPEN.c.urgent) if only_urgent else select(_OPEN)
    if among is not None:
        query = query.where(_OPEN.c.workflow_id == any_(literal(list(among), ARRAY(Text))))
    return [Standing(*row) for row in tx.all(query)]
