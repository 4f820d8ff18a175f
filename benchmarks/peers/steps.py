"""The work that every peer orchestrates: Handoff's own transactions, git code and engine client."""

from activities.activation import Activation
from activities.engine import Engine
from activities.provisioning import Provisioning
from activities.volume import Volume
from domain.handoffs import Handoff, OfferAnswer, Status
from domain.offers import Offer
from domain.progress import Progress, handoff_id_of
from domain.wire import Wire
from store import decisions, following, judging
from store.database import Database
from store.handoffs import Address
from store.transaction import Tx

# Nobody retries a failed handoff here.
_GENERATION = 1


class Accept(Wire):
    address: Address
    user_id: str
    # False under `Prefer: respond-async`: the answer is due once the decision is recorded.
    waits: bool


class Steps:
    """Each names its workflow as the transaction's own, so that no peer pays for Handoff's outbox."""

    def __init__(self, database: Database, volume: Volume, engine: Engine) -> None:
        self._database = database
        self._provisioning = Provisioning(database, volume)
        self._activation = Activation(database, engine)

    async def record_offer(self, workflow_id: str, offer: Offer) -> OfferAnswer:
        request_id = handoff_id_of(workflow_id)
        return (await self._database.write(following.record_offer, workflow_id, request_id, offer)).unwrap()

    async def judge(self, workflow_id: str, offer: Offer) -> OfferAnswer:
        request_id = handoff_id_of(workflow_id)
        return (await judging.judge(self._database, offer.project_id, request_id, workflow_id)).unwrap()

    async def record_accept(self, workflow_id: str, accept: Accept) -> Handoff:
        def decide(tx: Tx) -> Handoff:
            tx.own_workflow = workflow_id
            return decisions.by_person(tx, accept.address, Status.ACCEPTED, accept.user_id, None)

        return await self._database.write(decide)

    async def provision(self, workflow_id: str) -> OfferAnswer:
        return _answer(await self._provisioning.attempt(workflow_id, _GENERATION))

    async def activate(self, workflow_id: str) -> OfferAnswer:
        return _answer(await self._activation.attempt(workflow_id, _GENERATION))


def _answer(progress: Progress) -> OfferAnswer:
    assert progress.answer
    return progress.answer
