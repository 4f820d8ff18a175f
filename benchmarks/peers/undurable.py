"""The steps one after another, with nothing to resume them after a crash: the work that all must do."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fastapi import APIRouter

from benchmarks.peers.front import routes_to
from benchmarks.peers.steps import Accept, Steps
from domain.handoffs import Handoff, OfferAnswer, Stage, Status
from domain.offers import Offer
from service.settings import Settings


class Undurable:
    def __init__(self, steps: Steps) -> None:
        self._steps = steps
        self._running: set[asyncio.Task[OfferAnswer]] = set()

    async def offer(self, workflow_id: str, offer: Offer) -> OfferAnswer:
        handoff = await self._steps.record_offer(workflow_id, offer)
        return handoff if handoff.status == Status.OFFERED else await self._start(workflow_id, handoff)

    async def accept(self, workflow_id: str, accept: Accept) -> Handoff:
        handoff = await self._steps.record_accept(workflow_id, accept)
        self._running.add(starting := asyncio.create_task(self._start(workflow_id, handoff)))
        starting.add_done_callback(self._running.discard)
        return await starting if accept.waits else handoff

    async def _start(self, workflow_id: str, handoff: Handoff) -> OfferAnswer:
        if handoff.stage == Stage.PROVISIONING:
            await self._steps.provision(workflow_id)
        return await self._steps.activate(workflow_id)


@asynccontextmanager
async def running(settings: Settings, steps: Steps) -> AsyncIterator[APIRouter]:
    yield routes_to(Undurable(steps))
