"""Where the caller waits for the agent, Temporal hears of an accept while it is being stored."""

from contextlib import contextmanager

import pytest

from tests.support.project import ok, refusal
from tests.support.races import holding
from tests.support.waiting import eventually
from tests.support.workflows import Workflow

FAIL_THE_WRITE = """
    SELECT pg_cancel_backend(pid) FROM pg_locks WHERE NOT granted AND relation = 'activations'::regclass
    AND database = (SELECT oid FROM pg_database WHERE datname = current_database())"""


@contextmanager
def overtaken(project, *request):
    """The request's write is held up until its workflow's first step waits behind it."""
    with holding(project, "LOCK TABLE activations IN SHARE MODE") as line:
        answer = line.join(*request)
        line.until(2)
        assert project.engine_calls == []
        yield answer


def signals_in(workflow):
    events = workflow.history().events
    return [each for each in events if each.HasField("workflow_execution_signaled_event_attributes")]


@pytest.mark.parametrize("agent", ["staff", "arquiteto"])
def test_a_step_that_comes_before_the_accepts_commit_waits_for_it(project, agent):
    workflow = Workflow.of(project, offer := project.offer(agent))
    workflow.state()

    with overtaken(project, project.decide, "accept", offer) as answer:
        pass

    assert ok(answer.result())["status"] == "accepted" and workflow.result()["stage"] == "active"
    assert (len(project.engine_calls), signals_in(workflow)) == (1, [])


def test_a_workflow_that_starts_before_its_offers_commit_waits_for_it(project):
    project.cover_backlog()

    with overtaken(project, project.try_offer, "arquiteto") as answer:
        pass

    assert Workflow.of(project, ok(answer.result())).result()["stage"] == "active"
    assert project.event_types()[-3:] == ["handoff.accepted", "repository.provisioned", "agent.activated"]
    assert len(project.engine_calls) == 1


def test_an_accept_that_fails_to_commit_starts_nothing_and_can_be_made_again(project):
    workflow = Workflow.of(project, offer := project.offer())
    workflow.state()

    with overtaken(project, project.decide, "accept", offer) as answer:
        project.deployment.sql(FAIL_THE_WRITE)
        assert refusal(answer.result()) == (503, "database_unavailable")

    eventually(lambda: workflow.state()["status"] == "offered")
    assert (project.event_types(), project.engine_calls) == (["handoff.offered"], [])
    ok(project.decide("accept", offer))
    assert (workflow.result()["stage"], len(project.engine_calls)) == ("active", 1)


def test_an_offer_that_fails_to_commit_leaves_only_a_failed_workflow(project):
    async def of_the_project(client):
        return [each.id async for each in client.list_workflows(f"HandoffProject = '{project.id}'")]

    project.cover_backlog()

    with overtaken(project, project.try_offer, "arquiteto") as answer:
        project.deployment.sql(FAIL_THE_WRITE)
        assert refusal(answer.result()) == (503, "database_unavailable")

    [workflow_id] = eventually(lambda: Workflow(project, "").with_client(of_the_project))
    assert Workflow(project, workflow_id).failure().type == "not_found"
    assert (project.get(f"{project.session}/handoffs"), project.engine_calls) == ([], [])
    assert project.get(f"/projects/{project.id}/git/repository") is None
