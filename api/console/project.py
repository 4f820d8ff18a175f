"""What the project and provisioning pages show."""

from collections import Counter

from api.access import Member
from api.console import execution
from domain.projects import Project, Session
from domain.repositories import BOOTSTRAP_STEPS, Bootstrap, Provider, Repository
from domain.roles import ROLE_TO_DECIDE, Role, suffices
from domain.wire import Wire
from store import backlog, projects, repositories
from store.console import attention
from store.console import project as stored
from store.transaction import Tx


class SessionSummary(Session):
    waiting: int
    troubled: int
    # Those that are active or being started, unless that is stuck.
    agents: list[str]


class Backlog(Wire):
    rules: int
    uncovered_count: int
    uncovered: list[str]


class ProjectPage(Wire):
    project: Project
    may_open_session: bool
    may_maintain: bool
    sessions: list[SessionSummary]
    session_count: int
    backlog: Backlog
    repository: Repository | None
    execution: execution.Execution


class ProvisioningPage(Wire):
    project: Project
    may_maintain: bool
    repository: Repository | None
    under_way: bool
    bootstrap: Bootstrap
    steps: list[str]
    providers: list[Provider]
    # Where the repository is made. Only for those who could have it mended.
    folder: str | None


def page(tx: Tx, user: Member, session_limit: int, rule_limit: int) -> ProjectPage:
    project = projects.get(tx, user.project_id, user.id)
    rows, session_count = stored.latest_sessions(tx, project.id, session_limit)
    needs = Counter(
        (each.session_id, each.need == "offered")
        for each in attention.find(tx, user.id, project_id=project.id)
    )
    live = sorted({each[:2] for each in stored.live(tx, project.id) if each.state != "stuck"})
    tally = backlog.coverage_tally(tx, project.id)
    return ProjectPage(
        project=project,
        may_open_session=suffices(project.my_role, ROLE_TO_DECIDE),
        may_maintain=suffices(project.my_role, Role.MAINTAINER),
        sessions=[
            SessionSummary(
                **vars(row),
                waiting=needs[str(row.id), True],
                troubled=needs[str(row.id), False],
                agents=[tx.pipeline.name_of(agent) for agent, session_id in live if session_id == row.id],
            )
            for row in rows
        ],
        session_count=session_count,
        backlog=Backlog(
            rules=tally.rules,
            uncovered_count=tally.uncovered,
            uncovered=backlog.uncovered_titles(tx, project.id, rule_limit) if tally.uncovered else [],
        ),
        repository=repositories.get(tx, project.id),
        execution=execution.panel(tx, project),
    )


def provisioning(tx: Tx, user: Member) -> ProvisioningPage:
    project = projects.get(tx, user.project_id, user.id)
    may_maintain = suffices(project.my_role, Role.MAINTAINER)
    return ProvisioningPage(
        project=project,
        may_maintain=may_maintain,
        under_way=repositories.is_being_made(tx, project.id),
        repository=repositories.get(tx, project.id),
        bootstrap=repositories.bootstrap(tx, project.id),
        steps=list(BOOTSTRAP_STEPS),
        providers=[each for each in Provider if each != Provider.LOCAL or user.services.adopt_dir],
        folder=str(user.services.repos_dir / str(project.id)) if may_maintain else None,
    )
