"""Workspaces, projects and sessions."""

from datetime import datetime
from typing import Literal
from uuid import UUID

from domain.roles import Role
from domain.wire import Wire


class Workspace(Wire):
    id: UUID
    name: str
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


class Session(Wire):
    id: UUID
    project_id: UUID
    name: str | None
    kind: Literal["chat", "execution"]
    status: Literal["active", "closed"]
    created_by: str
    created_at: datetime
    closed_at: datetime | None
