"""Where a workspace's owner counts in its projects, whatever their role there."""

from typing import Annotated

from fastapi import Depends

from api.access import AnyUser, Guard, Member, ProjectId
from domain.roles import Role
from store import projects


class _ManagesMembers(Guard):
    async def __call__(self, user: AnyUser, project_id: ProjectId) -> Member:
        await user.database.read(projects.require_manager, project_id, user.id)
        return Member(user.request, user.person, project_id)


class _OwnsWorkspace(Guard):
    async def __call__(self, user: AnyUser, project_id: ProjectId) -> Member:
        await user.database.read(projects.require_workspace_owner, project_id, user.id)
        return Member(user.request, user.person, project_id)


# The project's owner, or its workspace's.
MemberManager = Annotated[Member, Depends(_ManagesMembers(Role.OWNER))]
OwnerOfItsWorkspace = Annotated[Member, Depends(_OwnsWorkspace(Role.OWNER))]
