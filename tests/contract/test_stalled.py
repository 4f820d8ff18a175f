"""A workflow that has work to do and does nothing is reset, and no other is."""

import asyncio
from contextlib import closing

from temporalio import workflow
from temporalio.worker import UnsandboxedWorkflowRunner, Worker

from delivery.resetting import revive
from domain.workflows import HANDOFF_WORKFLOW, TASK_QUEUE
from service import pipeline_file
from store.database import Database
from tests.support.project import ASYNC, ok
from tests.support.waiting import eventually
from tests.support.workflows import Workflow


@workflow.defn(name=HANDOFF_WORKFLOW)
class Astray:
    """It leaves a history that the real workflow cannot replay."""

    @workflow.run
    async def run(self, _):
        await workflow.sleep(3600)


def is_left_alone(run):
    async def look(client):
        url = run.project.deployment.settings["database_url"]
        with closing(Database(url, pipeline_file.load(None))) as database:
            await revive(client, database, run.id)

    before = run.describe().run_id
    run.with_client(look)
    return run.describe().run_id == before


def test_workflows_that_wait_for_a_person_or_for_the_engine_are_left_alone(project):
    project.engine_answers(lambda call: 503 if call.body["agent"] == "staff" else 400)
    waiting = Workflow.of(project, project.offer("arquiteto", source="qa"))
    retrying, failed = (
        Workflow.of(project, ok(project.decide("accept", project.offer(to), headers=ASYNC)))
        for to in ("staff", "qa")
    )
    eventually(lambda: retrying.describe().raw_description.pending_activities)
    eventually(lambda: failed.state()["stage"] == "failed")
    eventually(lambda: not any(map(Workflow.has_a_task, (waiting, retrying, failed))))

    assert all(map(is_left_alone, (waiting, retrying, failed)))
    project.engine_answers(200)


def test_a_workflow_that_waits_for_a_worker_is_left_alone_and_one_that_cannot_replay_goes_on(deploy):
    deployment = deploy()
    deployment.start("api")
    project = deployment.project()
    handoff = ok(project.decide("accept", project.offer(), headers=ASYNC))
    run = Workflow.of(project, handoff)
    eventually(lambda: not deployment.sql("SELECT FROM outbox"))
    assert is_left_alone(run)

    async def lead_astray(client):
        runner = UnsandboxedWorkflowRunner()
        async with Worker(client, task_queue=TASK_QUEUE, workflows=[Astray], workflow_runner=runner):
            await asyncio.to_thread(eventually, lambda: not run.has_a_task())

    run.with_client(lead_astray)
    deployment.start("worker")

    project.until(handoff, "active")
    assert len(project.engine_calls) == 1
