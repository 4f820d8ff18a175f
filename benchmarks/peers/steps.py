"""The work that every peer orchestrates: Handoff's own transactions, git code and engine client."""

from functools import partial

from activities import steps
from activities.activating import Activator
from activities.engine import Engine
from activities.volume import Volume
from domain.decisions import Decision
from domain.handoffs import Actor, Address, Handoff, OfferAnswer, Status
from domain.offers import Offer
from domain.wire import Wire
from domain.workflows import WorkflowState, handoff_id_of
from lifecycle import deciding, judging, offering
from store.database import Database

# Nobody retries a failed handoff here.
_ATTEMPT = 1


class Accept(Wire):
    address: Address
    user_id: str
    # False under `Prefer: respond-async`: the answer is due once the decision is recorded.
    waits: bool


class Steps:
    """Each is saved as a step of its own workflow, so that no peer pays for Handoff's outbox."""

    def __init__(self, database: Database, volume: Volume, engine: Engine) -> None:
        self._database = database
        self._effects = steps.Steps(database, volume, Activator(database, engine), signal_secret="")

    async def record_offer(self, workflow_id: str, offer: Offer) -> OfferAnswer:
        request_id = handoff_id_of(workflow_id)
        record = partial(offering.by_workflow, workflow_id=workflow_id, request_id=request_id, offer=offer)
        return offering.answer(*await judging.record_and_try(self._database.write, record, workflow_id))

    async def judge(self, workflow_id: str, offer: Offer) -> OfferAnswer:
        request_id = handoff_id_of(workflow_id)
        return offering.answer(
            *await judging.judge(self._database, offer.project_id, request_id, workflow_id)
        )

    async def record_accept(self, workflow_id: str, accept: Accept) -> Handoff:
        return await self._database.write(
            deciding.by_person,
            accept.address,
            Decision(Status.ACCEPTED, Actor.user(accept.user_id), "api"),
            workflow_id,
        )

    async def provision(self, workflow_id: str) -> OfferAnswer:
        return _answer(await self._effects.provision_repository(workflow_id, _ATTEMPT))

    async def activate(self, workflow_id: str) -> OfferAnswer:
        return _answer(await self._effects.activate(workflow_id, _ATTEMPT))


def _answer(work: WorkflowState) -> OfferAnswer:
    assert work.answer
    return work.answer
