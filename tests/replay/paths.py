"""Every path through the workflows. `python -m tests.replay.paths` records a history of each."""

import asyncio
import gzip
from pathlib import Path
from tempfile import TemporaryDirectory

from domain.workflows import SHAPE
from tests.support.deployment import Deployment
from tests.support.engine import in_turn
from tests.support.project import ASYNC, ok
from tests.support.servers import running_servers
from tests.support.waiting import eventually
from tests.support.workflows import Workflow

HISTORIES = Path(__file__).with_name(f"shape-{SHAPE['shape']}")
PATHS = {}


def path(function):
    PATHS[function.__name__] = function
    return function


def waiting(project, to="staff", **more):
    workflow = Workflow.offer(project, to, **more)
    workflow.state()
    return workflow


def job(project):
    [row] = project.deployment.sql("SELECT workflow_id FROM activations WHERE project_id = %s", project.id)
    return Workflow(project, row["workflow_id"])


def calling_the_engine(project):
    project.engine_answers(503)
    workflow = waiting(project)
    workflow.decide("accept")
    eventually(lambda: project.engine_calls)
    return workflow


@path
def accepted_by_signal(project):
    workflow = waiting(project, "dev-lead", expiresInSeconds=3600)
    workflow.signal("accept", "malformed")
    workflow.decide("accept")
    return workflow


@path
def engine_slow_to_answer(project):
    workflow = waiting(project)
    project.engine_answers(
        lambda call: eventually(lambda: workflow.describe().raw_description.pending_activities) and 200
    )
    workflow.decide("accept")
    return workflow


@path
def accepted_over_http(project):
    offer = project.offer()
    workflow = Workflow.of(project, offer)
    workflow.state()
    ok(project.decide("accept", offer))
    return workflow


@path
def auto_accepted_directly(project):
    project.cover_backlog()
    return Workflow.offer(project, "arquiteto")


@path
def auto_accepted_over_http(project):
    project.cover_backlog()
    return Workflow.of(project, project.offer("arquiteto"))


@path
def rejected(project):
    workflow = waiting(project)
    workflow.decide("reject")
    return workflow


@path
def withdrawn(project):
    workflow = waiting(project)
    workflow.signal("withdraw")
    return workflow


@path
def expired(project):
    return Workflow.offer(project, expiresInSeconds=0.5)


@path
def superseded(project):
    workflow = waiting(project)
    project.offer(artifactId="newer")
    return workflow


@path
def repeated(project):
    project.offer("arquiteto")
    return Workflow.offer(project, "arquiteto")


@path
def refused(project):
    return Workflow.offer(project, "dev-api")


@path
def failed_and_retried(project):
    project.engine_answers(in_turn(422, 200))
    workflow = waiting(project)
    workflow.decide("accept")
    eventually(lambda: workflow.state()["stage"] == "failed")
    workflow.signal("retry")
    return workflow


@path
def provisioning_retried(project):
    project.repository_path.parent.mkdir(exist_ok=True)
    project.repository_path.write_text("in the way")
    workflow = waiting(project, "arquiteto")
    workflow.decide("accept")
    eventually(lambda: project.get(f"{project.path}/git/bootstrap")["attempts"] >= 2)
    project.repository_path.unlink()
    return workflow


@path
def closed_while_activating(project):
    workflow = calling_the_engine(project)
    workflow.decide("reject")
    eventually(lambda: project.events("handoff.decision_refused"))
    ok(project.post(f"{project.session}/close"))
    return workflow


@path
def cancelled_while_waiting(project):
    workflow = waiting(project)
    workflow.cancel()
    return workflow


@path
def cancelled_while_activating(project):
    workflow = calling_the_engine(project)
    workflow.cancel()
    return workflow


@path
def step_retried_as_an_ordinary_activity(project):
    workflow = waiting(project)
    project.deployment.sql("ALTER TABLE taken_signals RENAME TO away")
    try:
        workflow.signal("withdraw")
        eventually(lambda: workflow.describe().raw_description.pending_activities)
    finally:
        project.deployment.sql("ALTER TABLE away RENAME TO taken_signals")
    return workflow


@path
def continued_as_new(project):
    workflow = waiting(project)
    first_run = workflow.describe().run_id

    async def flood(handle):
        while (await handle.describe()).run_id == first_run:
            await asyncio.gather(*(handle.signal("retry") for _ in range(20)))
            await handle.query("state")  # A run cannot end while signals keep coming.

    workflow.with_handle(flood)
    workflow.with_handle = lambda work: workflow.with_client(
        lambda client: work(client.get_workflow_handle(workflow.id, run_id=first_run))
    )
    return workflow


def awaited(project):
    workflow = waiting(project, waitFor="completed")
    workflow.decide("accept")
    eventually(lambda: workflow.state()["stage"] == "active")
    return workflow


@path
def awaited_until_completed(project):
    ok(project.report((workflow := awaited(project)).state(), "complete", output={"done": True}))
    return workflow


@path
def awaited_until_stopped(project):
    (workflow := awaited(project)).signal("stop")
    return workflow


@path
def agent_started_directly(project):
    ok(project.post(f"{project.session}/agents/criativo/start", headers=ASYNC))
    return job(project)


@path
def provisioned_by_hand(project):
    ok(project.post(f"{project.path}/git/local/repository"))
    return job(project)


@path
def execution_started(project):
    project.add_module_map()
    ok(project.post(f"{project.path}/git/github/repository/adopt", {"externalId": "acme/shop"}))
    ok(project.post(f"{project.path}/execution/activate"))
    return job(project)


def record(deployment, name):
    workflow = PATHS[name](deployment.project())
    eventually(lambda: workflow.status() not in (None, "RUNNING"))
    history = workflow.history()
    for event in history.events:
        _forget_the_machine(event)
    return history


def _forget_the_machine(message):
    for field, value in message.ListFields():
        if field.name in ("identity", "stack_trace"):
            message.ClearField(field.name)
        elif field.name == "task_queue":
            value.name = "handoffs"
        elif hasattr(value, "ListFields"):
            _forget_the_machine(value)


if __name__ == "__main__":
    HISTORIES.mkdir(exist_ok=True)
    with (
        TemporaryDirectory() as folder,
        running_servers(Path(folder)) as servers,
        Deployment(Path(folder), servers) as own,
    ):
        own.start("up")
        # A history stands for the running workflows of its shape, so none is replaced while the shape stays.
        for name in PATHS:
            if not (file := HISTORIES / f"{name}.json.gz").exists():
                file.write_bytes(gzip.compress(record(own, name).to_json().encode(), mtime=0))
