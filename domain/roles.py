"""Who may do what."""

from enum import StrEnum

from domain.errors import NotFound, Refusal


class Role(StrEnum):
    VIEWER = "viewer"
    DEVELOPER = "developer"
    MAINTAINER = "maintainer"
    OWNER = "owner"


_RANK = {role: rank for rank, role in enumerate(Role)}

ROLE_TO_DECIDE = Role.DEVELOPER


def effective_role(project_role: str | None, workspace_role: str | None) -> Role | None:
    """A project role replaces the workspace role, even when it is the lower one."""
    role = project_role or workspace_role
    return Role(role) if role else None


def role_over_members(project_role: str | None, workspace_role: str | None) -> Role | None:
    """No project role locks the workspace's owner out."""
    return Role.OWNER if workspace_role == Role.OWNER else effective_role(project_role, workspace_role)


def suffices(role: Role | None, needed: Role) -> bool:
    return role is not None and _RANK[role] >= _RANK[needed]


def require(role: Role | None, needed: Role, place: str = "project") -> Role:
    if role is None:
        raise NotFound(place)
    if not suffices(role, needed):
        raise Refusal(403, "insufficient_role", f"This needs the role {needed}, and yours is {role}.")
    return role
