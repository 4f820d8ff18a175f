"""Each attempt to run an agent: starting, listing, stopping and retrying."""

from typing import Annotated
from uuid import UUID

from fastapi import APIRouter, Path

from api.access import ActivationId, SessionDeveloper, SessionViewer
from api.inputs import ByCursor, WithNote, note_of
from api.openapi import KEYED_AND_WAITS, WAITS
from api.waiting import start_settled
from domain import views
from domain.handoffs import ActivationAnswer, Address, Stage
from domain.offers import DirectStart
from domain.records import Activation
from domain.wire import AgentId, Page, Wire
from lifecycle import deciding, ending, starting
from store import activations
from store.transaction import Tx

router = APIRouter(prefix="/projects/{projectId}/sessions/{sessionId}", tags=["activations"])


class AgentStart(Wire):
    agent: str
    status: Stage
    session_id: UUID
    activation_id: UUID

    @classmethod
    def of(cls, started: Activation) -> AgentStart:
        return cls(
            agent=started.agent,
            status=started.stage,
            session_id=started.facts.session_id,
            activation_id=started.id,
        )


@router.post("/agents/{agent}/start", status_code=201, openapi_extra=KEYED_AND_WAITS)
async def start_agent(
    user: SessionDeveloper, agent: Annotated[AgentId, Path()], body: DirectStart | None = None
) -> AgentStart:
    """With no `context`, it joins the agent's live activation; `sessionId` says in which session that is."""
    asked = body or DirectStart()

    def start(tx: Tx) -> AgentStart:
        return AgentStart.of(starting.agent(tx, user.project_id, user.session_id, agent, asked, user.id))

    first = await user.write_once(asked, AgentStart, start)
    return AgentStart.of(
        await start_settled(user, await user.database.read(activations.get, first.activation_id))
    )


@router.get("/activations")
async def list_activations(user: SessionViewer, window: ByCursor) -> Page[ActivationAnswer]:
    """Oldest first, direct starts included. A page of large outputs is shorter than `limit`."""
    found = await user.database.read(activations.of_session, user.session_id, window)
    return Page(items=[views.activation(*each) for each in found.items], next_cursor=found.next_cursor)


@router.post("/activations/{activationId}/stop", status_code=201)
async def stop_activation(
    user: SessionDeveloper, activation_id: ActivationId, body: WithNote | None = None
) -> ActivationAnswer:
    address = Address(user.project_id, user.session_id, activation_id)
    return await user.database.write(ending.stop_activation, address, user.id, note_of(body))


@router.post("/activations/{activationId}/retry", status_code=201, openapi_extra=WAITS)
async def retry_activation(
    user: SessionDeveloper, activation_id: ActivationId, body: WithNote | None = None
) -> ActivationAnswer:
    """Answers with the activation that takes its place."""
    address = Address(user.project_id, user.session_id, activation_id)
    again = await start_settled(
        user, await user.database.write(deciding.retry_activation, address, user.id, note_of(body))
    )
    has_output = again.stage == Stage.COMPLETED
    return views.activation(again, await user.database.read(ending.output_of, again) if has_output else None)
