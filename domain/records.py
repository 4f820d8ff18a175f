"""What the life cycle works on, and what it asks to have done."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any, ClassVar, Self
from uuid import UUID

from domain.events import EventType
from domain.handoffs import Actor, Kind, Outcome, Stage, Status, Verdict
from domain.pipeline import Pipeline


@dataclass(frozen=True)
class Facts:
    """What a rule may need beside the record itself, read together with it."""

    pipeline: Pipeline
    # By the database's clock.
    now: datetime
    project_id: UUID
    session_id: UUID | None
    session_open: bool
    opener: str
    has_repository: bool


@dataclass(frozen=True, kw_only=True)
class Activation:
    """One attempt to start an agent, execution or provisioning. Its id is the engine's Idempotency-Key."""

    facts: Facts = field(repr=False)
    id: UUID
    workflow_id: str
    kind: Kind
    handoff_id: UUID | None = None
    agent: str | None = None
    execution: dict[str, Any] | None = None
    started_by: Actor
    on_behalf_of: str
    stage: Stage
    # Counts its workflow's retries, so that a step of an older attempt cannot settle a newer one.
    attempt: int = 1
    retried_by: Actor | None = None
    provision_failures: int = 0
    last_error: str | None = None
    # Its agent is active, or on its way, in an open session.
    live: bool = False
    # It failed, and its workflow stays open for the signal `retry`.
    awaits_retry: bool = False
    # It failed with no answer from the engine, which may have taken it.
    unanswered: bool = False
    # A retry has put a new activation in its place.
    replaced: bool = False
    # A person retried it and no workflow has taken that up yet, so one that has ended is started again.
    awaits_workflow: bool = False
    created_at: datetime
    updated_at: datetime

    @property
    def activation(self) -> Self:
        return self

    @property
    def state(self) -> Stage:
        return self.stage


@dataclass(frozen=True, kw_only=True)
class HandoffRecord:
    facts: Facts = field(repr=False)
    id: UUID
    workflow_id: str
    from_agent: str
    to_agent: str
    manual: bool
    outcome: Outcome
    artifact_id: str | None = None
    status: Status = Status.OFFERED
    decided_by: Actor | None = None
    note: str | None = None
    verdict: Verdict | None = None
    # The newer offer that superseded it.
    replaced_by: UUID | None = None
    expires_at: datetime | None = None
    remind_at: datetime | None = None
    created_at: datetime
    updated_at: datetime
    # Its latest, once it is accepted.
    activation: Activation | None = None

    @property
    def state(self) -> Status | Stage:
        return self.activation.stage if self.activation else self.status

    @property
    def needs_judging(self) -> bool:
        return not self.manual and self.verdict is None

    def after(self, effects: Iterable["Effect"]) -> "HandoffRecord":
        handoff, activation = self, self.activation
        for effect in effects:
            if isinstance(effect, HandoffRecord) and effect.id == self.id:
                handoff = effect
            elif isinstance(effect, Activation) and effect.handoff_id == self.id and not effect.replaced:
                activation = effect
        return replace(handoff, activation=activation)


# What one workflow carries through: a handoff, or an activation that has none.
Work = HandoffRecord | Activation


@dataclass(frozen=True)
class Rivals:
    """What an agent already has: it takes one pending offer and one live activation."""

    pending: HandoffRecord | None = None
    live: Activation | None = None


@dataclass(frozen=True)
class NewHandoff:
    handoff: HandoffRecord
    context: dict[str, Any] | None


@dataclass(frozen=True)
class Log:
    facts: Facts = field(repr=False)
    type: EventType
    actor: Actor
    payload: dict[str, Any]


@dataclass(frozen=True)
class Notify:
    REMINDER: ClassVar[str] = "handoff.reminder"

    type: str
    handoff_id: UUID


@dataclass(frozen=True)
class Observation:
    """For the process's log and metrics: an event's type, or one of these two."""

    JUDGED: ClassVar[str] = "auto_accept.judged"
    TIME_TO_ACTIVE: ClassVar[str] = "handoff.time_to_active"

    name: str
    fields: Mapping[str, Any]


# A record among the effects is its new state, to be stored.
Effect = Work | NewHandoff | Log | Notify | Observation
