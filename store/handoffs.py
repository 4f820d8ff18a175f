"""Handoffs, each with its latest activation and the facts that its rules need."""

from collections.abc import Collection
from datetime import timedelta
from typing import Any, NamedTuple
from uuid import UUID

import sqlalchemy as sa
from pydantic import TypeAdapter

from domain.errors import NotFound
from domain.handoffs import Address, Status
from domain.pipeline import Scope
from domain.records import Facts, HandoffRecord, Rivals, Work
from domain.repositories import Repository
from domain.workflows import is_handoff_workflow
from store import activations, policy, projects, repositories, schema, sessions
from store.transaction import Row, Statement, Tx, as_columns, is_among, is_any_of

_h, _a, _r = schema.handoffs.c, schema.activations.c, schema.project_repositories.c
_newer, _since, _first = schema.handoffs.alias().c, schema.activations.alias().c, schema.activations.alias().c
_RECORD = TypeAdapter(HandoffRecord)
_ITS = [each.name for each in activations.COLUMNS]

IS_OFFERED = is_any_of(_h.status, [Status.OFFERED])
# It completed its maker's activation and then came to nothing, so nobody is at work.
LEFT_NOBODY_AT_WORK = sa.and_(
    _h.completes.is_not(None),
    is_any_of(_h.status, schema.UNACCEPTED),
    ~_h.dismissed,
    sessions.is_open(_h.session_id),
    ~sa.exists().where(_newer.session_id == _h.session_id, _newer.position > _h.position),
    ~sa.exists().where(_since.session_id == _h.session_id, _since.created_at > _h.created_at),
)
_IN_TROUBLE = sa.union_all(
    sa.select(_a.handoff_id).where(activations.NEEDS_A_PERSON).correlate(None),
    sa.select(_a.handoff_id).where(activations.IS_STUCK).correlate(None),
    sa.select(_h.id).where(LEFT_NOBODY_AT_WORK).correlate(None),
)
# As an array, which Postgres works out once and can then look up by index.
NEEDS_ATTENTION = sa.or_(IS_OFFERED, _h.id == sa.any_(sa.func.array(_IN_TROUBLE.scalar_subquery())))
ROWS = (
    sa.select(
        *(column.label(f"its_{column.name}") for column in activations.COLUMNS),
        *(column for column in _h if column.name not in ("context", "offered_context", "search_text")),
        *sessions.fact_columns(_h.project_id),
    )
    .join_from(schema.handoffs, schema.sessions, schema.sessions.c.id == _h.session_id)
    .outerjoin(schema.activations, sa.and_(_a.workflow_id == _h.workflow_id, ~_a.replaced))
)
_this = _h.id == sa.bindparam("handoff")
_BY_ID = ROWS.where(_this)
_SEEN = _BY_ID.add_columns(*policy.person_columns(sa.bindparam("user", type_=sa.Text)))
_WHOLE = _BY_ID.add_columns(_h.context, _h.offered_context).where(projects.stands(_h.project_id))
_CONTEXT = sa.select(_h.context).where(_this)
_as_offered = sa.case((_h.revision > 1, _h.offered_context), else_=_h.context)
_OFFERED_CONTEXT = sa.select(_as_offered).where(_this)
_words = sa.bindparam("words", type_=sa.Text)
_place = sa.select(schema.sessions.c.search_text).filter_by(id=sa.bindparam("session")).scalar_subquery()
_INSERT = sa.insert(schema.handoffs).values(search_text=_place + _words)
_UPDATE = sa.update(schema.handoffs).where(_this)
_PUT = _UPDATE.values(search_text=_h.search_text + _words)
_MAY_CHANGE = {"status", "decided_by", "decided_at", "note", "verdict", "replaced_by", "remind_at"}
_MAY_CHANGE |= {"approvals", "revision", "completes", "dismissed", "updated_at"}


def _in_scope(scope: Scope, columns: Any, agent: sa.ColumnElement[str]) -> sa.ColumnElement[bool]:
    same = [columns.project_id == sa.bindparam("project"), agent == sa.bindparam("agent")]
    if scope != Scope.PROJECT:
        same.append(columns.session_id == sa.bindparam("session"))
    if scope == Scope.TASK:
        same.append(sa.func.coalesce(columns.task, sa.literal_column("''")) == sa.bindparam("task"))
    return sa.and_(*same)


