"""What an agent's function is given, and what it returns to hand on."""

import threading
from typing import Any

from pydantic import ConfigDict, Field, InstanceOf

from handoff_client._http import Duration
from handoff_client.client import AsyncSession, Session
from handoff_client.models import Approval, Model, Repository


class Start(Model):
    """What Handoff says when it starts an agent."""

    project_id: str
    session_id: str
    activation_id: str
    agent: str
    context: Any = None
    task: str | None = None
    artifact_id: str | None = None
    handoff_id: str | None = None
    from_agent: str | None = None
    approvals: list[Approval] = Field(default_factory=list)
    """Who accepted, and their notes. Empty if a rule did."""
    repository: Repository | None = None


class _Turn(Start):
    model_config = ConfigDict(arbitrary_types_allowed=True)

    stopped: threading.Event = Field(exclude=True, repr=False)
    """Set once the result is no longer wanted. A thread cannot be cancelled, so it has to look."""


class Turn(_Turn):
    """One run of an agent, as a plain function gets it. `session` acts as this agent."""

    session: Session = Field(exclude=True, repr=False)


class AsyncTurn(_Turn):
    """One run of an agent, as an `async` function gets it. `session` acts as this agent."""

    session: InstanceOf[AsyncSession] = Field(exclude=True, repr=False)


class Execution(Model):
    """What Handoff says when a person activates a project's execution."""

    project_id: str
    session_id: str
    modules: list[Any]
    task_budget_micros: int | None = None
    repository: Repository | None = None


# Not a dataclass, so that one in a list is an error and does not pass for an output.
class Offer:
    """Return one to hand on. The turn then completes with `output` as the offer is made: both or neither.

    `task` is by default the turn's own.
    """

    def __init__(
        self,
        to_agent: str,
        context: Any = None,
        *,
        task: str | None = None,
        artifact_id: str | None = None,
        expires_in: Duration | None = None,
        output: Any = None,
    ) -> None:
        self.to_agent, self.context, self.task = to_agent, context, task
        self.artifact_id, self.expires_in, self.output = artifact_id, expires_in, output

    def __repr__(self) -> str:
        given = (f"{name}={value!r}" for name, value in vars(self).items() if value is not None)
        return f"Offer({', '.join(given)})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Offer) and vars(self) == vars(other)
