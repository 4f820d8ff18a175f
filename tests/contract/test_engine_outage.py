"""How often an engine that is down is called."""

from dataclasses import replace
from datetime import timedelta

import pytest
from temporalio.exceptions import ApplicationError
from temporalio.testing import ActivityEnvironment

from activities.activating import Activator
from activities.steps import Steps
from activities.volume import Volume
from service import connections
from service.settings import Settings
from service.worker import open_engine
from tests.support.engine import in_turn
from tests.support.project import ASYNC, ok, refusal
from tests.support.waiting import eventually
from tests.support.workflows import Workflow

LATER = (503, {"Retry-After": "600"})


def waiting_for_the_engine(project, handoff):
    ok(project.decide("accept", handoff, headers=ASYNC))
    eventually(lambda: project.read(handoff)["lastError"])
    return project.read(handoff)


@pytest.mark.parametrize(
    ("outage", "answer", "wait"),
    [
        (60, 503, None),  # The retry policy's own, of up to 8 s.
        (600, 503, 60),
        (86_400, 503, 300),
        (600, (503, {"Retry-After": "1"}), 60),
        (600, LATER, 600),
    ],
)
async def test_the_wait_grows_with_the_outage(project, outage, answer, wait):
    project.engine_answers(in_turn(503, LATER, answer))
    handoff = waiting_for_the_engine(project, project.offer())
    eventually(lambda: len(project.engine_calls) == 2)
    settings, attempt = Settings(**project.deployment.settings), ActivityEnvironment()
    attempt.info = replace(attempt.info, scheduled_time=attempt.info.started_time - timedelta(seconds=outage))
    database, engine = connections.open_database(settings), open_engine(settings)
    steps = Steps(database, Volume(settings.repositories, settings.home), Activator(database, engine), "")
    try:
        with pytest.raises(ApplicationError) as failed:
            await attempt.run(steps.activate, handoff["workflowId"], 1)
    finally:
        await engine.aclose()
        database.close()

    assert failed.value.next_retry_delay == (wait and timedelta(seconds=wait))


@pytest.mark.parametrize("by", ["handoff", "activation", "signal"])
def test_a_retry_calls_the_engine_at_once_under_the_same_key(project, by):
    project.engine_answers(in_turn(LATER, LATER, 200))
    handoff = waiting_for_the_engine(project, project.offer())
    retry = {
        "handoff": lambda: ok(project.decide("retry", handoff, headers=ASYNC)),
        "activation": lambda: ok(project.act_on(handoff, "retry", headers=ASYNC)),
        "signal": lambda: Workflow.of(project, handoff).signal("retry"),
    }[by]

    retry()
    eventually(lambda: len(project.engine_calls) == 2 and project.read(handoff)["lastError"], 20)
    retry()

    assert project.until(handoff, "active", 20)["activationId"] == handoff["activationId"]
    assert [call.key for call in project.engine_calls] == [handoff["activationId"]] * 3
    assert project.event_types() == ["handoff.offered", "handoff.accepted", "agent.activated"]
    assert refusal(project.decide("retry", handoff, user=project.member("developer")))[0] == 409
