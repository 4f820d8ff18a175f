"""`waitFor` through Temporal."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from uuid import uuid4

import pytest
from temporalio import workflow
from temporalio.exceptions import ChildWorkflowError
from temporalio.worker import UnsandboxedWorkflowRunner, Worker

from tests.support.project import ok
from tests.support.waiting import eventually
from tests.support.workflows import Workflow


@workflow.defn
class Parent:
    @workflow.run
    async def run(self, id: str, offer: dict):
        try:
            return (await workflow.execute_child_workflow("Handoff", offer, id=id, task_queue="handoffs"))[
                "output"
            ]
        except ChildWorkflowError as error:
            return f"{error.cause.type}: {error.cause.message}"


def as_child(project, act):
    child = Workflow(project, f"handoff-{uuid4()}")

    async def run(client):
        own = {"task_queue": f"parents-{uuid4()}"}
        async with Worker(
            client, workflows=[Parent], workflow_runner=UnsandboxedWorkflowRunner(), build_id="test", **own
        ):
            offer = child.argument() | {"waitFor": "completed"}
            return await asyncio.wait_for(
                client.execute_workflow(Parent.run, args=[child.id, offer], id=str(uuid4()), **own), 60
            )

    with ThreadPoolExecutor() as pool:
        outcome = pool.submit(child.with_client, run)
        eventually(child.status)
        act(child.state())
        return outcome.result()


def awaited(project):
    started = Workflow.offer(project, waitFor="completed")
    return started, ok(project.decide("accept", started.state()))


def shown(started):
    return started.describe().search_attributes["HandoffState"][0]


def test_a_parent_gets_its_childs_output(project):
    output = {"text": "é" * 300_000}

    def work(offer):
        ok(project.report(ok(project.decide("accept", offer)), "complete", output=output))

    assert as_child(project, work) == output


def test_a_parent_gets_a_failure_that_names_a_rejection(project):
    failure = as_child(project, lambda offer: ok(project.decide("reject", offer, {"note": "Too dear"})))
    assert failure == 'rejected: The offer to Staff was rejected with the note "Too dear".'


def test_the_workflow_shows_active_while_it_waits_and_takes_the_signal_stop(project):
    started, handoff = awaited(project)
    eventually(lambda: shown(started) == "active")
    assert started.status() == "RUNNING"

    started.signal("stop", {"note": "Enough"})

    assert (started.failure().type, started.failure().details[0]["id"]) == ("stopped", handoff["id"])
    assert shown(started) == "stopped"
    assert project.events("agent.stopped")[0]["actor"]["id"] == "temporal-operator"
    eventually(lambda: project.stops)


@pytest.mark.parametrize("how", ["refused", "reported"])
def test_a_failure_ends_the_run_and_a_retry_is_a_new_one(project, how):
    project.engine_answers(422 if how == "refused" else 202)
    started, handoff = awaited(project)
    if how == "reported":
        ok(project.report(handoff, "fail", error="No"))
    assert started.failure().type == "failed"
    project.engine_answers(202)

    ok(project.report(ok(project.decide("retry", handoff)), "complete", output=1))

    assert (started.result()["stage"], started.result()["output"]) == ("completed", 1)


def test_an_expiry_and_a_repeat_fail_it(project):
    assert (
        Workflow.offer(project, "qa", waitFor="completed", expiresInSeconds=0.1).failure().type == "expired"
    )
    pending = project.offer()
    repeat = Workflow.offer(project, waitFor="completed").failure()
    assert (repeat.type, repeat.details[0]["workflowId"]) == ("already_offered", pending["workflowId"])


@pytest.mark.parametrize("end", [Workflow.cancel, Workflow.terminate])
def test_ending_the_workflow_as_a_closing_parent_does_stops_the_agent(project, end):
    started, handoff = awaited(project)
    end(started)
    project.until(handoff, "stopped")
    assert eventually(lambda: project.stops)[0].body["reason"] == "workflow_ended"


def test_a_reset_gives_the_output_again_and_starts_nothing(project):
    started, handoff = awaited(project)
    ok(project.report(handoff, "complete", output=1))
    first = started.result()
    started.reset()
    assert (started.result(), len(project.engine_calls)) == (first, 1)
