"""What the life cycle works on, and what it asks to have done."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any, ClassVar, Self
from uuid import UUID, uuid5

from domain.events import EventType
from domain.handoffs import Actor, Approval, Ending, Kind, Outcome, Stage, Status, Verdict
from domain.pipeline import ApprovalRule, Pipeline, Scope
from domain.roles import Role
from domain.workflows import job_workflow_id

# In an error, what follows this is the engine's own text.
ENGINE_SAID = " It said: "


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


@dataclass(frozen=True)
class Person:
    role: Role | None
    # They opened the session, or made a manual offer or a direct start in it.
    is_requester: bool = False


@dataclass(frozen=True, kw_only=True)
class _Record:
    facts: Facts = field(repr=False)
    id: UUID
    workflow_id: str
    # As the pipeline had it when this was made.
    scope: Scope = Scope.PROJECT
    task: str | None = None
    # A caller through Temporal waits for the agent's output.
    awaited: bool = False
    # A person has taken it off the list of what needs one.
    dismissed: bool = False
    # The offer's place in a trace, as W3C Trace Context writes it.
    traceparent: str | None = None
    created_at: datetime
    updated_at: datetime


@dataclass(frozen=True, kw_only=True)
class Activation(_Record):
    """One attempt to run an agent, execution or provisioning. Its id is the engine's Idempotency-Key."""

    kind: Kind = Kind.AGENT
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
    deadline: datetime | None = None
    ending: Ending | None = None
    # Its workflow runs. `lifecycle.opens` says when.
    open: bool = False
    # It was ended with no answer to its start, so the engine may be running it.
    unanswered: bool = False
    # The engine is being told to stop it.
    stopping: bool = False
    # A retry has put a new activation in its place.
    replaced: bool = False
    # A person retried it and no workflow has taken that up yet, so one that has ended is started again.
    awaits_workflow: bool = False

    @classmethod
    def new(cls, facts: Facts, id: UUID, by: Actor, stage: Stage) -> Self:
        whose = by.id if by.kind == "user" else facts.opener
        when: dict[str, Any] = {"created_at": facts.now, "updated_at": facts.now, "stage": stage}
        return cls(
            facts=facts, id=id, workflow_id=job_workflow_id(id), started_by=by, on_behalf_of=whose, **when
        )

    @classmethod
    def of_agent(cls, facts: Facts, id: UUID, agent: str, task: str | None, by: Actor) -> Self:
        lacks_repository = agent in facts.pipeline.repository_agents and not facts.has_repository
        new = cls.new(facts, id, by, Stage.PROVISIONING if lacks_repository else Stage.ACTIVATING)
        return replace(new, agent=agent, task=task, scope=facts.pipeline.scope_of(agent))

    @classmethod
    def of_handoff(cls, handoff: HandoffRecord, by: Actor) -> Self:
        """Its id is derived, so that an accept made again after a restore does not start the agent twice."""
        agent = handoff.facts.pipeline.resolve(handoff.to_agent)
        new = cls.of_agent(handoff.facts, uuid5(handoff.id, "1"), agent, handoff.task, by)
        scope = handoff.scope if agent == handoff.to_agent else new.scope
        return replace(
            new, workflow_id=handoff.workflow_id, handoff_id=handoff.id, awaited=handoff.awaited, scope=scope
        )

    def next_attempt(self) -> Self:
        id = uuid5(self.handoff_id or self.id, str(self.attempt + 1))
        new = self.of_agent(self.facts, id, self.agent or "", self.task, self.started_by)
        kept = {
            name: getattr(self, name) for name in ("workflow_id", "handoff_id", "on_behalf_of", "awaited")
        }
        return replace(new, attempt=self.attempt + 1, **kept)

    def after(self, effects: Iterable[Effect]) -> Activation:
        """Its workflow's latest."""
        own = (
            each for each in effects if isinstance(each, Activation) and each.workflow_id == self.workflow_id
        )
        return [self, *(each for each in own if not each.replaced)][-1]

    @property
    def activation(self) -> Self:
        return self

    @property
    def state(self) -> Stage:
        return self.stage

    @property
    def needs_judging(self) -> bool:
        return False

    @property
    def may_have_reached_the_engine(self) -> bool:
        return self.stage != Stage.PROVISIONING or self.unanswered


@dataclass(frozen=True, kw_only=True)
class HandoffRecord(_Record):
    from_agent: str
    to_agent: str
    manual: bool
    outcome: Outcome
    artifact_id: str | None = None
    # The offering agent's activation, which ended with this offer.
    completes: UUID | None = None
    status: Status = Status.OFFERED
    decided_by: Actor | None = None
    decided_at: datetime | None = None
    note: str | None = None
    verdict: Verdict | None = None
    # The newer offer that superseded it.
    replaced_by: UUID | None = None
    expires_at: datetime | None = None
    remind_at: datetime | None = None
    # What the pipeline asked for when it was offered.
    approval: ApprovalRule | None = None
    # Of this revision, whether or not each still counts.
    approvals: tuple[Approval, ...] = ()
    revision: int = 1
    # Those who have approved it while it waits, and whoever acts on it now.
    people: Mapping[str, Person] = field(default_factory=dict)
    # Its latest, once it is accepted.
    activation: Activation | None = None

    @property
    def state(self) -> Status | Stage:
        return self.activation.stage if self.activation else self.status

    @property
    def needs_judging(self) -> bool:
        return not self.manual and self.verdict is None

    def after(self, effects: Iterable[Effect]) -> HandoffRecord:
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
    """What an agent already has in its scope: it takes one pending offer and one live activation."""

    pending: HandoffRecord | None = None
    live: Activation | None = None
    # It has been started since the failure that is to be retried.
    later: bool = False


@dataclass(frozen=True)
class Context:
    """New work, and what its agent is to start with."""

    work: Work
    context: Any


@dataclass(frozen=True)
class Amendment:
    handoff: HandoffRecord
    context: Any


@dataclass(frozen=True)
class Output:
    activation: Activation
    output: Any


@dataclass(frozen=True)
class Log:
    facts: Facts = field(repr=False)
    type: EventType
    actor: Actor
    payload: dict[str, Any]


@dataclass(frozen=True)
class Notify:
    OFFERED: ClassVar[str] = EventType.OFFERED
    REMINDER: ClassVar[str] = "handoff.reminder"

    type: str
    work: Work


@dataclass(frozen=True)
class Wake:
    work: Work


@dataclass(frozen=True)
class TellToStop:
    activation: Activation
    reason: Ending


@dataclass(frozen=True)
class Observation:
    """For the process's log and metrics: an event's type, or one of these."""

    JUDGED: ClassVar[str] = "auto_accept.judged"
    TIME_TO_ACTIVE: ClassVar[str] = "handoff.time_to_active"
    # Only of an offer that has a trace.
    WAITED: ClassVar[str] = "handoff.waited"

    name: str
    fields: Mapping[str, Any]


# A record among the effects is its new state, to be stored.
Effect = Work | Context | Amendment | Output | Log | Notify | Wake | TellToStop | Observation
