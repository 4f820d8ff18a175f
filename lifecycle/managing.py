"""Changing a project's repository and its git connections."""

from uuid import UUID

from domain.errors import Conflict
from domain.events import AuditType
from domain.handoffs import Actor
from domain.repositories import Location, Repository
from domain.roles import Role
from store import activations, audit, projects, repositories
from store.transaction import Tx


def adopt(tx: Tx, project_id: UUID, location: Location, user_id: str, given_branch: str | None) -> Repository:
    projects.lock_as(tx, project_id, user_id, Role.MAINTAINER)
    if adopted := repositories.adopt(tx, project_id, location, user_id):
        return _logged(tx, AuditType.REPOSITORY_ADOPTED, adopted, user_id)
    if (repository := repositories.get(tx, project_id)) is None:
        raise Conflict("repository_in_use", "Another project already has this repository.")
    if repository.url != location.url:
        raise Conflict("repository_exists", f"The project already has a repository: {repository.url}")
    if not given_branch or given_branch == repository.default_branch:
        return repository
    return _logged(
        tx, AuditType.REPOSITORY_CHANGED, repositories.set_branch(tx, project_id, given_branch), user_id
    )


def forget_repository(tx: Tx, project_id: UUID, user_id: str) -> None:
    projects.lock_as(tx, project_id, user_id, Role.MAINTAINER)
    if (repository := repositories.get(tx, project_id)) is None:
        return
    if repository.origin == "created":
        raise Conflict("repository_not_adopted", "Handoff made this repository, so it cannot be forgotten.")
    # Each attempt reads the repository anew, so the engine would be told of none.
    for each in activations.under_way(tx, project_id):
        if each.agent in (None, *tx.pipeline.repository_agents):
            what = tx.pipeline.name_of(each.agent) if each.agent else f"The {each.kind}"
            message = (
                f"{what} is still being started, and needs the repository. Try again when that has ended."
            )
            raise Conflict("start_in_progress", message)
    repositories.remove(tx, project_id)
    _logged(tx, AuditType.REPOSITORY_FORGOTTEN, repository, user_id)


def set_connection(tx: Tx, project_id: UUID, provider: str, user_id: str, *, exists: bool) -> None:
    projects.lock_as(tx, project_id, user_id, Role.MAINTAINER)
    if repositories.set_connection(tx, project_id, provider, user_id if exists else None):
        type = AuditType.CONNECTION_ADDED if exists else AuditType.CONNECTION_REMOVED
        audit.log(tx, project_id, type, Actor.user(user_id), provider=provider)


def _logged(tx: Tx, type: AuditType, repository: Repository, user_id: str) -> Repository:
    said = repository.model_dump(mode="json", include={"provider", "external_id", "default_branch"})
    audit.log(tx, repository.project_id, type, Actor.user(user_id), **said)
    return repository
