"""Handoffs, each with its latest activation and the facts that its rules need."""

from collections.abc import Collection
from typing import Any, NamedTuple
from uuid import UUID

from pydantic import TypeAdapter
from sqlalchemy import (
    ARRAY,
    Text,
    and_,
    any_,
    bindparam,
    exists,
    func,
    insert,
    literal,
    select,
    union_all,
    update,
)

from domain.errors import NotFound
from domain.handoffs import Address, Stage, Status
from domain.records import Facts, HandoffRecord, Rivals, Work
from domain.repositories import Repository
from domain.wire import Page
from domain.workflows import is_handoff_workflow
from store import activations, projects, schema, sessions
from store.paging import Window, page
from store.transaction import Row, Tx, as_columns, is_any_of

_h, _a, _r = schema.handoffs.c, schema.activations.c, schema.project_repositories.c
_RECORD = TypeAdapter(HandoffRecord)

IS_OFFERED = is_any_of(_h.status, [Status.OFFERED])
ROWS = (
    select(
        *(column for column in _h if column.name != "context"),
        func.to_json(schema.activations.table_valued()).label("activation"),
        *sessions.fact_columns(_h.project_id),
    )
    .join_from(schema.handoffs, schema.sessions, schema.sessions.c.id == _h.session_id)
    .outerjoin(schema.activations, and_(_a.workflow_id == _h.workflow_id, ~_a.replaced))
)
_this = _h.id == bindparam("handoff")
_BY_ID = ROWS.where(_this)
_CONTEXT = select(_h.context).where(_this)
_INSERT, _UPDATE = insert(schema.handoffs), update(schema.handoffs).where(_this)
_MAY_CHANGE = ("status", "decided_by", "note", "verdict", "replaced_by", "remind_at", "updated_at")

_is_pending = and_(_h.project_id == bindparam("project"), _h.to_agent == bindparam("agent"), IS_OFFERED)
_is_live = and_(_a.project_id == bindparam("project"), _a.agent == bindparam("agent"), _a.live)
_HAS_RIVALS = sessions.FACTS.add_columns(exists().where(_is_pending), exists().where(_is_live))
_PENDING, _LIVE = ROWS.where(_is_pending), activations.ROWS.where(_is_live)

_repository = select(func.to_json(schema.project_repositories.table_valued())).where(
    _r.project_id == _a.project_id
)
# By whether the workflow is a handoff's.
_WORK = {
    True: ROWS.where(_h.workflow_id == bindparam("workflow")),
    False: activations.ROWS.where(_a.workflow_id == bindparam("workflow")),
}
_TO_START = {
    True: _WORK[True].add_columns(_h.context, _repository.scalar_subquery()),
    False: _WORK[False].add_columns(literal(None), _repository.scalar_subquery()),
}

_OPEN = union_all(
    select(_h.workflow_id, _h.status, func.coalesce(_h.expires_at < func.now(), False).label("urgent")).where(
        IS_OFFERED
    ),
    select(_a.workflow_id, _a.stage, ~_a.awaits_retry).where(activations.IS_OPEN),
).subquery()


class OpenWorkflow(NamedTuple):
    workflow_id: str
    state: str
    # Accepted, or overdue.
    urgent: bool


def from_row(tx: Tx, row: Row) -> HandoffRecord:
    facts = sessions.facts_in(tx, row)
    latest = row.activation and activations.record(row.activation, facts)
    return _RECORD.validate_python(row._asdict() | {"facts": facts, "activation": latest})


def find(tx: Tx, handoff_id: UUID) -> HandoffRecord | None:
    row = tx.first(_BY_ID, handoff=handoff_id)
    return from_row(tx, row) if row else None


def get(tx: Tx, handoff_id: UUID) -> HandoffRecord:
    return from_row(tx, tx.one(_BY_ID, handoff=handoff_id))


def at(tx: Tx, address: Address) -> HandoffRecord:
    found = find(tx, address.id)
    if found is None or (found.facts.project_id, found.facts.session_id, found.id) != address:
        raise NotFound("handoff")
    return found


def work(tx: Tx, workflow_id: str) -> Work:
    return _work(tx, _WORK, workflow_id)[0]


def lock_work(tx: Tx, workflow_id: str) -> Work:
    tx.lock(work(tx, workflow_id).facts.project_id)
    return work(tx, workflow_id)


