"""What Handoff sends: its calls to the engine, and its notifications."""

from datetime import datetime
from typing import Any
from uuid import UUID

from pydantic import Field

from domain.handoffs import Approval, Ending, Handoff
from domain.repositories import Repository
from domain.wire import Wire


class AgentStartCall(Wire):
    project_id: UUID
    repository: Repository | None
    agent: str
    activation_id: UUID = Field(description="Also the call's Idempotency-Key.")
    handoff_id: UUID | None = Field(description="Null for a direct start.")
    task: str | None
    from_agent: str | None = None
    artifact_id: str | None = None
    approvals: tuple[Approval, ...] = ()
    context: Any


class AgentStopCall(Wire):
    project_id: UUID
    agent: str
    activation_id: UUID
    reason: Ending


class ExecutionStartCall(Wire):
    project_id: UUID
    repository: Repository | None
    modules: list[str]
    task_budget_micros: int | None


class NotificationData(Wire):
    handoff: Handoff | None = Field(description="Null for a direct start.")
    message: str
    link: str = Field(description="Its page in the console.")
    project_id: UUID | None = Field(
        None, description="This and the next three come once there is an activation."
    )
    session_id: UUID | None = None
    agent: str | None = None
    activation_id: UUID | None = None


class Notification(Wire):
    type: str
    timestamp: datetime
    data: NotificationData
