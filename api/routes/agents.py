"""The pipeline's agents, for those who choose among them."""

from typing import Annotated, Literal

from fastapi import APIRouter, Query

from api.access import AnyUser, SessionId
from api.engines import Engine
from api.inputs import ProjectQuery
from domain.pipeline import Pipeline
from domain.wire import AgentId, Wire
from store import sessions

router = APIRouter()


class AddressableAgent(Wire):
    id: str
    name: str
    description: str | None
    kind: Literal["solo", "lead"]
    needs_repository: bool
    starts_without_handoff: bool


@router.get("/agents", tags=["projects"])
async def list_agents(user: AnyUser) -> list[AddressableAgent]:
    """The agents that a person may address."""
    return _catalogue(user.database.pipeline)


@router.get("/internal/sessions/{sessionId}/agents", tags=["engine"])
async def list_targets(
    engine: Engine,
    session_id: SessionId,
    named: ProjectQuery = None,
    from_agent: Annotated[AgentId | None, Query(alias="fromAgent")] = None,
) -> list[AddressableAgent]:
    """The listed agents that `fromAgent` may offer to."""
    await engine.database.read(sessions.get, engine.project(named), session_id)
    pipeline = engine.database.pipeline
    source = pipeline.resolve(from_agent) if from_agent else None
    allowed = pipeline.targets_of(source) if source else None
    return [
        each for each in _catalogue(pipeline) if each.id != source and (allowed is None or each.id in allowed)
    ]


def _catalogue(pipeline: Pipeline) -> list[AddressableAgent]:
    return [
        AddressableAgent(
            id=agent,
            name=pipeline.name_of(agent),
            description=described.description,
            kind=described.kind,
            needs_repository=agent in pipeline.repository_agents,
            starts_without_handoff=described.starts_without_handoff,
        )
        for agent, described in pipeline.agents.items()
    ]
