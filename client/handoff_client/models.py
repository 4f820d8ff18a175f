"""What Handoff answers. Ids are strings, and a field that a newer Handoff adds is ignored."""

from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator
from pydantic.alias_generators import to_camel

from handoff_client import _glossary

Status = Literal["offered", "accepted", "rejected", "withdrawn", "expired", "superseded"]
Stage = Literal["provisioning", "activating", "active", "completed", "failed", "stopped"]
Role = Literal["viewer", "developer", "maintainer", "owner"]
Outcome = Annotated[Literal["created", "already_offered", "replaced"], BeforeValidator(_glossary.code)]


class Model(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, validate_by_name=True, frozen=True, defer_build=True)


class Actor(Model):
    kind: Literal["user", "agent", "system"]
    id: str


class Approval(Model):
    actor: Actor
    note: str | None


class Criterion(Model):
    """What held when a rule accepted."""

    rules: int
    covered: int
    repository: str
    conditions: list[str] = []


class Verdict(Model):
    """Whether a rule accepted the offer; if not, `reason` says why, and `condition` which one failed."""

    accepted: bool
    reason: str | None = None
    condition: str | None = None
    criterion: Criterion | None = None


class Handoff(Model):
    id: str
    project_id: str
    session_id: str
    workflow_id: str
    from_agent: str
    to_agent: str
    task: str | None
    artifact_id: str | None
    status: Status
    stage: Stage | None
    activation_id: str | None
    decided_by: Actor | None
    decided_at: datetime | None
    note: str | None
    approvals: list[Approval]
    approvals_needed: int
    revision: int
    last_error: str | None
    auto_accept: Annotated[Verdict | None, BeforeValidator(_glossary.record)] = Field(
        validation_alias="aceiteAutomatico"
    )
    will_provision: bool
    expires_at: datetime | None
    created_at: datetime
    updated_at: datetime

    @property
    def state(self) -> Status | Stage:
        """Its agent's stage once it is accepted, and its status until then."""
        return self.stage or self.status

    @property
    def ended(self) -> bool:
        """Nothing more happens to it, unless a person retries a failure."""
        return self.state not in ("offered", "provisioning", "activating", "active")


class ManualOfferAnswer(Handoff):
    outcome: Outcome = Field(validation_alias="desfecho")


class OfferAnswer(ManualOfferAnswer):
    message: str
    """One true sentence for the offering model."""


class HandoffDetail(Handoff):
    context: Any
    output: Any
    offered_context: Any = None
    """What was first offered, once a person has amended it."""


class HandoffReport(HandoffDetail):
    message: str
    """One true sentence for a model."""


class Activation(Model):
    id: str
    session_id: str
    agent: str
    task: str | None
    handoff_id: str | None
    stage: Stage
    output: Any
    last_error: str | None
    started_by: Actor
    created_at: datetime
    updated_at: datetime


class AgentStart(Model):
    agent: str
    stage: Stage = Field(validation_alias="status")
    session_id: str
    activation_id: str


class Agent(Model):
    id: str
    name: str
    description: str | None


class Event(Model):
    id: str
    session_id: str
    seq: int
    type: str
    actor: Actor
    payload: dict[str, Any]
    origin: Literal["handoff", "engine"]
    created_at: datetime

    @model_validator(mode="before")
    @classmethod
    def _in_english(cls, event: Any) -> Any:
        if isinstance(event, dict) and event.get("origin") == "handoff":
            return event | {"payload": _glossary.record(event.get("payload"))}
        return event


class Story(Model):
    id: str
    title: str
    business_rule_ids: list[str]


class ModuleMap(Model):
    version: int
    modules: list[dict[str, Any]]


class RuleCoverage(Model):
    rule_id: str
    title: str
    covered: bool
    covered_by_story_ids: list[str]


class Coverage(Model):
    rules: list[RuleCoverage]
    uncovered_count: int


class Repository(Model):
    provider: str
    url: str
    clone_url: str | None = None
    default_branch: str | None = None


class Me(Model):
    user_id: str
    may_create_workspaces: bool


class Workspace(Model):
    id: str
    name: str


class Project(Model):
    id: str
    workspace_id: str
    name: str
    my_role: Role


class EngineKey(Model):
    id: str
    name: str
    key: str = Field(repr=False)


class Notification(Model):
    """A webhook's request. It can come again, with the same `id`."""

    id: str
    type: str
    timestamp: datetime
    message: str
    link: str
    handoff: Handoff | None
    """None for a direct start."""
    agent: str | None = None
    activation_id: str | None = None
    project_id: str | None = None
    session_id: str | None = None
