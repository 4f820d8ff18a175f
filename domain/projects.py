"""Workspaces, projects, engine keys and sessions."""

from datetime import datetime
from typing import Literal
from uuid import UUID

from pydantic import Field

from domain.roles import Role
from domain.wire import Wire


class Workspace(Wire):
    id: UUID
    name: str
    # Whoever has just made it is its owner.
    my_role: Role = Role.OWNER
    created_at: datetime


class Project(Wire):
    id: UUID
    workspace_id: UUID
    name: str
    my_role: Role
    task_budget_micros: int | None
    created_at: datetime


class Membership(Wire):
    user_id: str
    role: Role


class ProjectMembership(Membership):
    source: Literal["project", "workspace"]


class EngineKey(Wire):
    id: UUID
    project_id: UUID
    name: str
    created_by: str
    created_at: datetime


class NewEngineKey(EngineKey):
    key: str = Field(description="Shown only this once.")


class Session(Wire):
    id: UUID
    project_id: UUID
    name: str | None
    kind: Literal["chat", "execution"]
    status: Literal["active", "closed"]
    created_by: str
    created_at: datetime
    closed_at: datetime | None
    key: str | None = Field(None, description="What the engine that opened it calls it.")
    erased_at: datetime | None = Field(None, description="When retention erased its contexts and outputs.")