def _rival_queries(scope: Scope) -> tuple[Statement, Statement, Statement]:
    """After a change of scope there may be several. One of today's scope comes first."""
    pending = sa.and_(_in_scope(scope, _h, _h.to_agent), IS_OFFERED)
    live = sa.and_(_in_scope(scope, _a, _a.agent), activations.IS_LIVE)
    return (
        sessions.FACTS.add_columns(sa.exists().where(pending), sa.exists().where(live)),
        ROWS.where(pending)
        .order_by(_h.scope != scope, _h.session_id != sa.bindparam("session"), _h.position.desc())
        .limit(1),
        activations.ROWS.where(live).limit(1),
    )


_RIVALS = {scope: _rival_queries(scope) for scope in Scope}
_repository = sa.select(sa.func.to_json(schema.project_repositories.table_valued()))
_repository_column = _repository.where(_r.project_id == _a.project_id).scalar_subquery()
# A direct start's context stays with its first activation, whose id its workflow has.
_first_context = sa.select(_first.context).where(
    _first.id == sa.cast(sa.func.right(_a.workflow_id, 36), sa.Uuid)
)
# By whether the workflow is a handoff's.
_WORK = {True: ROWS.where(_h.workflow_id == sa.bindparam("workflow")), False: activations.BY_WORKFLOW}
_TO_PROVISION = {key: query.add_columns(repositories.SOME_MADE) for key, query in _WORK.items()}
_TO_START = {
    True: _WORK[True].add_columns(_h.context, _repository_column, activations.HELD_FOR),
    False: _WORK[False].add_columns(
        _first_context.scalar_subquery(), _repository_column, activations.HELD_FOR
    ),
}

_is_overdue = sa.func.coalesce(_h.expires_at < sa.func.now(), False)
_OPEN = sa.union_all(
    sa.select(_h.workflow_id, _h.status, _is_overdue.label("urgent")).where(IS_OFFERED),
    sa.select(_a.workflow_id, _a.stage, activations.IS_UNDER_WAY).where(_a.open),
).subquery()


class OpenWorkflow(NamedTuple):
    workflow_id: str
    state: str
    # Accepted, or overdue.
    urgent: bool


def from_row(tx: Tx, row: Row, acting: str | None = None) -> HandoffRecord:
    facts = sessions.facts_in(tx, row)
    latest = activations.record(dict(zip(_ITS, row, strict=False)), facts) if row.its_id else None
    approvers = [each["actor"]["id"] for each in row.approvals if row.status == Status.OFFERED]
    people = policy.people(tx, facts, approvers) if approvers else {}
    if acting:
        people[acting] = policy.person(row, facts, acting)
    return _RECORD.validate_python(row._asdict() | {"facts": facts, "activation": latest, "people": people})


def _first_of(tx: Tx, query: Statement, **values: Any) -> HandoffRecord | None:
    row = tx.first(query, **values)
    return from_row(tx, row) if row else None


def find(tx: Tx, handoff_id: UUID) -> HandoffRecord | None:
    return _first_of(tx, _BY_ID, handoff=handoff_id)


def get(tx: Tx, handoff_id: UUID) -> HandoffRecord:
    return from_row(tx, tx.one(_BY_ID, handoff=handoff_id))


def at(tx: Tx, address: Address) -> HandoffRecord:
    return from_row(tx, _row_at(tx, _BY_ID, address))


def at_with(tx: Tx, address: Address, user_id: str) -> HandoffRecord:
    """With that user among its `people`."""
    row = _row_at(tx, _SEEN, address, user=user_id, project=address.project_id, session=address.session_id)
    return from_row(tx, row, user_id)


def _row_at(tx: Tx, query: Statement, address: Address, **values: Any) -> Row:
    row = tx.first(query, handoff=address.id, **values)
    if row is None or (row.project_id, row.session_id, row.id) != address:
        raise NotFound("handoff")
    return row


def completing(tx: Tx, activation_id: UUID) -> HandoffRecord | None:
    return _first_of(tx, ROWS.where(_h.completes == activation_id))


def work(tx: Tx, workflow_id: str) -> Work:
    return _work(tx, _WORK, workflow_id)[0]


def lock_work(tx: Tx, workflow_id: str) -> Work:
    tx.lock(work(tx, workflow_id).facts.project_id)
    return work(tx, workflow_id)


def to_provision(tx: Tx, workflow_id: str) -> tuple[Work, list[str]]:
    """With `repositories.some_made`, on the same trip."""
    found, row = _work(tx, _TO_PROVISION, workflow_id)
    return found, row[-1]


