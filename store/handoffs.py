"""Reading handoffs. A row here is a handoff with its job and its session's status."""

from typing import Any, NamedTuple
from uuid import UUID

from sqlalchemy import and_, bindparam, exists, func, literal_column, select, text, update

from domain import messages
from domain.errors import NotFound
from domain.handoffs import (
    UNDER_WAY,
    Handoff,
    HandoffDetail,
    HandoffReport,
    OfferAnswer,
    Outcome,
    Stage,
    Status,
    Verdict,
)
from domain.progress import Progress
from domain.wire import Page
from store import projects
from store.paging import Window, page
from store.schema import handoffs, jobs, project_repositories, sessions
from store.transaction import Row, Tx

# A literal, so that a prepared statement can use the partial index.
IS_OFFERED = text("handoffs.status = 'offered'")

ROWS = (
    select(
        *(column for column in handoffs.c if column.name not in ("context", "updated_at")),
        func.greatest(handoffs.c.updated_at, jobs.c.updated_at).label("updated_at"),
        *jobs.c["stage", "generation", "last_error", "stopped", "revive", "retried_by"],
        (sessions.c.status == literal_column("'active'")).label("session_open"),
        sessions.c.created_by.label("opener"),
        exists().where(project_repositories.c.project_id == handoffs.c.project_id).label("has_repository"),
        func.clock_timestamp().label("now"),
    )
    .join_from(handoffs, sessions, sessions.c.id == handoffs.c.session_id)
    .outerjoin(jobs, jobs.c.id == handoffs.c.id)
)
BY_ID = ROWS.where(handoffs.c.id == bindparam("handoff"))
_BY_WORKFLOW = ROWS.where(handoffs.c.workflow_id == bindparam("workflow"))
IS_PENDING_TO = and_(
    handoffs.c.project_id == bindparam("project"), handoffs.c.to_agent == bindparam("agent"), IS_OFFERED
)
_PENDING = ROWS.where(IS_PENDING_TO)
_CONTEXT = select(handoffs.c.context).where(handoffs.c.id == bindparam("handoff"))
_UPDATE = (
    update(handoffs).where(handoffs.c.id == bindparam("handoff")).values(updated_at=func.clock_timestamp())
)


class Address(NamedTuple):
    """A handoff as a URL names it. It is found only if all three belong together."""

    project_id: UUID
    session_id: UUID
    handoff_id: UUID


def by_id(tx: Tx, handoff_id: UUID) -> Row:
    return tx.one(BY_ID, handoff=handoff_id)


def by_workflow(tx: Tx, workflow_id: str) -> Row:
    row = tx.first(_BY_WORKFLOW, workflow=workflow_id)
    if row is None:
        raise NotFound("handoff")
    return row


def at(tx: Tx, address: Address) -> Row:
    row = tx.first(BY_ID, handoff=address.handoff_id)
    if row is None or Address(row.project_id, row.session_id, row.id) != address:
        raise NotFound("handoff")
    return row


def lock(tx: Tx, address: Address) -> Row:
    tx.lock(address.project_id)
    return at(tx, address)


def pending_to(tx: Tx, project_id: UUID, agent: str) -> Row | None:
    return tx.first(_PENDING, project=project_id, agent=agent)


def context_of(tx: Tx, handoff_id: UUID) -> dict[str, Any] | None:
    context: dict[str, Any] | None = tx.scalar(_CONTEXT, handoff=handoff_id)
    return context


def change(tx: Tx, handoff_id: UUID, **values: Any) -> None:
    tx.execute(_UPDATE, handoff=handoff_id, **values)


def is_overdue(row: Row) -> bool:
    return bool(row.status == Status.OFFERED and row.expires_at and row.expires_at <= row.now)


def _fields(tx: Tx, row: Row) -> dict[str, Any]:
    to_come = row.stage == Stage.PROVISIONING or (
        row.status == Status.OFFERED and row.to_agent in tx.pipeline.doors
    )
    return {**row._asdict(), "will_provision": to_come and not row.has_repository}


def view(tx: Tx, row: Row) -> Handoff:
    return Handoff.model_validate(_fields(tx, row))


def answer(tx: Tx, row: Row, outcome: Outcome, verdict: Verdict | None = None) -> OfferAnswer:
    """What an offer request is told. `verdict` is its own, where that is not the handoff's latest."""
    handoff = view(tx, row)
    own = verdict or handoff.verdict
    message = messages.advise(tx.pipeline, handoff, own, session_open=row.session_open)
    fields: dict[str, Any] = vars(handoff) | {"verdict": own}
    return OfferAnswer.model_construct(**fields, outcome=outcome, message=message)


def progress(tx: Tx, row: Row) -> Progress:
    offered = row.status == Status.OFFERED
    awaits_retry = row.stage == Stage.FAILED and row.session_open and not row.stopped
    return Progress(
        workflow_id=row.workflow_id,
        project_id=row.project_id,
        title=f"{tx.pipeline.name_of(row.from_agent)} → {tx.pipeline.name_of(row.to_agent)}",
        agent=row.to_agent,
        state=row.stage or row.status,
        stage=row.stage,
        generation=row.generation,
        open=offered or row.stage in UNDER_WAY or awaits_retry,
        needs_judging=not row.manual and row.verdict is None,
        revive=bool(row.revive),
        wake_at=min(filter(None, (row.expires_at, row.remind_at)), default=None) if offered else None,
        answer=answer(tx, row, Outcome(row.outcome)),
    )


def get(tx: Tx, handoff_id: UUID) -> Handoff:
    return view(tx, by_id(tx, handoff_id))


def report(tx: Tx, address: Address) -> HandoffReport:
    row = at(tx, address)
    detail = HandoffDetail(**_fields(tx, row), context=context_of(tx, row.id))
    message = messages.advise(tx.pipeline, detail, detail.verdict, session_open=row.session_open)
    return HandoffReport(**vars(detail), message=message)


def of_session(tx: Tx, session_id: UUID) -> list[Handoff]:
    rows = tx.all(ROWS.where(handoffs.c.session_id == session_id).order_by(handoffs.c.position))
    return [view(tx, row) for row in rows]


def visible_to(
    tx: Tx, user_id: str, state: Status | Stage | None, id_prefix: str | None, window: Window
) -> Page[Handoff]:
    query = ROWS.where(handoffs.c.project_id.in_(projects.ids_visible_to(user_id)))
    if state:
        # A literal: how rare the state is decides the plan.
        column = jobs.c.stage if isinstance(state, Stage) else handoffs.c.status
        query = query.where(column == literal_column(f"'{state.value}'"))
    if id_prefix:
        digits = id_prefix.replace("-", "")
        query = query.where(handoffs.c.id.between(UUID(digits.ljust(32, "0")), UUID(digits.ljust(32, "f"))))
    return page(tx, query, handoffs.c.position, window, lambda row: view(tx, row))
