"""The least that Temporal costs while provisioning and activation are activities. No crash is survived.

Temporal is told even before the transaction begins, and all else passes through memory: there is no outbox,
no listener, no reconciler, no label and no payload.
"""

import asyncio
from collections.abc import AsyncIterator, Coroutine
from contextlib import asynccontextmanager
from datetime import timedelta
from typing import Any

from fastapi import APIRouter
from temporalio import activity, workflow
from temporalio.client import Client, WorkflowUpdateStage
from temporalio.worker import UnsandboxedWorkflowRunner, Worker

from benchmarks.peers.front import routes_to
from benchmarks.peers.steps import Accept, Steps
from domain.handoffs import Handoff, OfferAnswer, Stage, Status
from domain.offers import Offer
from domain.workflows import TASK_QUEUE
from service.connections import connect_temporal
from service.settings import Settings

_LIMIT = timedelta(seconds=10)


@workflow.defn
class Lean:
    is_accepted = False

    @workflow.run
    async def run(self) -> None:
        if not await workflow.execute_local_activity("provision", start_to_close_timeout=_LIMIT):
            await workflow.wait_condition(lambda: self.is_accepted)
        await workflow.execute_local_activity("activate", start_to_close_timeout=_LIMIT)

    @workflow.update
    def accept(self) -> None:
        self.is_accepted = True


class Leanest:
    def __init__(self, client: Client, steps: Steps) -> None:
        self._client = client
        self._steps = steps
        self._running: set[asyncio.Task[Any]] = set()
        # By workflow: the transaction that its next activity waits for, and the end that its caller does.
        self._stored: dict[str, asyncio.Task[Handoff]] = {}
        self._active: dict[str, asyncio.Future[OfferAnswer]] = {}

    async def offer(self, workflow_id: str, offer: Offer) -> OfferAnswer:
        active = self._active[workflow_id] = asyncio.Future()
        self._begin(
            self._client.start_workflow(
                Lean.run, id=workflow_id, task_queue=TASK_QUEUE, request_eager_start=True
            )
        )
        stored = self._stored[workflow_id] = self._begin(self._steps.record_offer(workflow_id, offer))
        return await (stored if (await stored).status == Status.OFFERED else active)

    async def accept(self, workflow_id: str, accept: Accept) -> Handoff:
        active, handle = self._active[workflow_id], self._client.get_workflow_handle(workflow_id)
        self._begin(handle.start_update(Lean.accept, wait_for_stage=WorkflowUpdateStage.ACCEPTED))
        stored = self._stored[workflow_id] = self._begin(self._steps.record_accept(workflow_id, accept))
        return await (active if accept.waits else stored)

    @activity.defn
    async def provision(self) -> bool:
        handoff = await self._stored.pop(workflow_id := str(activity.info().workflow_id))
        if handoff.stage == Stage.PROVISIONING:
            await self._steps.provision(workflow_id)
        return handoff.status != Status.OFFERED

    @activity.defn
    async def activate(self) -> None:
        if stored := self._stored.pop(workflow_id := str(activity.info().workflow_id), None):
            await stored
        self._active.pop(workflow_id).set_result(await self._steps.activate(workflow_id))

    def _begin(self, work: Coroutine[Any, Any, Any]) -> asyncio.Task[Any]:
        self._running.add(task := asyncio.create_task(work))
        task.add_done_callback(self._running.discard)
        return task


@asynccontextmanager
async def running(settings: Settings, steps: Steps) -> AsyncIterator[APIRouter]:
    client = await connect_temporal(settings)
    peer = Leanest(client, steps)
    async with Worker(
        client,
        task_queue=TASK_QUEUE,
        workflows=[Lean],
        activities=[peer.provision, peer.activate],
        workflow_runner=UnsandboxedWorkflowRunner(),
    ):
        yield routes_to(peer)
