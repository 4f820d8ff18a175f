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


# Also those kept for the workspace's own log.
RESERVED_TYPES = frozenset(EventType) | {
    *("session.opened", "workspace.created", "project.created"),
    *("project.deleted", "member.changed", "member.removed", "engine_key.created", "engine_key.revoked"),
}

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


class EngineRequest(Wire):
    project_id: UUID


class NewEvent(EngineRequest):
    type: Identifier
    actor_kind: Literal["agent"]
    actor_id: AgentId
    payload: JsonObject = Field(default_factory=dict)