def to_start(tx: Tx, workflow_id: str) -> tuple[Work, dict[str, Any] | None, Repository | None]:
    """With the context and the project's repository, on the same trip."""
    found, (*_, context, repository) = _work(tx, _TO_START, workflow_id)
    return found, context, repository and Repository(**repository)


def _work(tx: Tx, queries: dict[bool, Any], workflow_id: str) -> tuple[Work, Row]:
    is_handoff = is_handoff_workflow(workflow_id)
    if (row := tx.first(queries[is_handoff], workflow=workflow_id)) is None:
        raise NotFound("handoff" if is_handoff else "activation")
    return from_row(tx, row) if is_handoff else activations.from_row(tx, row), row


def rivals(tx: Tx, project_id: UUID, session_id: UUID | None, agent: str) -> tuple[Facts, Rivals]:
    """Mostly there are none, which one statement finds out."""
    target = {"project": project_id, "session": session_id, "agent": agent}
    row = sessions.found(tx.first(_HAS_RIVALS, **target))
    *_, has_pending, is_live = row
    pending = from_row(tx, tx.one(_PENDING, **target)) if has_pending else None
    live = activations.from_row(tx, tx.one(_LIVE, **target)) if is_live else None
    return sessions.facts_in(tx, row), Rivals(pending, live)


def context_of(tx: Tx, handoff_id: UUID) -> dict[str, Any] | None:
    context: dict[str, Any] | None = tx.scalar(_CONTEXT, handoff=handoff_id)
    return context


def add(tx: Tx, handoff: HandoffRecord, context: dict[str, Any] | None) -> None:
    where = {"project_id": handoff.facts.project_id, "session_id": handoff.facts.session_id}
    tx.execute(_INSERT, **as_columns(handoff, _h), **where, context=context)


def put(tx: Tx, handoff: HandoffRecord) -> None:
    tx.execute(_UPDATE, handoff=handoff.id, **as_columns(handoff, _MAY_CHANGE))


def of_session(tx: Tx, session_id: UUID, *conditions: Any) -> list[HandoffRecord]:
    query = ROWS.where(_h.session_id == session_id, *conditions).order_by(_h.position)
    return [from_row(tx, row) for row in tx.all(query)]


def pending_in(tx: Tx, session_id: UUID) -> list[HandoffRecord]:
    return of_session(tx, session_id, IS_OFFERED)


def last_accepted(tx: Tx, session_id: UUID, agent: str) -> HandoffRecord | None:
    query = ROWS.where(_h.session_id == session_id, _h.to_agent == agent, _h.status == Status.ACCEPTED)
    row = tx.first(query.order_by(_h.position.desc()).limit(1))
    return from_row(tx, row) if row else None


def states_of(tx: Tx, project_id: UUID, agents: Collection[str]) -> set[tuple[str, str]]:
    """The target and the state of each of the project's handoffs to these agents."""
    query = ROWS.with_only_columns(_h.to_agent, func.coalesce(_a.stage, _h.status)).distinct()
    return {
        (row[0], row[1]) for row in tx.all(query.where(_h.project_id == project_id, _h.to_agent.in_(agents)))
    }


def visible_to(
    tx: Tx, user_id: str, state: Status | Stage | None, id_prefix: str | None, window: Window
) -> Page[HandoffRecord]:
    query = ROWS.where(_h.project_id.in_(projects.ids_visible_to(user_id)))
    if state:
        query = query.where(is_any_of(_a.stage if isinstance(state, Stage) else _h.status, [state]))
    if id_prefix:
        digits = id_prefix.replace("-", "")
        query = query.where(_h.id.between(UUID(digits.ljust(32, "0")), UUID(digits.ljust(32, "f"))))
    return page(tx, query, _h.position, window, lambda row: from_row(tx, row))


def open_workflows(
    tx: Tx, among: Collection[str] | None = None, *, only_urgent: bool = False
) -> list[OpenWorkflow]:
    query = select(_OPEN).where(_OPEN.c.urgent) if only_urgent else select(_OPEN)
    if among is not None:
        query = query.where(_OPEN.c.workflow_id == any_(literal(list(among), ARRAY(Text))))
    return [OpenWorkflow(*row) for row in tx.all(query)]
