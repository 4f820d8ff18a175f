"""Jobs: the provisioning and the call to the engine that follow a decision."""

from collections.abc import Sequence
from typing import Any
from uuid import UUID, uuid4

from sqlalchemy import Executable, bindparam, func, insert, select, text, update

from domain.errors import AgentAlreadyActive, NotFound
from domain.events import EventType
from domain.handoffs import UNDER_WAY, Actor, Stage
from domain.progress import JobKind, Progress, job_workflow_id
from store import events, handoffs, notifications, outbox
from store.schema import jobs
from store.transaction import Fact, Row, Tx

# The listener hears this, under the project's id, when a job that has no session ends.
ENDED = "job.ended"
ENDINGS = (
    ENDED,
    EventType.AGENT_ACTIVATED,
    EventType.AGENT_ACTIVATION_FAILED,
    EventType.EXECUTION_ACTIVATED,
    EventType.EXECUTION_ACTIVATION_FAILED,
)

_INSERT = insert(jobs).returning(jobs)
BY_WORKFLOW = select(jobs).where(jobs.c.workflow_id == bindparam("workflow"))
LIVE = select(jobs).where(
    jobs.c.project_id == bindparam("project"), jobs.c.agent == bindparam("agent"), jobs.c.live
)
_UPDATE = (
    update(jobs)
    .where(jobs.c.id == bindparam("job"))
    .values(updated_at=func.clock_timestamp())
    .returning(jobs)
)


def add(tx: Tx, kind: JobKind, actor: Actor, **values: Any) -> Row:
    agent_job = kind == JobKind.AGENT
    return tx.one(_INSERT, kind=kind, actor=actor.model_dump(), engine_key=uuid4(), live=agent_job, **values)


def start(tx: Tx, kind: JobKind, user_id: str, **values: Any) -> Row:
    """A job that a person asked for directly, with a workflow of its own."""
    job_id = uuid4()
    workflow_id = job_workflow_id(job_id)
    job = add(
        tx, kind, Actor.user(user_id), id=job_id, workflow_id=workflow_id, on_behalf_of=user_id, **values
    )
    outbox.put(tx, workflow_id, start=progress(tx, job))
    return job


def by_workflow(tx: Tx, workflow_id: str, query: Executable = BY_WORKFLOW) -> Row:
    job = tx.first(query, workflow=workflow_id)
    if job is None:
        raise NotFound("job")
    return job


def is_at(job: Row, stage: Stage, generation: int) -> bool:
    return (job.stage, job.generation) == (stage, generation)


def live(tx: Tx, project_id: UUID, agent: str) -> Row | None:
    return tx.first(LIVE, project=project_id, agent=agent)


def all_at(tx: Tx, project_id: UUID, kind: JobKind, stage: Stage) -> Sequence[Row]:
    """Oldest first."""
    query = select(jobs).filter_by(project_id=project_id, kind=kind, stage=stage)
    return tx.all(query.where(text("stage <> 'active'")).order_by(jobs.c.created_at))


def require_idle(tx: Tx, project_id: UUID, agent: str) -> None:
    if job := live(tx, project_id, agent):
        raise AgentAlreadyActive(agent, tx.pipeline.name_of(agent), job.session_id)


def first_stage(tx: Tx, agent: str, has_repository: bool) -> Stage:
    return Stage.PROVISIONING if agent in tx.pipeline.doors and not has_repository else Stage.ACTIVATING


def change(tx: Tx, job_id: UUID, **values: Any) -> Row:
    return tx.one(_UPDATE, job=job_id, **values)


def succeed(tx: Tx, job: Row) -> Row:
    job = change(tx, job.id, stage=Stage.ACTIVE, last_error=None, revive=False)
    if job.handoff_id:
        tx.facts.append(
            Fact(
                Fact.TIME_TO_ACTIVE,
                {"handoffId": str(job.id), "seconds": (job.updated_at - job.created_at).total_seconds()},
            )
        )
    _log_ending(tx, job)
    return job


def fail(tx: Tx, job: Row, error: str, **values: Any) -> Row:
    job = change(tx, job.id, stage=Stage.FAILED, last_error=error, live=False, revive=False, **values)
    _log_ending(tx, job)
    return job


def _log_ending(tx: Tx, job: Row) -> None:
    failed = job.stage == Stage.FAILED
    error = {"error": job.last_error} if failed else {}
    if job.kind == JobKind.AGENT:
        type = EventType.AGENT_ACTIVATION_FAILED if failed else EventType.AGENT_ACTIVATED
        payload = {**events.about(job.handoff_id, job.agent), "agent": job.agent, **error}
    elif job.kind == JobKind.EXECUTION:
        type = EventType.EXECUTION_ACTIVATION_FAILED if failed else EventType.EXECUTION_ACTIVATED
        payload = error or job.execution
    else:
        events.announce(tx, job.project_id, ENDED)
        return
    events.append(tx, job.session_id, type, Actor(**job.actor), payload)
    if job.handoff_id:
        notifications.queue(tx, type, job.handoff_id)


def progress(tx: Tx, job: Row) -> Progress:
    if job.handoff_id:
        return handoffs.progress(tx, handoffs.by_id(tx, job.handoff_id))
    what = tx.pipeline.name_of(job.agent) if job.agent else job.kind
    return Progress(
        workflow_id=job.workflow_id,
        project_id=job.project_id,
        title="Provision the repository" if job.kind == JobKind.REPOSITORY else f"Start {what}",
        agent=job.agent,
        state=job.stage,
        stage=job.stage,
        generation=job.generation,
        open=job.stage in UNDER_WAY,
    )
