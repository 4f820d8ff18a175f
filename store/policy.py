"""What conditions, limits and approvals need to know."""

from collections.abc import Collection
from itertools import takewhile
from typing import Any
from uuid import UUID

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import insert

from domain.auto_accept import ProjectFacts
from domain.backlog import tally
from domain.conditions import Inputs
from domain.handoffs import Status
from domain.records import Facts, HandoffRecord, Person
from domain.roles import effective_role
from store import backlog, schema
from store.transaction import Row, Tx, is_any_of

_h, _s, _p, _asked = schema.handoffs.c, schema.sessions.c, schema.projects.c, schema.requesters.c
_own, _inherited = schema.project_members.c, schema.workspace_members.c

_INPUTS = sa.select(sa.cast(_h.context, sa.Text), _p.name, _s.name).where(
    _h.id == sa.bindparam("handoff"), _s.id == _h.session_id, _p.id == _h.project_id
)
_LATEST_ACCEPTERS = (
    sa.select(_h.decided_by)
    .where(_h.session_id == sa.bindparam("session"), is_any_of(_h.status, [Status.ACCEPTED]))
    .where(_h.from_agent == sa.bindparam("source"), _h.to_agent == sa.bindparam("target"))
    .order_by(_h.decided_at.desc())
    .limit(sa.bindparam("most"))
)
_project = sa.bindparam("project", type_=sa.Uuid)


def person_columns(user_id: sa.ColumnElement[str]) -> tuple[sa.ColumnElement[Any], ...]:
    """For the parameters `project` and `session`. `person` reads them."""
    workspace = sa.select(_p.workspace_id).where(_p.id == _project).scalar_subquery()
    own = sa.select(_own.role).where(_own.project_id == _project, _own.user_id == user_id)
    inherited = sa.select(_inherited.role).where(
        _inherited.workspace_id == workspace, _inherited.user_id == user_id
    )
    asked = sa.exists().where(_asked.session_id == sa.bindparam("session"), _asked.user_id == user_id)
    return own.label("project_role"), inherited.label("workspace_role"), asked.label("has_asked")


_user = sa.func.unnest(sa.bindparam("users", type_=sa.ARRAY(sa.Text))).column_valued("someone")
_PEOPLE = sa.select(_user, *person_columns(_user))
_repository, _connection = schema.project_repositories.c, schema.project_git_connections.c
_PROJECT_FACTS = sa.select(
    backlog.TALLY.label("tally"),
    sa.select(_repository.provider).where(_repository.project_id == _project).label("provider"),
    sa.exists().where(_connection.project_id == _project).label("has_connection"),
    *person_columns(sa.bindparam("user", type_=sa.Text)),
)
_NOTE_REQUESTER = insert(schema.requesters).on_conflict_do_nothing()


def condition_inputs(tx: Tx, offer: HandoffRecord) -> Inputs:
    (context, project_name, session_name), facts = tx.one(_INPUTS, handoff=offer.id), offer.facts
    others = {
        "fromAgent": offer.from_agent,
        "toAgent": offer.to_agent,
        "task": offer.task,
        "artifactId": offer.artifact_id,
        "project": {"id": str(facts.project_id), "name": project_name},
        "session": {"id": str(facts.session_id), "name": session_name, "createdBy": facts.opener},
    }
    return Inputs(context or "null", others)


def project_facts(tx: Tx, facts: Facts, holding: Collection[str], in_a_row: int) -> ProjectFacts:
    row = tx.one(_PROJECT_FACTS, project=facts.project_id, session=facts.session_id, user=facts.opener)
    role = person(row, facts, facts.opener).role
    return ProjectFacts(tally(dict(row.tally)), row.provider, row.has_connection, role, holding, in_a_row)


def automatic_in_a_row(tx: Tx, offer: HandoffRecord, most: int) -> int:
    pair = {"session": offer.facts.session_id, "source": offer.from_agent, "target": offer.to_agent}
    latest = tx.all(_LATEST_ACCEPTERS, **pair, most=most)
    return len(list(takewhile(lambda row: row.decided_by["kind"] == "system", latest)))


def people(tx: Tx, facts: Facts, user_ids: Collection[str]) -> dict[str, Person]:
    rows = tx.all(_PEOPLE, users=list(user_ids), project=facts.project_id, session=facts.session_id)
    return {row[0]: person(row, facts, row[0]) for row in rows}


def person(row: Row, facts: Facts, user_id: str) -> Person:
    role = effective_role(row.project_role, row.workspace_role)
    return Person(role, is_requester=row.has_asked or user_id == facts.opener)


def note_requester(tx: Tx, session_id: UUID, user_id: str) -> None:
    tx.execute(_NOTE_REQUESTER, session_id=session_id, user_id=user_id)
