"""Workspaces, projects, members and engine keys."""

from typing import Annotated
from uuid import UUID

from fastapi import APIRouter, Path, Query

from api import waiting
from api.access import (
    AnyUser,
    Maintainer,
    Viewer,
    WorkspaceId,
    WorkspaceMaintainer,
    WorkspaceOwner,
    WorkspaceViewer,
)
from api.inputs import ByCursor
from api.memberships import MemberManager, OwnerOfItsWorkspace
from api.openapi import KEYED
from domain.backlog import Coverage
from domain.errors import Refusal
from domain.projects import EngineKey, Membership, NewEngineKey, Project, ProjectMembership, Workspace
from domain.roles import Role
from domain.wire import Identifier, Page, Title, Wire
from lifecycle import teams
from store import backlog, engine_keys, members, projects

router = APIRouter(tags=["projects"])

UserId = Annotated[Identifier, Path(alias="userId")]


class Named(Wire):
    name: Title


class WithRole(Wire):
    role: Role


class Me(Wire):
    user_id: str
    may_create_workspaces: bool


@router.get("/me")
async def get_me(user: AnyUser) -> Me:
    return Me(user_id=user.id, may_create_workspaces=user.services.may_create_workspaces(user.id))


@router.get("/workspaces")
async def list_workspaces(user: AnyUser, window: ByCursor) -> Page[Workspace]:
    return await user.database.read(projects.workspaces_of, user.id, window)


@router.post("/workspaces", status_code=201, openapi_extra=KEYED)
async def create_workspace(user: AnyUser, body: Named) -> Workspace:
    """With a configured JWT secret or an identity provider, only for those in `HANDOFF_ADMINS`."""
    if not user.services.may_create_workspaces(user.id):
        message = f"Only an admin may create a workspace, and {user.id} is not in HANDOFF_ADMINS."
        raise Refusal(403, "not_an_admin", message)
    return await user.write_once(body, Workspace, lambda tx: teams.create_workspace(tx, body.name, user.id))


@router.post("/workspaces/{workspaceId}/projects", status_code=201, openapi_extra=KEYED)
async def create_project(user: WorkspaceMaintainer, workspace_id: WorkspaceId, body: Named) -> Project:
    return await user.write_once(
        body, Project, lambda tx: teams.create_project(tx, workspace_id, body.name, user.id)
    )


@router.get("/workspaces/{workspaceId}/members")
async def list_workspace_members(
    user: WorkspaceViewer, workspace_id: WorkspaceId, window: ByCursor
) -> Page[Membership]:
    return await user.database.read(members.of_workspace, workspace_id, window)


@router.put("/workspaces/{workspaceId}/members/{userId:path}")
async def set_workspace_member(
    owner: WorkspaceOwner, workspace_id: WorkspaceId, user_id: UserId, body: WithRole
) -> Membership:
    await owner.database.write(teams.set_workspace_role, workspace_id, user_id, body.role, owner.id)
    return Membership(user_id=user_id, role=body.role)


@router.delete("/workspaces/{workspaceId}/members/{userId:path}", status_code=204)
async def remove_workspace_member(owner: WorkspaceOwner, workspace_id: WorkspaceId, user_id: UserId) -> None:
    """Also ends their roles in the workspace's projects."""
    await owner.database.write(teams.set_workspace_role, workspace_id, user_id, None, owner.id)


@router.get("/projects/{projectId}/members")
async def list_project_members(user: Viewer, window: ByCursor) -> Page[ProjectMembership]:
    """Everyone who has a role in it, and where that role comes from."""
    return await user.database.read(members.of_project, user.project_id, window)


@router.put("/projects/{projectId}/members/{userId:path}")
async def set_project_member(owner: MemberManager, user_id: UserId, body: WithRole) -> Membership:
    await owner.database.write(teams.set_project_role, owner.project_id, user_id, body.role, owner.id)
    return Membership(user_id=user_id, role=body.role)


@router.delete("/projects/{projectId}/members/{userId:path}", status_code=204)
async def remove_project_member(owner: MemberManager, user_id: UserId) -> None:
    await owner.database.write(teams.set_project_role, owner.project_id, user_id, None, owner.id)


@router.get("/projects")
async def list_projects(user: AnyUser, window: ByCursor) -> Page[Project]:
    return await user.database.read(projects.visible_to, user.id, window)


@router.get("/projects/{projectId}")
async def get_project(user: Viewer) -> Project:
    return await user.database.read(projects.get, user.project_id, user.id)


@router.delete("/projects/{projectId}", status_code=204)
async def delete_project(
    owner: OwnerOfItsWorkspace, confirm: Annotated[str, Query(description="The project's name.")]
) -> None:
    """Erases its data and the repository that Handoff made. Its entries in the audit feed stay."""
    await owner.database.write(teams.delete_project, owner.project_id, confirm, owner.id)
    await waiting.erased(owner, owner.project_id)


@router.post("/projects/{projectId}/engine-keys", status_code=201)
async def create_engine_key(user: Maintainer, body: Named) -> NewEngineKey:
    return await user.database.write(teams.create_key, user.project_id, body.name, user.id)


@router.get("/projects/{projectId}/engine-keys")
async def list_engine_keys(user: Maintainer, window: ByCursor) -> Page[EngineKey]:
    return await user.database.read(engine_keys.of_project, user.project_id, window)


@router.delete("/projects/{projectId}/engine-keys/{keyId}", status_code=204)
async def revoke_engine_key(user: Maintainer, key_id: Annotated[UUID, Path(alias="keyId")]) -> None:
    await user.database.write(teams.revoke_key, user.project_id, key_id, user.id)


@router.get("/projects/{projectId}/coverage")
async def get_coverage(user: Viewer) -> Coverage:
    return await user.database.read(backlog.coverage, user.project_id)