def to_start(tx: Tx, workflow_id: str) -> tuple[Work, Any, Repository | None, timedelta]:
    """With the context, the project's repository and how long its call is still held, on the same trip."""
    found, (*_, context, repository, held) = _work(tx, _TO_START, workflow_id)
    return (
        found,
        context,
        repository and Repository.served_at(tx.public_url, repository),
        max(held or timedelta(), timedelta()),
    )


def _work(tx: Tx, queries: dict[bool, Any], workflow_id: str) -> tuple[Work, Row]:
    is_handoff = is_handoff_workflow(workflow_id)
    if (row := tx.first(queries[is_handoff], workflow=workflow_id)) is None:
        raise NotFound("handoff" if is_handoff else "activation")
    return from_row(tx, row) if is_handoff else activations.from_row(tx, row), row


def rivals(
    tx: Tx, project_id: UUID, session_id: UUID | None, agent: str, task: str | None
) -> tuple[Facts, Rivals]:
    """Mostly there are none, which one statement finds out."""
    whether, pending, live = _RIVALS[tx.pipeline.scope_of(agent)]
    target = {"project": project_id, "session": session_id, "agent": agent, "task": task or ""}
    *_, has_pending, is_live = row = sessions.found(tx.first(whether, **target))
    return sessions.facts_in(tx, row), Rivals(
        _first_of(tx, pending, **target) if has_pending else None,
        activations.from_row(tx, tx.one(live, **target)) if is_live else None,
    )


def context_of(tx: Tx, handoff_id: UUID, *, as_offered: bool = False) -> Any:
    return tx.scalar(_OFFERED_CONTEXT if as_offered else _CONTEXT, handoff=handoff_id)


def whole(tx: Tx, address: Address) -> tuple[HandoffRecord, Any, Any]:
    """With its context and the one before any amendment, in one statement: that revision's, and no later."""
    row = _row_at(tx, _WHOLE, address)
    return from_row(tx, row), row.context, row.offered_context


def amend(tx: Tx, handoff_id: UUID, context: Any) -> None:
    tx.execute(_UPDATE.values(offered_context=_as_offered), handoff=handoff_id, context=context)


def add(tx: Tx, handoff: HandoffRecord, context: Any) -> None:
    where = {"project_id": handoff.facts.project_id, "session_id": handoff.facts.session_id}
    words = sessions.search_text(handoff.from_agent, handoff.to_agent, handoff.artifact_id, handoff.task)
    more = {"context": context, "session": handoff.facts.session_id, "words": words}
    tx.execute(_INSERT, **as_columns(handoff, _h), **where, **more)


def put(tx: Tx, handoff: HandoffRecord) -> None:
    words = sessions.search_text(handoff.note)
    tx.execute(_PUT, handoff=handoff.id, words=words, **as_columns(handoff, _MAY_CHANGE))


def of_session(tx: Tx, session_id: UUID, *conditions: Any) -> list[HandoffRecord]:
    query = ROWS.where(_h.session_id == session_id, *conditions).order_by(_h.position)
    return [from_row(tx, row) for row in tx.each(query)]


def pending_in(tx: Tx, session_id: UUID) -> list[HandoffRecord]:
    return of_session(tx, session_id, IS_OFFERED)


def last_accepted(
    tx: Tx, project_id: UUID, session_id: UUID, agent: str, task: str | None
) -> HandoffRecord | None:
    """In this session, whatever the agent's scope."""
    scope = Scope.TASK if tx.pipeline.scope_of(agent) == Scope.TASK else Scope.SESSION
    query = ROWS.where(_in_scope(scope, _h, _h.to_agent), _h.status == Status.ACCEPTED)
    target = {"project": project_id, "session": session_id, "agent": agent, "task": task or ""}
    return _first_of(tx, query.order_by(_h.position.desc()).limit(1), **target)


def states_of(tx: Tx, project_id: UUID, agents: Collection[str]) -> set[tuple[str, str]]:
    """The target and the state of each of the project's handoffs to these agents."""
    query = ROWS.with_only_columns(_h.to_agent, sa.func.coalesce(_a.stage, _h.status)).distinct()
    return {
        (row[0], row[1])
        for row in tx.all(query.where(_h.project_id == project_id, is_among(_h.to_agent, agents)))
    }


def open_workflows(
    tx: Tx, among: Collection[str] | None = None, *, only_urgent: bool = False
) -> list[OpenWorkflow]:
    query = sa.select(_OPEN).where(_OPEN.c.urgent) if only_urgent else sa.select(_OPEN)
    if among is not None:
        query = query.where(is_among(_OPEN.c.workflow_id, among))
    return [OpenWorkflow(*row) for row in tx.all(query)]
