"""Where Temporal's defaults, and its clock, differ from Handoff's."""

import asyncio
from contextlib import closing
from datetime import datetime, timedelta

import pytest

from delivery import reconciler
from delivery.dispatcher import Dispatcher
from service import connections
from service.settings import Settings
from tests.support.waiting import eventually
from tests.support.workflows import Workflow


@pytest.mark.parametrize("letter", ["é", "🙂"])
def test_a_context_at_the_limit_passes_although_the_sdk_escapes_it_to_three_times_its_size(project, letter):
    context = {"text": letter * ((2**20 - len('{"text":""}')) // len(letter.encode()))}

    workflow = Workflow.offer(project, context=context)
    workflow.decide("accept")

    assert workflow.result()["stage"] == "active"
    assert project.engine_calls[0].body["context"] == context


def test_a_task_that_a_dead_worker_held_is_given_to_another_within_3_seconds(project):
    for workflow in (Workflow.of(project, project.offer()), Workflow.offer(project, "qa")):
        started = workflow.history().events[0].workflow_execution_started_event_attributes
        assert started.workflow_task_timeout.seconds == 3


def test_a_reconciler_whose_clock_is_ahead_still_sees_a_terminate(deploy, monkeypatch):
    class Ahead(datetime):
        @classmethod
        def now(cls, tz=None):
            return datetime.now(tz) + timedelta(hours=1)

    deployment = deploy()
    running = deployment.start("up")
    project = deployment.project()
    workflow = Workflow.of(project, project.offer())
    running.crash()
    workflow.terminate()
    monkeypatch.setattr(reconciler, "datetime", Ahead)
    settings = Settings(**deployment.settings)

    async def status_after_a_look():
        client = await connections.connect_temporal(settings)
        with closing(connections.open_database(settings)) as database:
            await reconciler.Reconciler(client, database, Dispatcher(client, database))._settle_stopped()
        return deployment.sql("SELECT status FROM handoffs")[0]["status"]

    eventually(lambda: asyncio.run(status_after_a_look()) == "withdrawn")
