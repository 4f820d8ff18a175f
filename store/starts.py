"""What a person starts directly: an agent, provisioning, or execution. Each returns its job."""

from uuid import UUID

from sqlalchemy import func, select, update

from domain import execution
from domain.errors import Refusal
from domain.handoffs import Actor, Stage, Status
from domain.progress import JobKind
from domain.roles import ROLE_TO_DECIDE, Role
from store import backlog, decisions, handoffs, jobs, projects, repositories, schema, sessions
from store.transaction import Row, Tx


def agent(tx: Tx, project_id: UUID, session_id: UUID, agent: str, user_id: str) -> Row:
    agent = tx.pipeline.resolve(agent)
    projects.lock_as(tx, project_id, user_id, ROLE_TO_DECIDE)
    sessions.lock_open(tx, project_id, session_id)
    columns = schema.handoffs.c
    accepted = tx.first(
        handoffs.ROWS.where(columns.session_id == session_id, columns.to_agent == agent)
        .where(columns.status == Status.ACCEPTED)
        .order_by(columns.position.desc())
        .limit(1)
    )
    if not accepted and not tx.pipeline.starts_without_handoff(agent):
        message = (
            f"{tx.pipeline.name_of(agent)} starts only after a handoff to it is accepted in this session."
        )
        raise Refusal(403, "no_accepted_handoff", message)
    if under_way := jobs.live(tx, project_id, agent):
        return under_way
    if accepted:
        # Accepted and not live, so it failed. Its own workflow resumes it, provisioning first.
        user = Actor.user(user_id)
        decisions.retry(tx, accepted, user, None)
        return jobs.change(tx, accepted.id, actor=user.model_dump())
    decisions.make_way_for(tx, project_id, agent)
    stage = jobs.first_stage(tx, agent, repositories.get(tx, project_id) is not None)
    return jobs.start(
        tx, JobKind.AGENT, user_id, project_id=project_id, session_id=session_id, agent=agent, stage=stage
    )


def provisioning(tx: Tx, project_id: UUID, user_id: str) -> Row | None:
    """None where the project already has a repository."""
    projects.lock_as(tx, project_id, user_id, Role.MAINTAINER)
    if repositories.get(tx, project_id):
        return None
    if under_way := jobs.all_at(tx, project_id, JobKind.REPOSITORY, Stage.PROVISIONING):
        return under_way[0]
    return jobs.start(tx, JobKind.REPOSITORY, user_id, project_id=project_id, stage=Stage.PROVISIONING)


def why_no_execution(tx: Tx, project_id: UUID) -> Refusal | None:
    if backlog.module_names(tx, project_id) is None:
        return execution.no_module_map()
    return why_no_repository(tx, project_id)


def why_no_repository(tx: Tx, project_id: UUID) -> Refusal | None:
    columns = schema.handoffs.c
    # Read before the repository, so that a provisioning which ends in between is not taken for a failed one.
    states = tx.all(
        select(columns.to_agent, func.coalesce(schema.jobs.c.stage, columns.status))
        .outerjoin(schema.jobs, schema.jobs.c.id == columns.id)
        .where(columns.project_id == project_id, columns.to_agent.in_(tx.pipeline.doors))
        .distinct()
    )
    if repositories.get(tx, project_id):
        return None
    bootstrap = repositories.bootstrap_status(tx, project_id)
    return execution.why_no_repository(
        tx.pipeline, project_id, {(row[0], row[1]) for row in states}, bootstrap
    )


def execution_of(tx: Tx, project_id: UUID, budget: int | None, user_id: str) -> Row:
    projects.lock_as(tx, project_id, user_id, Role.MAINTAINER)
    if refusal := why_no_execution(tx, project_id):
        raise refusal
    stored = schema.projects.c.task_budget_micros
    budget = tx.scalar(
        update(schema.projects)
        .where(schema.projects.c.id == project_id)
        .values(task_budget_micros=stored if budget is None else budget)
        .returning(stored)
    )
    asked = {"modules": backlog.module_names(tx, project_id), "taskBudgetMicros": budget}
    under_way = jobs.all_at(tx, project_id, JobKind.EXECUTION, Stage.ACTIVATING)
    if under_way and under_way[-1].execution == asked:
        return under_way[-1]
    return jobs.start(
        tx,
        JobKind.EXECUTION,
        user_id,
        project_id=project_id,
        session_id=sessions.for_execution(tx, project_id, user_id).id,
        execution=asked,
        stage=Stage.ACTIVATING,
    )
