"""A flood of waiting offers holds up neither accepted work nor other projects."""

import asyncio
from types import SimpleNamespace
from uuid import uuid4

from delivery.dispatcher import Dispatcher
from domain.workflows import WorkflowState
from store.transaction import Change
from tests.support.project import ok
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
    waiting, automatic = project.offer(), project.offer("arquiteto")
    ok(project.decide("accept", waiting))
    for handoff in (waiting, automatic):
        project.until(handoff, "active")

    assert priorities(project, waiting) == [4, 2]
    assert priorities(project, automatic) == [2, 2]


async def test_accepted_work_passes_the_line_and_no_project_fills_it():
    begun, temporal_answers = [], asyncio.Event()

    class Held(Dispatcher):
        async def deliver(self, change):
            begun.append(change.workflow_id)
            return await temporal_answers.wait()

    def commit(name, project_id, state):
        rest = {"title": name, "agent": "qa", "attempt": None, "open": True}
        work = WorkflowState(workflow_id=name, project_id=project_id, state=state, **rest)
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
