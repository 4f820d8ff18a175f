"""What the provisioning and activation steps read before their effect, and record after it.

Each record takes the job as the step read it, and does nothing if the job has since moved on.
"""

from dataclasses import dataclass
from typing import Any
from uuid import uuid4

from sqlalchemy import func, select
from sqlalchemy.dialects.postgresql import insert

from domain.events import EventType
from domain.handoffs import PROVISIONER, Stage
from domain.progress import JobKind, Progress
from domain.repositories import BOOTSTRAP_STEPS, MAX_PROVISION_FAILURES, Location, Repository
from store import events, jobs, repositories, schema
from store.schema import project_repositories, repo_bootstraps
from store.transaction import Row, Tx

_repository = select(func.to_json(project_repositories.table_valued())).where(
    project_repositories.c.project_id == schema.jobs.c.project_id
)
_WITH_REPOSITORY = jobs.BY_WORKFLOW.add_columns(_repository.scalar_subquery().label("repository"))
_WITH_OFFER = _WITH_REPOSITORY.add_columns(
    *schema.handoffs.c["from_agent", "artifact_id", "context"]
).outerjoin(schema.handoffs, schema.handoffs.c.id == schema.jobs.c.handoff_id)
_attempt = insert(repo_bootstraps).values(attempts=1)
_NOTE_ATTEMPT = _attempt.on_conflict_do_update(
    index_elements=["project_id"],
    set_={
        "attempts": repo_bootstraps.c.attempts + 1,
        **{name: _attempt.excluded[name] for name in ("status", "steps", "last_error")},
    },
)


@dataclass(frozen=True)
class EngineCall:
    job: Row
    path: str
    body: dict[str, Any]
    # An earlier execution start is still under way. This one must not land before it.
    must_wait: bool = False


def due(tx: Tx, workflow_id: str, generation: int) -> Row | Progress:
    """The job and its project's repository, if provisioning is its next step. Otherwise, where it stands."""
    job = jobs.by_workflow(tx, workflow_id, _WITH_REPOSITORY)
    return job if jobs.is_at(job, Stage.PROVISIONING, generation) else jobs.progress(tx, job)


def engine_call(tx: Tx, workflow_id: str, generation: int) -> EngineCall | Progress:
    job = jobs.by_workflow(tx, workflow_id, _WITH_OFFER)
    if not jobs.is_at(job, Stage.ACTIVATING, generation):
        return jobs.progress(tx, job)
    session = f"/internal/sessions/{job.session_id}"
    body = {"projectId": job.project_id, "repository": job.repository and Repository(**job.repository)}
    if job.kind == JobKind.EXECUTION:
        line = jobs.all_at(tx, job.project_id, JobKind.EXECUTION, Stage.ACTIVATING)
        must_wait = bool(line) and line[0].id != job.id
        return EngineCall(job, f"{session}/execution/start", body | job.execution, must_wait)
    offer = {"fromAgent": job.from_agent, "artifactId": job.artifact_id, "context": job.context}
    return EngineCall(
        job, f"{session}/agent/start", body | {"agent": job.agent, "handoffId": job.handoff_id} | offer
    )


def _current(tx: Tx, read: Row) -> tuple[Row, bool]:
    tx.lock(read.project_id)
    job = jobs.by_workflow(tx, read.workflow_id)
    return job, jobs.is_at(job, read.stage, read.generation)


def record_provisioned(tx: Tx, read: Row, made: Location | None) -> tuple[Progress, bool]:
    """Also whether the project adopted another repository first, which leaves `made` unused."""
    job, still_due = _current(tx, read)
    unused = False
    # The folder is there whatever has become of the job, so its row is written either way.
    if made and repositories.add(tx, job.project_id, made, "created", job.on_behalf_of):
        steps = list(BOOTSTRAP_STEPS)
        tx.execute(_NOTE_ATTEMPT, project_id=job.project_id, status="done", steps=steps, last_error=None)
        _log(tx, job, EventType.PROVISIONED, steps=steps)
    elif existing := repositories.get(tx, job.project_id):
        unused = existing.origin == "adopted"
    return jobs.progress(tx, _after_provisioning(tx, job) if still_due else job), unused


def record_provision_failure(tx: Tx, read: Row, error: str) -> Progress:
    job, still_due = _current(tx, read)
    if not still_due:
        return jobs.progress(tx, job)
    if repositories.get(tx, job.project_id):
        return jobs.progress(tx, _after_provisioning(tx, job))
    job = jobs.change(tx, job.id, provision_failures=job.provision_failures + 1, last_error=error)
    gave_up = job.provision_failures >= MAX_PROVISION_FAILURES
    status = "failed" if gave_up else "retrying"
    tx.execute(_NOTE_ATTEMPT, project_id=job.project_id, status=status, steps=[], last_error=error)
    if gave_up:
        _log(tx, job, EventType.PROVISION_FAILED, origem="infra", error=error)
        job = jobs.fail(tx, job, error) if job.kind == JobKind.REPOSITORY else _after_provisioning(tx, job)
    return jobs.progress(tx, job)


def _after_provisioning(tx: Tx, job: Row) -> Row:
    if job.kind == JobKind.REPOSITORY:
        return jobs.succeed(tx, job)
    return jobs.change(tx, job.id, stage=Stage.ACTIVATING, last_error=None)


def _log(tx: Tx, job: Row, type: EventType, **payload: Any) -> None:
    if job.session_id:
        events.append(
            tx, job.session_id, type, PROVISIONER, events.about(job.handoff_id, job.agent) | payload
        )


def record_activated(tx: Tx, read: Row) -> Progress:
    job, still_due = _current(tx, read)
    return jobs.progress(tx, jobs.succeed(tx, job) if still_due else job)


def record_engine_refusal(tx: Tx, read: Row, error: str) -> Progress:
    job, still_due = _current(tx, read)
    # The engine would answer the old key with the same refusal, so a retry gets a new one.
    return jobs.progress(tx, jobs.fail(tx, job, error, engine_key=uuid4()) if still_due else job)


def record_engine_trouble(tx: Tx, read: Row, error: str) -> None:
    job, still_due = _current(tx, read)
    if still_due:
        jobs.change(tx, job.id, last_error=error)
