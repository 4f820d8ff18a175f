"""The least that anything on Temporal can cost: an empty workflow, started eagerly and run to its end."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from uuid import uuid4

from fastapi import APIRouter
from temporalio import workflow
from temporalio.worker import UnsandboxedWorkflowRunner, Worker

from api.engines import EngineWithNoSession
from benchmarks.peers.steps import Steps
from domain.workflows import TASK_QUEUE
from service.connections import connect_temporal
from service.settings import Settings


@workflow.defn
class Empty:
    @workflow.run
    async def run(self) -> None:
        pass


@asynccontextmanager
async def running(settings: Settings, _: Steps) -> AsyncIterator[APIRouter]:
    client, router = await connect_temporal(settings), APIRouter()

    @router.post("/empty", status_code=201)
    async def empty(_: EngineWithNoSession) -> None:
        await client.execute_workflow(
            Empty.run, id=str(uuid4()), task_queue=TASK_QUEUE, request_eager_start=True
        )

    runner = UnsandboxedWorkflowRunner()
    async with Worker(client, task_queue=TASK_QUEUE, workflows=[Empty], workflow_runner=runner):
        yield router
