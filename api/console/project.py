"""What the project and provisioning pages show."""

from collections import Counter
from datetime import datetime
from typing import Literal
from uuid import UUID

from api.access import Member
from domain.handoffs import Stage
from domain.projects import Project, Session
from domain.repositories import BOOTSTRAP_STEPS, Bootstrap, Provider, Repository
from domain.roles import ROLE_TO_DECIDE, Role, suffices
from domain.wire import Wire
from lifecycle import starting
from store import activations, backlog, console, projects, repositories
from store.transaction import Tx

_MODULES = 24


class SessionSummary(Session):
    waiting: int
    agents: list[str]


class Backlog(Wire):
    rules: int
    uncovered_count: int
    uncovered: list[str]


class Activation(Wire):
    session_id: UUID
    status: Literal["active", "closed"]
    stage: Stage
    last_error: str | None
    on_behalf_of: str
    created_at: datetime


class Execution(Wire):
    obstacles: list[str]
    modules: list[str]
    module_count: int
    latest: Activation | None


class ProjectPage(Wire):
    project: Project
    may_open_session: bool
    may_maintain: bool
    sessions: list[SessionSummary]
    session_count: int
    backlog: Backlog
    repository: Repository | None
    execution: Execution


class ProvisioningPage(Wire):
    project: Project
    may_maintain: bool
    repository: Repository | None
    under_way: bool
    bootstrap: Bootstrap
    steps: list[str]
    providers: list[Provider]


def page(tx: Tx, user: Member, session_limit: int, rule_limit: int) -> ProjectPage:
    project = projects.get(tx, user.project_id, user.id)
    rows, session_count = console.latest_sessions(tx, project.id, session_limit)
    waiting = Counter(session_id for _, session_id in console.pending_in_project(tx, project.id))
    live = sorted(console.live_in_project(tx, project.id))
    coverage = backlog.coverage(tx, project.id)
    return ProjectPage(
        project=project,
        may_open_session=suffices(project.my_role, ROLE_TO_DECIDE),
        may_maintain=suffices(project.my_role, Role.MAINTAINER),
        sessions=[
            SessionSummary(
                **vars(row),
                waiting=waiting[row.id],
                agents=[tx.pipeline.name_of(agent) for agent, session_id in live if session_id == row.id],
            )
            for row in rows
        ],
        session_count=session_count,
        backlog=Backlog(
            rules=len(coverage.rules),
            uncovered_count=coverage.uncovered_count,
            uncovered=[rule.title for rule in coverage.rules if not rule.covered][:rule_limit],
        ),
        repository=repositories.get(tx, project.id),
        execution=_execution(tx, project.id),
    )


def _execution(tx: Tx, project_id: UUID) -> Execution:
    # Activating names only the first obstacle. Someone who is planning wants both.
    obstacles = [each.problem.message for each in starting.why_no_execution(tx, project_id)]
    modules = backlog.module_names(tx, project_id) or []
    latest = console.latest_execution(tx, project_id)
    return Execution(
        obstacles=obstacles,
        modules=modules[:_MODULES],
        module_count=len(modules),
        latest=latest
        and Activation(
            **vars(latest),
            session_id=latest.facts.session_id,
            status="active" if latest.facts.session_open else "closed",
        ),
    )


def provisioning(tx: Tx, user: Member) -> ProvisioningPage:
    project = projects.get(tx, user.project_id, user.id)
    return ProvisioningPage(
        project=project,
        may_maintain=suffices(project.my_role, Role.MAINTAINER),
        under_way=any(each.stage == Stage.PROVISIONING for each in activations.under_way(tx, project.id)),
        repository=repositories.get(tx, project.id),
        bootstrap=repositories.bootstrap(tx, project.id),
        steps=list(BOOTSTRAP_STEPS),
        providers=[each for each in Provider if each != Provider.LOCAL or user.services.adopt_dir],
    )
