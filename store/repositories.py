"""Which repository a project has, and which git credentials."""

from typing import Literal
from uuid import UUID

from sqlalchemy import bindparam, delete, exists, or_, select, update
from sqlalchemy.dialects.postgresql import insert

from domain.errors import Conflict
from domain.handoffs import UNDER_WAY
from domain.progress import JobKind
from domain.repositories import Bootstrap, Location, Repository
from domain.roles import Role
from store import projects
from store.schema import jobs, project_git_connections, project_repositories, repo_bootstraps
from store.transaction import Tx

_GET = select(project_repositories).where(project_repositories.c.project_id == bindparam("project"))
_ADD = insert(project_repositories).on_conflict_do_nothing().returning(project_repositories)
_CONNECTED = select(exists().where(project_git_connections.c.project_id == bindparam("project")))
# Ids are random, so the first few are a fair sample, and the primary key finds them at once.
_SOME_MADE = (
    select(project_repositories.c.url)
    .filter_by(origin="created")
    .order_by(project_repositories.c.project_id)
    .limit(15)
)


def some_made(tx: Tx) -> list[str]:
    """The URLs of a few of the repositories that Handoff made."""
    return [row.url for row in tx.all(_SOME_MADE)]


def get(tx: Tx, project_id: UUID) -> Repository | None:
    row = tx.first(_GET, project=project_id)
    return Repository(**row._asdict()) if row else None


def add(
    tx: Tx, project_id: UUID, location: Location, origin: Literal["created", "adopted"], user_id: str
) -> Repository | None:
    """None if the project has a repository, or another project has this local one."""
    row = tx.first(_ADD, project_id=project_id, origin=origin, provisioned_by=user_id, **vars(location))
    return Repository(**row._asdict()) if row else None


def adopt(
    tx: Tx, project_id: UUID, location: Location, user_id: str, given_branch: str | None = None
) -> Repository:
    projects.lock_as(tx, project_id, user_id, Role.MAINTAINER)
    repository = add(tx, project_id, location, "adopted", user_id) or get(tx, project_id)
    if repository is None:
        raise Conflict("repository_in_use", "Another project already has this repository.")
    if repository.url != location.url:
        raise Conflict("repository_exists", f"The project already has a repository: {repository.url}")
    if given_branch in (None, repository.default_branch):
        return repository
    tx.execute(
        update(project_repositories).filter_by(project_id=project_id).values(default_branch=given_branch)
    )
    return repository.model_copy(update={"default_branch": given_branch})


def forget(tx: Tx, project_id: UUID, user_id: str) -> None:
    projects.lock_as(tx, project_id, user_id, Role.MAINTAINER)
    repository = get(tx, project_id)
    if repository is None:
        return
    if repository.origin == "created":
        raise Conflict("repository_not_adopted", "Handoff made this repository, so it cannot be forgotten.")
    # Each attempt reads the repository anew, so the engine would be told of none.
    needs_it = or_(jobs.c.kind != JobKind.AGENT, jobs.c.agent.in_(tx.pipeline.doors))
    if job := tx.first(
        select(jobs).where(jobs.c.project_id == project_id, jobs.c.stage.in_(UNDER_WAY), needs_it)
    ):
        what = tx.pipeline.name_of(job.agent) if job.agent else f"The {job.kind}"
        message = f"{what} is still being started, and needs the repository. Try again when that has ended."
        raise Conflict("start_in_progress", message)
    tx.execute(delete(project_repositories).filter_by(project_id=project_id))
    # A failure from before the adoption is no longer why the project has none.
    tx.execute(delete(repo_bootstraps).filter_by(project_id=project_id))
    tx.execute(insert(repo_bootstraps), project_id=project_id, status="forgotten", steps=[], attempts=0)


def bootstrap_status(tx: Tx, project_id: UUID) -> str | None:
    status: str | None = tx.scalar(select(repo_bootstraps.c.status).filter_by(project_id=project_id))
    return status


def bootstrap(tx: Tx, project_id: UUID) -> Bootstrap:
    row = tx.first(select(repo_bootstraps).where(repo_bootstraps.c.project_id == project_id))
    repository = get(tx, project_id)
    if repository and repository.origin == "adopted":
        return Bootstrap(status="adopted", steps=[], attempts=row.attempts if row else 0, last_error=None)
    if row is None or row.status == "forgotten":
        return Bootstrap(status="not_started", steps=[], attempts=0, last_error=None)
    return Bootstrap(**row._asdict())


def has_connection(tx: Tx, project_id: UUID) -> bool:
    return bool(tx.scalar(_CONNECTED, project=project_id))


def connect(tx: Tx, project_id: UUID, provider: str, user_id: str) -> None:
    projects.lock_as(tx, project_id, user_id, Role.MAINTAINER)
    statement = insert(project_git_connections).on_conflict_do_nothing()
    tx.execute(statement, project_id=project_id, provider=provider, connected_by=user_id)


def disconnect(tx: Tx, project_id: UUID, provider: str, user_id: str) -> None:
    projects.lock_as(tx, project_id, user_id, Role.MAINTAINER)
    tx.execute(delete(project_git_connections).filter_by(project_id=project_id, provider=provider))
