"""The first call to the engine begins in a local activity. It must still be made once, and show."""

import asyncio
from contextlib import aclosing, closing
from dataclasses import replace
from threading import Event
from unittest.mock import patch

import pytest
from temporalio.exceptions import ApplicationError
from temporalio.testing import ActivityEnvironment

from activities import activating
from activities.activating import Activator
from service import connections
from service.settings import Settings
from service.worker import open_engine
from tests.support.project import ASYNC, ok
from tests.support.waiting import PATIENCE_SECONDS, eventually
from tests.support.workflows import Workflow


def pending(workflow):
    return workflow.describe().raw_description.pending_activities


def test_a_slow_call_is_joined_by_an_ordinary_activity_and_made_once(project):
    release = Event()
    project.engine_answers(lambda call: release.wait(PATIENCE_SECONDS) and 200)
    workflow = Workflow.of(project, offer := project.offer())
    ok(project.decide("accept", offer, headers=ASYNC))

    [shown] = eventually(lambda: pending(workflow))
    eventually(lambda: pending(workflow)[0].HasField("last_heartbeat_time"))
    release.set()

    assert shown.activity_type.name == "activate"
    assert workflow.result()["stage"] == "active" and len(project.engine_calls) == 1


def test_a_first_call_that_is_put_off_shows_and_is_not_made_again_early(project):
    project.engine_answers((503, {"Retry-After": "600"}))
    workflow = Workflow.of(project, offer := project.offer())
    ok(project.decide("accept", offer, headers=ASYNC))

    eventually(lambda: [each for each in pending(workflow) if "503" in each.last_failure.message])

    assert len(project.engine_calls) == 1
    ok(project.decide("stop", offer))


async def test_another_worker_does_not_repeat_a_call_that_has_outlived_its_local_activity(deploy):
    deployment, release = await asyncio.to_thread(deploy), Event()
    deployment.start("api")
    project = deployment.project()
    project.engine_answers(lambda call: release.wait(PATIENCE_SECONDS) and 200)
    offer = ok(project.decide("accept", project.offer(), headers=ASYNC))
    settings, local, ordinary = Settings(**deployment.settings), ActivityEnvironment(), ActivityEnvironment()
    local.info = replace(local.info, is_local=True)

    with closing(connections.open_database(settings)) as database:
        async with aclosing(open_engine(settings)) as engine, aclosing(Activator(database, engine)) as first:
            other = Activator(database, engine)
            for attempt, worker, why in (
                (local, first, "in_flight"),
                (ordinary, other, "queued"),
                (local, other, "queued"),
            ):
                with pytest.raises(ApplicationError) as failed:
                    await attempt.run(worker.activate, offer["workflowId"], 1)
                assert failed.value.type == why
            await asyncio.to_thread(eventually, lambda: project.engine_calls)
            release.set()
        assert (await ordinary.run(other.activate, offer["workflowId"], 1)).state == "active"
    assert len(project.engine_calls) == 1


async def test_a_call_outlasts_an_activity_that_temporal_gave_up_on(deploy):
    deployment, release = await asyncio.to_thread(deploy), Event()
    deployment.start("api")
    project = deployment.project()
    project.engine_answers(lambda call: release.wait(PATIENCE_SECONDS) and 200)
    step = ok(project.decide("accept", project.offer(), headers=ASYNC))["workflowId"], 1
    settings, timed_out = Settings(**deployment.settings), ActivityEnvironment()
    is_held = "SELECT FROM activations WHERE held_until > clock_timestamp()"

    with closing(connections.open_database(settings)) as database:
        async with aclosing(open_engine(settings)) as engine, aclosing(Activator(database, engine)) as ours:
            calling = asyncio.create_task(timed_out.run(ours.activate, *step))
            await asyncio.to_thread(eventually, lambda: project.engine_calls and deployment.sql(is_held), 20)
            timed_out.cancel()
            await asyncio.wait([calling])

            with pytest.raises(ApplicationError, match="another worker"):
                await ActivityEnvironment().run(Activator(database, engine).activate, *step)
            joining = asyncio.create_task(ActivityEnvironment().run(ours.activate, *step))
            release.set()
            assert (await joining).state == "active"
    assert len(project.engine_calls) == 1


async def test_a_slow_call_that_fails_leaves_no_hold_to_wait_out(deploy):
    deployment = await asyncio.to_thread(deploy)
    deployment.start("api")
    project, is_held = deployment.project(), "SELECT FROM activations WHERE held_until > clock_timestamp()"
    project.engine_answers(lambda call: eventually(lambda: deployment.sql(is_held)) and 503)
    step = ok(project.decide("accept", project.offer(), headers=ASYNC))["workflowId"], 1
    settings = Settings(**deployment.settings)

    with (
        closing(connections.open_database(settings)) as database,
        patch.object(activating, "_RENEW_SECONDS", 60),
    ):
        async with aclosing(open_engine(settings)) as engine:
            with pytest.raises(ApplicationError, match="503"):
                await ActivityEnvironment().run(Activator(database, engine).activate, *step)

    assert deployment.sql(is_held) == []


def test_an_update_that_claims_an_accept_starts_nothing(project):
    workflow = Workflow.of(project, offer := project.offer())
    claim = {"workflowId": workflow.id, "projectId": project.id, "title": "", "agent": "staff", "attempt": 1}

    for lie in ({"state": "activating", "open": True}, {"state": "active", "open": False}):
        workflow.with_handle(lambda handle, lie=lie: handle.execute_update("accepted", claim | lie))
        eventually(lambda: workflow.state()["status"] == "offered")

    assert (workflow.status(), project.engine_calls) == ("RUNNING", [])
    ok(project.decide("accept", offer))
    assert workflow.result()["stage"] == "active"
