"""Postgres or Temporal is put back to an earlier copy while Handoff runs."""

import asyncio

import pytest

from tests.support import servers
from tests.support.project import ASYNC, ok
from tests.support.waiting import eventually
from tests.support.workflows import Workflow
from tests.survival.mishaps import copy_data


def with_copy(server, source, target):
    asyncio.run(server.stop())
    copy_data(source, target)
    servers.start(server)


@pytest.mark.timeout(400)
def test_handoffs_go_on_when_either_side_goes_back_in_time(expendable, tmp_path):
    expendable.start("up")
    postgres, temporal = expendable.servers.postgres, expendable.servers.temporal
    ended, failed, late = (expendable.project() for _ in range(3))
    for project in (ended, failed, late):
        project.engine_answers(503)
    under_way = [ok(each.decide("accept", each.offer(), headers=ASYNC)) for each in (ended, failed)]
    waiting, accepted, rejected = ended.offer("qa"), late.offer(), late.offer("qa")
    eventually(lambda: not expendable.sql("SELECT FROM outbox"))

    with_copy(postgres, postgres.data, tmp_path / "earlier-postgres")
    ended.engine_answers(200)
    failed.engine_answers(400)
    ok(ended.decide("reject", waiting))
    assert Workflow.of(ended, under_way[0]).result()["stage"] == "active"
    eventually(lambda: Workflow.of(failed, under_way[1]).state()["stage"] == "failed")
    failed.engine_answers(200)
    with_copy(postgres, tmp_path / "earlier-postgres", postgres.data)

    for project, handoff in zip((ended, failed), under_way, strict=True):
        project.until(handoff, "active")
        assert len({call.key for call in project.engine_calls}) == 1
    eventually(lambda: Workflow.of(ended, waiting).status() == "RUNNING")

    with_copy(temporal, temporal.data, tmp_path / "earlier-temporal")
    ok(late.decide("accept", accepted, headers=ASYNC))
    ok(late.decide("reject", rejected))
    eventually(lambda: late.engine_calls and not expendable.sql("SELECT FROM outbox"))
    with_copy(temporal, tmp_path / "earlier-temporal", temporal.data)
    late.engine_answers(200)

    late.until(accepted, "active")
    assert Workflow.of(late, rejected).result()["status"] == "rejected"


def wait_with_an_activity(project, handoff):
    """Its last task then leaves no command that would schedule the activity again."""
    workflow = Workflow.of(project, handoff)
    eventually(lambda: workflow.describe().raw_description.pending_activities)
    workflow.signal("refresh")
    eventually(lambda: not workflow.has_a_task())


def test_a_worker_that_remembers_more_than_temporal_does_still_starts_the_agents(expendable, tmp_path):
    expendable.start("up")
    temporal = expendable.servers.temporal
    project, retrying = expendable.project(), expendable.project()
    for each in (project, retrying):
        each.engine_answers(503)
    accepted, retried = project.offer(), ok(retrying.decide("accept", retrying.offer(), headers=ASYNC))
    wait_with_an_activity(retrying, retried)
    assert Workflow.of(project, accepted).state()["status"] == "offered"

    with_copy(temporal, temporal.data, tmp_path / "earlier")
    ok(project.decide("accept", accepted, headers=ASYNC))
    # This one will show the right state, and wait for the wrong attempt.
    retrying.engine_answers(400)
    eventually(lambda: Workflow.of(retrying, retried).state()["stage"] == "failed")
    retrying.engine_answers(503)
    ok(retrying.decide("retry", retried, headers=ASYNC))
    wait_with_an_activity(project, accepted)
    wait_with_an_activity(retrying, retried)
    with_copy(temporal, tmp_path / "earlier", temporal.data)

    for each, handoff in ((project, accepted), (retrying, retried)):
        each.engine_answers(200)
        each.until(handoff, "active")
        assert len(each.events("agent.activated")) == 1
        assert Workflow.of(each, handoff).result()["stage"] == "active"
