"""A worker that is short of CPU."""

import asyncio
import signal
import time
from itertools import accumulate

from temporalio.api.enums.v1 import EventType

from benchmarks.overload import throttled
from tests.support.project import ASYNC, ok
from tests.support.waiting import eventually

CHANGE_IN_HAND = {
    EventType.EVENT_TYPE_WORKFLOW_TASK_STARTED: 1,
    EventType.EVENT_TYPE_WORKFLOW_TASK_COMPLETED: -1,
    EventType.EVENT_TYPE_WORKFLOW_TASK_FAILED: -1,
    EventType.EVENT_TYPE_WORKFLOW_TASK_TIMED_OUT: -1,
}


def test_a_starved_worker_takes_few_tasks_of_a_backlog_at_once(deploy):
    deployment = deploy()
    deployment.start("api")
    worker, project = deployment.start("worker"), deployment.project()
    project.activate()
    worker.send_signal(signal.SIGSTOP)
    offers = [project.offer(f"agent-{number}") for number in range(40)]
    for offer in offers:
        ok(project.decide("accept", offer, headers=ASYNC))

    # On a machine that is itself starved, a quarter of the time may never be enough for ten.
    long_enough = time.monotonic() + 20
    with throttled(worker.pid, 0.25):
        eventually(lambda: len(project.engine_calls) > 10 or time.monotonic() > long_enough)
        starved_until = time.time_ns()

    for offer in offers:
        project.until(offer, "active")
    assert len({call.key for call in project.engine_calls}) == 41

    async def changes():
        client = await deployment.temporal()
        return [
            (event.event_time.ToNanoseconds(), CHANGE_IN_HAND.get(event.event_type, 0))
            for offer in offers
            async for event in client.get_workflow_handle(offer["workflowId"]).fetch_history_events()
        ]

    found = sorted(asyncio.run(changes()))
    assert sum(change > 0 for _, change in found) >= len(offers)
    in_hand = accumulate(change for at, change in found if at < starved_until)
    assert max(in_hand) <= 20
