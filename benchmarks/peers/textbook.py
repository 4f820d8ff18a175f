"""Temporal the textbook way: a default worker, an ordinary activity for each step, updates for answers."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass

from fastapi import APIRouter
from temporalio import activity
from temporalio.client import Client, WithStartWorkflowOperation
from temporalio.common import WorkflowIDConflictPolicy
from temporalio.worker import Worker

from benchmarks.peers.front import routes_to
from benchmarks.peers.steps import Accept, Steps
from benchmarks.peers.textbook_workflow import Textbook
from domain.handoffs import Handoff, OfferAnswer
from domain.offers import Offer
from domain.workflows import TASK_QUEUE
from service.connections import connect_temporal
from service.settings import Settings


@dataclass
class OnTemporal:
    client: Client

    async def offer(self, workflow_id: str, offer: Offer) -> OfferAnswer:
        start = WithStartWorkflowOperation(
            Textbook.run,
            offer,
            id=workflow_id,
            task_queue=TASK_QUEUE,
            id_conflict_policy=WorkflowIDConflictPolicy.FAIL,
        )
        return await self.client.execute_update_with_start_workflow(
            Textbook.offered, start_workflow_operation=start
        )

    async def accept(self, workflow_id: str, accept: Accept) -> Handoff:
        return await self.client.get_workflow_handle(workflow_id).execute_update(Textbook.accept, accept)


@asynccontextmanager
async def running(settings: Settings, steps: Steps) -> AsyncIterator[APIRouter]:
    names = ("record_offer", "judge", "record_accept", "provision", "activate")
    for name in names:
        activity.defn(getattr(Steps, name))
    client = await connect_temporal(settings)
    activities = [getattr(steps, name) for name in names]
    async with Worker(client, task_queue=TASK_QUEUE, workflows=[Textbook], activities=activities):
        yield routes_to(OnTemporal(client))
