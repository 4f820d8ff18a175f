"""The textbook workflow, in a file of its own because the sandbox imports it again for each run."""

from datetime import timedelta
from typing import Any

from temporalio import workflow

with workflow.unsafe.imports_passed_through():
    from benchmarks.peers.steps import Accept
    from domain.handoffs import Handoff, OfferAnswer, Stage, Status
    from domain.offers import Offer


@workflow.defn
class Textbook:
    def __init__(self) -> None:
        self._handoff: Handoff | None = None
        self._accept: Accept | None = None

    @workflow.run
    async def run(self, offer: Offer) -> None:
        handoff = await self._step("record_offer", offer)
        if handoff.verdict is None:
            handoff = await self._step("judge", offer)
        if handoff.status == Status.OFFERED:
            await workflow.wait_condition(lambda: self._accept is not None)
            handoff = await self._step("record_accept", self._accept, result=Handoff)
        if handoff.stage == Stage.PROVISIONING:
            await self._step("provision")
        await self._step("activate")
        await workflow.wait_condition(workflow.all_handlers_finished)

    @workflow.update
    async def offered(self) -> OfferAnswer:
        handoff = await self._once_judged_and(Status.OFFERED, Stage.ACTIVE)
        assert isinstance(handoff, OfferAnswer)
        return handoff

    @workflow.update
    async def accept(self, accept: Accept) -> Handoff:
        self._accept = accept
        return await self._once_judged_and(*([Stage.ACTIVE] if accept.waits else Stage))

    async def _step(self, name: str, *args: Any, result: type[Handoff] = OfferAnswer) -> Handoff:
        handoff: Handoff = await workflow.execute_activity(
            name,
            args=[workflow.info().workflow_id, *args],
            result_type=result,
            start_to_close_timeout=timedelta(seconds=30),
        )
        self._handoff = handoff
        return handoff

    async def _once_judged_and(self, *states: str) -> Handoff:
        await workflow.wait_condition(
            lambda: bool(self._handoff and self._handoff.verdict and self._handoff.state in states)
        )
        assert self._handoff
        return self._handoff
