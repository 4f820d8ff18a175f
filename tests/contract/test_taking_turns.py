"""A flood of waiting offers holds up neither accepted work nor other projects."""

import asyncio
from contextlib import closing
from datetime import timedelta
from types import SimpleNamespace
from uuid import uuid4

import pytest

from delivery import reconciler, reminders
from delivery.dispatcher import Dispatcher
from service import pipeline_file
from store import outbox
from store.database import Database
from store.queues import NOTIFICATIONS, STOPS
from store.transaction import Change
from tests.support.project import ASYNC, ok
from tests.support.waiting import eventually
from tests.support.workflows import Workflow


def priorities(project, handoff):
    """Of the workflow, and then of each activity."""
    found = [
        attributes.priority
        for event in Workflow.of(project, handoff).history().events
        for attributes in (
            event.workflow_execution_started_event_attributes,
            event.activity_task_scheduled_event_attributes,
        )
        if attributes.ByteSize()
    ]
    assert {each.fairness_key for each in found} == {project.id}
    return [each.priority_key for each in found]


def test_temporal_is_told_what_goes_first_and_whose_it_is(project):
    project.cover_backlog()
    project.engine_answers(503)  # Only a second attempt goes through Temporal.
    waiting, automatic = project.offer(), project.offer("arquiteto", headers=ASYNC)
    ok(project.decide("accept", waiting, headers=ASYNC))
    for handoff in (waiting, automatic):
        eventually(lambda handoff=handoff: priorities(project, handoff)[1:])
    project.engine_answers(202)

    assert priorities(project, waiting) == [4, 2]
    assert priorities(project, automatic) == [2, 2]


async def test_accepted_work_passes_the_line_and_no_project_fills_it():
    begun, temporal_answers = [], asyncio.Event()

    class Held(Dispatcher):
        async def deliver(self, change):
            begun.append(change.workflow_id)
            return await temporal_answers.wait()

    def commit(name, project_id, state):
        work = SimpleNamespace(state=state, needs_judging=False, facts=SimpleNamespace(project_id=project_id))
        dispatcher.after_commit(SimpleNamespace(changes={name: Change(name, uuid4(), work)}))

    dispatcher, flooding = Held(None, None), uuid4()
    for _ in range(3000):
        commit("flood", flooding, "offered")
    commit("another project's", uuid4(), "offered")
    commit("accepted", flooding, "activating")

    await asyncio.sleep(0)
    assert begun == ["flood"] * 4 + ["accepted"]
    temporal_answers.set()
    await asyncio.gather(*dispatcher._in_flight)
    assert begun.index("another project's") == 33

    commit("later", flooding, "offered")
    await asyncio.gather(*dispatcher._in_flight)
    assert begun[-1] == "later"


@pytest.fixture
def backlog(deploy):
    """What an API leaves while Temporal and the workers are away."""
    deployment = deploy(webhook_url="http://127.0.0.1/never-called", webhook_secret="whsec_" + "A" * 32)
    deployment.start("api", temporal_namespace="absent")
    with closing(Database(deployment.settings["database_url"], pipeline_file.load(None))) as database:
        yield deployment.project(), deployment.project(), database


async def test_what_is_left_over_goes_accepted_work_first_and_by_project_in_turn(backlog):
    flooding, other, database = backlog
    flood = [flooding.offer(f"agent-{number}", context={"text": "\0"}) for number in range(12)]
    waiting = other.offer()
    ok(flooding.decide("accept", flood[-1], headers=ASYNC))

    first, *then = await database.read(outbox.left_over, timedelta(0), 3)

    assert first.workflow_id == flood[-1]["workflowId"]
    assert {each.workflow_id for each in then} == {flood[0]["workflowId"], waiting["workflowId"]}
    told = await database.write(NOTIFICATIONS.claim, 2, timedelta(minutes=1))
    assert {each.data["handoff"]["id"] for each in told} == {flood[0]["id"], waiting["id"]}

    for project, offers in ((flooding, flood[:-1]), (other, [waiting])):
        for offer in offers:
            ok(project.decide("accept", offer, headers=ASYNC))
        ok(project.post(f"{project.session}/close"))
    stops = await database.write(STOPS.claim, 2, timedelta(minutes=1))
    assert {each.data["projectId"] for each in stops} == {flooding.id, other.id}


async def test_a_workflow_that_is_only_behind_is_told_ever_less_often(backlog, monkeypatch):
    project, _, database = backlog
    ok(project.decide("accept", project.offer(), headers=ASYNC))
    clock = SimpleNamespace(monotonic=lambda: now)
    for module in (reconciler, reminders):
        monkeypatch.setattr(module, "time", clock)
    monkeypatch.setattr(reconciler, "_GRACE", timedelta(0))
    auditor, told_at = reconciler.Reconciler(await project.deployment.temporal(), database, None), []
    project.deployment.sql("DELETE FROM outbox")

    for now in range(0, 200, 5):
        await auditor._audit()
        told_at += [now] * len(project.deployment.sql("DELETE FROM outbox RETURNING 1"))

    assert told_at == [0, 10, 20, 40, 80, 140]


async def test_of_what_was_found_missing_together_accepted_work_is_due_first(backlog):
    *_, database = backlog
    await database.write(outbox.put_missing, dict.fromkeys(map(str, range(3000)), False) | {"accepted": True})

    while not (due := await database.read(outbox.left_over, timedelta(seconds=0.5), 16)):
        pass

    assert due[0].workflow_id == "accepted"
