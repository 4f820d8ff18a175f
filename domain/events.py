"""The audit log's entries."""

from datetime import datetime
from enum import StrEnum
from typing import Any, Literal
from uuid import UUID

from pydantic import Field

from domain.handoffs import Actor
from domain.wire import AgentId, Identifier, JsonObject, Wire

BUSINESS_RULE = "artifact.business_rule"


class EventType(StrEnum):
    """The facts that only Handoff itself may log."""

    OFFERED = "handoff.offered"
    ACCEPTED = "handoff.accepted"
    APPROVED = "handoff.approved"
    AMENDED = "handoff.amended"
    AUTO_ACCEPT_DECLINED = "handoff.auto_accept_declined"
    AUTO_ACCEPT_FAILED = "handoff.auto_accept_failed"
    REJECTED = "handoff.rejected"
    WITHDRAWN = "handoff.withdrawn"
    EXPIRED = "handoff.expired"
    RETRIED = "handoff.retried"
    SUPERSEDED = "handoff.superseded"
    DECISION_REFUSED = "handoff.decision_refused"
    PROVISIONED = "repository.provisioned"
    PROVISION_FAILED = "repository.provision_failed"
    AGENT_ACTIVATED = "agent.activated"
    AGENT_ACTIVATION_FAILED = "agent.activation_failed"
    AGENT_COMPLETED = "agent.completed"
    AGENT_FAILED = "agent.failed"
    AGENT_STOPPED = "agent.stopped"
    SESSION_CLOSED = "session.closed"
    EXECUTION_ACTIVATED = "execution.activated"
    EXECUTION_ACTIVATION_FAILED = "execution.activation_failed"


class AuditType(StrEnum):
    """What only a workspace's audit feed has, beside Handoff's events of all its sessions."""

    WORKSPACE_CREATED = "workspace.created"
    PROJECT_CREATED = "project.created"
    PROJECT_DELETED = "project.deleted"
    MEMBER_CHANGED = "member.changed"
    MEMBER_REMOVED = "member.removed"
    KEY_CREATED = "engine_key.created"
    KEY_REVOKED = "engine_key.revoked"
    SESSION_OPENED = "session.opened"
    REPOSITORY_ADOPTED = "repository.adopted"
    REPOSITORY_CHANGED = "repository.changed"
    REPOSITORY_FORGOTTEN = "repository.forgotten"
    CONNECTION_ADDED = "git_connection.added"
    CONNECTION_REMOVED = "git_connection.removed"


RESERVED_TYPES = frozenset([*EventType, *AuditType])

Origin = Literal["handoff", "engine"]


class Event(Wire):
    id: UUID
    session_id: UUID
    seq: int
    type: str
    actor: Actor
    payload: dict[str, Any]
    # An engine may have written a type before Handoff reserved it.
    origin: Origin = "engine"
    created_at: datetime


class AuditEntry(Wire):
    id: UUID
    type: str
    actor: Actor
    project_id: UUID | None
    session_id: UUID | None
    payload: dict[str, Any]
    created_at: datetime


class EngineRequest(Wire):
    project_id: UUID | None = Field(None, description="Needed with the service token. A key has its own.")


class NewEvent(EngineRequest):
    type: Identifier
    actor_kind: Literal["agent"]
    actor_id: AgentId
    payload: JsonObject = Field(default_factory=dict)
