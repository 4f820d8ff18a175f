"""Opening a session, and changing a project's repository and who has which role."""

from uuid import UUID

from domain.errors import Conflict
from domain.projects import Session
from domain.repositories import Location, Repository
from domain.roles import ROLE_TO_DECIDE, Role, require
from store import activations, projects, repositories, sessions
from store.transaction import Tx


def open_session(tx: Tx, project_id: UUID, user_id: str, name: str | None) -> Session:
    projects.lock_as(tx, project_id, user_id, ROLE_TO_DECIDE)
    return sessions.create(tx, project_id, user_id, name)


def adopt(tx: Tx, project_id: UUID, location: Location, user_id: str, given_branch: str | None) -> Repository:
    projects.lock_as(tx, project_id, user_id, Role.MAINTAINER)
    repository = repositories.add(tx, project_id, location, "adopted", user_id) or repositories.get(
        tx, project_id
    )
    if repository is None:
        raise Conflict("repository_in_use", "Another project already has this repository.")
    if repository.url != location.url:
        raise Conflict("repository_exists", f"The project already has a repository: {repository.url}")
    return repositories.set_branch(tx, project_id, given_branch) if given_branch else repository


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


def set_connection(tx: Tx, project_id: UUID, provider: str, user_id: str, *, exists: bool) -> None:
    projects.lock_as(tx, project_id, user_id, Role.MAINTAINER)
    repositories.set_connection(tx, project_id, provider, user_id if exists else None)


def set_project_role(tx: Tx, project_id: UUID, user_id: str, role: Role | None, by: str) -> None:
    tx.lock_roles(projects.workspace_of(tx, project_id))
    projects.require_manager(tx, project_id, by)
    projects.set_project_role(tx, project_id, user_id, role)


def set_workspace_role(tx: Tx, workspace_id: UUID, user_id: str, role: Role | None, by: str) -> None:
    tx.lock_roles(workspace_id)
    require(projects.role_in_workspace(tx, workspace_id, by), Role.OWNER, "workspace")
    projects.set_workspace_role(tx, workspace_id, user_id, role)
    if not projects.has_owner(tx, workspace_id):
        raise Conflict("last_owner", "A workspace needs an owner. Make someone else an owner first.")
