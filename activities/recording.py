"""The steps that are one Postgres transaction each."""

from typing import Any
from uuid import UUID

from pydantic import ValidationError
from temporalio import activity

from activities.running import step
from domain.errors import InvalidInput
from domain.offers import Offer
from domain.progress import Progress, Step, handoff_id_of
from domain.signals import Signal
from store import following, judging, signals
from store.database import Database
from store.offers import Receipt


class Recording:
    def __init__(self, database: Database, signal_secret: str) -> None:
        self._database = database
        self._signal_secret = signal_secret

    @activity.defn(name=Step.RECORD_OFFER)
    async def record_offer(self, argument: Any) -> Progress:
        with step() as workflow_id:
            request_id = handoff_id_of(workflow_id)
            try:
                offer = Offer.model_validate(argument)
            except ValidationError as error:
                raise InvalidInput.from_errors(error.errors()) from None
            receipt = await self._database.write(following.record_offer, workflow_id, request_id, offer)
            return await self._progress_after(receipt)

    @activity.defn(name=Step.JUDGE)
    async def judge(self, project_id: UUID) -> Progress:
        with step() as workflow_id:
            receipt = await judging.judge(self._database, project_id, handoff_id_of(workflow_id), workflow_id)
            return await self._progress_after(receipt)

    @activity.defn(name=Step.APPLY_SIGNALS)
    async def apply_signals(self, received: list[Signal]) -> Progress:
        with step() as workflow_id:
            return await self._database.write(signals.apply, workflow_id, received, self._signal_secret)

    @activity.defn(name=Step.REFRESH)
    async def refresh(self) -> Progress:
        with step() as workflow_id:
            return await self._database.write(following.refresh, workflow_id)

    @activity.defn(name=Step.RECORD_CANCEL)
    async def record_cancel(self) -> Progress:
        with step() as workflow_id:
            return await self._database.write(following.record_stop, workflow_id, "cancelled")

    async def _progress_after(self, receipt: Receipt) -> Progress:
        answer = receipt.unwrap()
        progress = await self._database.read(following.progress, answer.workflow_id)
        # A repeat is answered with its own outcome and verdict, not those of the offer that it found.
        own = {"answer": answer} if answer.id != receipt.id else {}
        return progress.model_copy(update={"needs_judging": not receipt.judged, **own})
