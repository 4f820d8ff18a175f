"""Postgres and Temporal are killed, on servers that the test has to itself."""

import shutil

from service.embedded.process import LOOPBACK, free_port
from tests.support import servers
from tests.support.git import BOOTSTRAPPED, inspect
from tests.support.project import ASYNC, ok, refusal
from tests.support.waiting import eventually
from tests.support.workflows import Workflow

PROVISIONED_AND_STARTED = ["handoff.offered", "handoff.accepted", "repository.provisioned", "agent.activated"]


def test_with_temporal_down_decisions_are_taken_and_later_carried_through(expendable):
    expendable.start("up")
    automatic, manual, other = (expendable.project() for _ in range(3))
    automatic.cover_backlog()
    earlier = manual.offer("dev-lead")
    Workflow.of(manual, earlier).state()
    servers.kill(expendable.servers.temporal)

    accepted = automatic.offer("arquiteto", headers=ASYNC)
    assert ok(manual.decide("accept", earlier))["stage"] == "provisioning"
    assert ok(other.decide("reject", other.offer()))["status"] == "rejected"
    brief = other.offer("qa", expiresInSeconds=0.1)
    assert ok(other.post(f"{other.session}/agents/criativo/start", headers=ASYNC))["status"] == "activating"
    assert refusal(expendable.http.get("/readyz")) == (503, "not_ready")
    ok(expendable.http.get("/healthz"))

    servers.start(expendable.servers.temporal)

    for project, handoff in ((automatic, accepted), (manual, earlier)):
        project.until(handoff, "active")
        assert project.event_types() == PROVISIONED_AND_STARTED
        assert len({call.key for call in project.engine_calls}) == 1
    other.until(brief, "expired")
    eventually(lambda: other.events("agent.activated"))
    eventually(lambda: not expendable.sql("SELECT FROM outbox"))


def test_with_postgres_down_requests_get_503_and_workflows_wait_without_growing(expendable):
    expendable.start("up")
    project, direct = expendable.project(), expendable.project()
    signalled = Workflow.offer(project, "arquiteto")
    signalled.state()
    servers.kill(expendable.servers.postgres)

    assert (
        refusal(project.try_offer())
        == refusal(project.request("GET", "/projects"))
        == (503, "database_unavailable")
    )
    signalled.decide("accept")
    started = Workflow.offer(direct)

    def attempts():
        pending = signalled.describe().raw_description.pending_activities
        return pending[0].attempt if pending else 0

    eventually(lambda: attempts() >= 2)
    length = signalled.describe().history_length
    eventually(lambda: attempts() >= 4)
    assert signalled.describe().history_length == length

    servers.start(expendable.servers.postgres)

    assert signalled.result()["stage"] == "active"
    assert project.event_types() == PROVISIONED_AND_STARTED
    assert project.get(f"{project.path}/git/bootstrap")["attempts"] == 1
    assert started.state()["status"] == "offered"


def test_an_engines_answer_that_postgres_missed_is_recorded_without_a_second_call(expendable):
    expendable.start("up")
    project = expendable.project()
    project.engine_answers(lambda call: servers.kill(expendable.servers.postgres) or 200)
    offer = project.offer()

    assert ok(project.decide("accept", offer))["status"] == "accepted"
    eventually(lambda: project.engine_calls and expendable.servers.postgres.process.returncode)
    servers.start(expendable.servers.postgres)

    project.until(offer, "active")
    assert len(project.engine_calls) == 1


def test_open_handoffs_are_rebuilt_when_temporals_data_is_deleted(expendable):
    expendable.start("up")
    project, stalled, refused = (expendable.project() for _ in range(3))
    finished, waiting = project.activate(), project.offer("arquiteto")
    stalled.engine_answers(503)
    under_way = ok(stalled.decide("accept", stalled.offer("dev-lead"), headers=ASYNC))
    refused.engine_answers(400)
    failed = ok(refused.decide("accept", refused.offer()))
    eventually(lambda: stalled.engine_calls)
    expiring = project.offer("qa", expiresInSeconds=8)
    eventually(lambda: not expendable.sql("SELECT FROM outbox"))

    temporal = expendable.servers.temporal
    servers.kill(temporal)
    shutil.rmtree(temporal.data)
    project.cover_backlog()
    stalled.engine_answers(200)
    refused.engine_answers(200)
    servers.start(temporal)

    stalled.until(under_way, "active")
    assert len({call.key for call in stalled.engine_calls}) == 1
    assert inspect(stalled.repository_path) == BOOTSTRAPPED
    project.until(expiring, "expired")
    rebuilt = Workflow.of(project, waiting)
    assert rebuilt.state()["status"] == "offered"
    rebuilt.decide("accept")
    assert rebuilt.result()["stage"] == "active"
    Workflow.of(refused, failed).signal("retry")
    refused.until(failed, "active")
    assert Workflow(project, finished["workflowId"]).status() is None
    assert [call.body["agent"] for call in project.engine_calls] == ["staff", "arquiteto"]


def test_accepted_and_overdue_handoffs_are_rebuilt_ahead_of_a_backlog(expendable):
    api = expendable.start("api", temporal_address=f"{LOOPBACK}:{free_port()}")
    project = expendable.project()
    backlog = [project.offer(f"agent-{number}") for number in range(100)]
    overdue = project.offer("qa", expiresInSeconds=0.01)
    accepted = ok(project.decide("accept", project.offer(), headers=ASYNC))
    api.crash()
    # As after a loss: every change counts as delivered, and Temporal knows of none.
    expendable.sql("DELETE FROM outbox")

    expendable.start("worker")

    assert Workflow.of(project, accepted).result()["stage"] == "active"
    assert Workflow.of(project, overdue).result()["status"] == "expired"
    began = sorted(Workflow.of(project, offer).describe().start_time for offer in backlog)
    assert all(Workflow.of(project, offer).describe().start_time < began[20] for offer in (accepted, overdue))
