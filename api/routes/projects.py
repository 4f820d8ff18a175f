"""Workspaces, projects and members."""

from typing import Annotated

from fastapi import APIRouter, Path

from api.access import AnyUser, Viewer, WorkspaceId, WorkspaceMaintainer, WorkspaceOwner
from api.inputs import ByCursor
from api.memberships import MemberManager
from api.openapi import KEYED
from domain.backlog import Coverage
from domain.errors import Refusal
from domain.projects import Membership, Project, Workspace
from domain.roles import Role
from domain.wire import Identifier, Page, Title, Wire
from lifecycle import managing
from store import backlog, projects

router = APIRouter(tags=["projects"])

UserId = Annotated[Identifier, Path(alias="userId")]


class Named(Wire):
    name: Title


class WithRole(Wire):
    role: Role


@router.post("/workspaces", status_code=201, openapi_extra=KEYED)
async def create_workspace(user: AnyUser, body: Named) -> Workspace:
    """With a configured JWT secret or an identity provider, only for those in `HANDOFF_ADMINS`."""
    if not user.services.may_create_workspaces(user.id):
        message = f"Only an admin may create a workspace, and {user.id} is not in HANDOFF_ADMINS."
        raise Refusal(403, "not_an_admin", message)
    return await user.write_once(
        body, Workspace, lambda tx: projects.create_workspace(tx, body.name, user.id)
    )


@router.post("/workspaces/{workspaceId}/projects", status_code=201, openapi_extra=KEYED)
async def create_project(user: WorkspaceMaintainer, workspace_id: WorkspaceId, body: Named) -> Project:
    return await user.write_once(
        body, Project, lambda tx: projects.create_project(tx, workspace_id, body.name, user.id)
    )


@router.put("/workspaces/{workspaceId}/members/{userId:path}")
async def set_workspace_member(
    owner: WorkspaceOwner, workspace_id: WorkspaceId, user_id: UserId, body: WithRole
) -> Membership:
    await owner.database.write(managing.set_workspace_role, workspace_id, user_id, body.role, owner.id)
    return Membership(user_id=user_id, role=body.role)


@router.delete("/workspaces/{workspaceId}/members/{userId:path}", status_code=204)
async def remove_workspace_member(owner: WorkspaceOwner, workspace_id: WorkspaceId, user_id: UserId) -> None:
    """Also ends their roles in the workspace's projects."""
    await owner.database.write(managing.set_workspace_role, workspace_id, user_id, None, owner.id)


@router.put("/projects/{projectId}/members/{userId:path}")
async def set_project_member(owner: MemberManager, user_id: UserId, body: WithRole) -> Membership:
    await owner.database.write(managing.set_project_role, owner.project_id, user_id, body.role, owner.id)
    return Membership(user_id=user_id, role=body.role)


@router.delete("/projects/{projectId}/members/{userId:path}", status_code=204)
async def remove_project_member(owner: MemberManager, user_id: UserId) -> None:
    await owner.database.write(managing.set_project_role, owner.project_id, user_id, None, owner.id)


@router.get("/projects")
async def list_projects(user: AnyUser, window: ByCursor) -> Page[Project]:
    return await user.database.read(projects.visible_to, user.id, window)


@router.get("/projects/{projectId}")
async def get_project(user: Viewer) -> Project:
    return await user.database.read(projects.get, user.project_id, user.id)


@router.get("/projects/{projectId}/coverage")
async def get_coverage(user: Viewer) -> Coverage:
    return await user.database.read(backlog.coverage, user.project_id)
