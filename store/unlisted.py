"""Agents that the pipeline does not list. In a project, each keeps the spelling that it was first given."""

from uuid import UUID

from sqlalchemy import Text, bindparam, select
from sqlalchemy.dialects.postgresql import insert

from domain.pipeline import folded
from store.schema import projects, unlisted_agents
from store.transaction import Tx

_spelled = select(projects.c.id, bindparam("folded", type_=Text), bindparam("typed", type_=Text))
_FIRST_SPELLING = (
    insert(unlisted_agents)
    .from_select(["project_id", "key", "agent"], _spelled.where(projects.c.id == bindparam("project")))
    .on_conflict_do_update(index_elements=["project_id", "key"], set_={"agent": unlisted_agents.c.agent})
    .returning(unlisted_agents.c.agent)
)


def first_spelling(tx: Tx, project_id: UUID, agent: str) -> str:
    tx.lock(project_id)
    return tx.scalar(_FIRST_SPELLING, project=project_id, folded=folded(agent), typed=agent) or agent
