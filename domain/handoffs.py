"""A handoff and an activation as callers see them."""

from datetime import datetime
from enum import StrEnum
from typing import Any, Literal, NamedTuple, Self
from uuid import UUID

from pydantic import ConfigDict, Field
from pydantic_core import MISSING

from domain.wire import Wire


class Status(StrEnum):
    OFFERED = "offered"
    ACCEPTED = "accepted"
    REJECTED = "rejected"
    WITHDRAWN = "withdrawn"
    EXPIRED = "expired"
    SUPERSEDED = "superseded"


class Stage(StrEnum):
    PROVISIONING = "provisioning"
    ACTIVATING = "activating"
    ACTIVE = "active"
    COMPLETED = "completed"
    FAILED = "failed"
    STOPPED = "stopped"


class Ending(StrEnum):
    """Why an agent failed or was stopped."""

    REPORTED = "reported"
    TIMEOUT = "timeout"
    STOPPED = "stopped"
    SESSION_CLOSED = "session_closed"
    WORKFLOW_ENDED = "workflow_ended"


class Kind(StrEnum):
    """What an activation starts."""

    AGENT = "agent"
    EXECUTION = "execution"
    REPOSITORY = "repository"


class Address(NamedTuple):
    """A handoff or an activation as a URL names it. It is found only if all three belong together."""

    project_id: UUID
    session_id: UUID
    id: UUID


class Outcome(StrEnum):
    """What an offer request did."""

    CREATED = "criado"
    ALREADY_OFFERED = "ja_oferecido"
    REPLACED = "substituiu_oferta"


class Actor(Wire):
    kind: Literal["user", "agent", "system"]
    id: str

    @classmethod
    def user(cls, user_id: str) -> Self:
        return cls(kind="user", id=user_id)

    @classmethod
    def agent(cls, agent: str) -> Self:
        return cls(kind="agent", id=agent)


ENGINE = Actor(kind="agent", id="engine")
AUTO_ACCEPT = Actor(kind="system", id="handoff-auto-accept")
LIFECYCLE = Actor(kind="system", id="handoff-lifecycle")
PROVISIONER = Actor(kind="system", id="handoff-provision")
OPERATOR = Actor(kind="system", id="temporal-operator")


class Criterion(Wire):
    rules: int = Field(alias="regras")
    covered: int = Field(alias="cobertas")
    repository: Literal["local", "a_provisionar_local", "nao_exigido"] = Field(alias="repositorio")
    conditions: tuple[str, ...] = Field((), exclude_if=lambda value: not value)


class Verdict(Wire):
    accepted: bool = Field(alias="aceito")
    criterion: Criterion | None = Field(None, alias="criterio", exclude_if=lambda value: value is None)
    reason: str | None = Field(None, alias="motivo", exclude_if=lambda value: value is None)
    condition: str | None = Field(None, exclude_if=lambda value: value is None)

    @classmethod
    def no(cls, reason: str) -> Self:
        return cls(accepted=False, reason=reason)


class Approval(Wire):
    actor: Actor
    note: str | None


class Handoff(Wire):
    id: UUID
    project_id: UUID
    session_id: UUID
    from_agent: str
    to_agent: str
    artifact_id: str | None
    task: str | None = None
    status: Status
    stage: Stage | None
    activation_id: UUID | None = None
    decided_by: Actor | None
    decided_at: datetime | None = None
    note: str | None
    approvals: tuple[Approval, ...] = ()
    approvals_needed: int = 0
    revision: int = 1
    last_error: str | None
    verdict: Verdict | None = Field(alias="aceiteAutomatico")
    will_provision: bool
    expires_at: datetime | None
    workflow_id: str
    created_at: datetime
    updated_at: datetime

    @property
    def state(self) -> str:
        return self.stage or self.status


class HandoffDetail(Handoff):
    context: Any
    # Only once it has been amended.
    offered_context: MISSING | Any = MISSING
    output: Any


class ManualOfferAnswer(Handoff):
    outcome: Outcome = Field(alias="desfecho")


class OfferAnswer(ManualOfferAnswer):
    message: str


class HandoffReport(HandoffDetail):
    message: str


class AwaitedAnswer(OfferAnswer):
    output: Any


class ActivationAnswer(Wire):
    model_config = ConfigDict(title="Activation")

    id: UUID
    session_id: UUID
    agent: str
    task: str | None
    handoff_id: UUID | None
    stage: Stage
    output: Any
    last_error: str | None
    started_by: Actor
    created_at: datetime
    updated_at: datetime
