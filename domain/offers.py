"""Who may offer to whom, and what an offer does when another is pending."""

import re
from typing import Annotated, Any, Literal, Self
from uuid import UUID

from pydantic import BeforeValidator, Field, StrictBool

from domain.errors import Conflict, InvalidInput, Problem
from domain.events import EngineRequest
from domain.handoffs import Outcome, Verdict
from domain.pipeline import Pipeline, folded
from domain.records import HandoffRecord
from domain.wire import AgentId, Identifier, Json, Seconds, Wire, canonical_json

# A manual offer's `fromAgent` in a session where no agent has been activated.
NO_AGENT_YET = "usuario"
_TRACEPARENT = re.compile(
    r"(?!ff)[0-9a-f]{2}-((?!0{32})[0-9a-f]{32}-(?!0{16})[0-9a-f]{16}-[0-9a-f]{2})(-.*)?"
)


# A body's fingerprint leaves such a field out while it is absent, so stored Idempotency-Keys keep matching.
def _absent(value: object) -> bool:
    return value is None


class ManualOffer(Wire):
    to_agent: AgentId
    context: Json = None
    task: Identifier | None = Field(None, exclude_if=_absent)
    artifact_id: Identifier | None = Field(None, exclude_if=_absent)


class DirectStart(Wire):
    context: Json = None
    task: Identifier | None = None


class AgentOffer(EngineRequest):
    from_agent: AgentId
    to_agent: AgentId
    artifact_id: Identifier | None = None
    only_if_absent: StrictBool | None = Field(None, alias="seAusente")
    context: Json = None
    expires_in_seconds: Seconds | None = None
    task: Identifier | None = Field(None, exclude_if=_absent)
    activation_id: UUID | None = Field(None, exclude_if=_absent, description="The offering agent's own.")
    completes: StrictBool | None = Field(
        None, exclude_if=_absent, description="Ends that activation together with this offer."
    )
    output: Json = Field(None, exclude_if=_absent)


def valid_traceparent(sent: object) -> str | None:
    """A broken one is ignored, as W3C Trace Context says. A later version's is read as the first's."""
    found = _TRACEPARENT.fullmatch(sent.strip()) if isinstance(sent, str) else None
    return f"00-{found[1]}" if found else None


class Offer(AgentOffer):
    """An offer in a session: also the argument of a workflow that an engine starts."""

    project_id: UUID
    session_id: UUID
    wait_for: Literal["completed"] | None = None
    traceparent: Annotated[str | None, BeforeValidator(valid_traceparent)] = None


class OfferRequest(Wire):
    """What one of the engine's requests came to: a refusal, or an offer whose verdict may be missing."""

    id: UUID
    refusal: Problem | None = None
    # Where it was refused.
    session_id: UUID | None = None
    handoff_id: UUID | None = None
    outcome: Outcome | None = None
    verdict: Verdict | None = None

    def refused_again(self) -> Self:
        """For a repeat under its key: the cause may have gone since."""
        if not self.refusal:
            return self
        message = f"When it was first sent, this request was refused: {self.refusal.message}"
        return self.model_copy(update={"refusal": self.refusal.model_copy(update={"message": message})})


def check_agents_target(pipeline: Pipeline, from_agent: str, to_agent: str) -> None:
    _check_not_subagent(pipeline, to_agent)
    for field, agent in (("toAgent", to_agent), ("fromAgent", from_agent)):
        if not (pipeline.allow_unlisted_agents or pipeline.knows(agent)):
            cause = f"{agent} is not one of {', '.join(pipeline.agents)}"
            raise InvalidInput(field, cause, "unknown_agent", agents=list(pipeline.agents))
    if folded(to_agent) == folded(from_agent):
        raise InvalidInput("toAgent", "an agent cannot offer to itself", "self_handoff")
    if (allowed := pipeline.targets_of(from_agent)) is not None and to_agent not in allowed:
        cause = (
            f"{from_agent} may offer only to {', '.join(allowed)}"
            if allowed
            else f"{from_agent} may offer to nobody"
        )
        raise InvalidInput("toAgent", cause, "target_not_allowed", agents=allowed)


def check_persons_target(pipeline: Pipeline, to_agent: str) -> None:
    _check_not_subagent(pipeline, to_agent)
    if to_agent not in pipeline.agents:
        raise InvalidInput(
            "toAgent", f"{to_agent} is not one of {', '.join(pipeline.agents)}", "agent_not_addressable"
        )


def _check_not_subagent(pipeline: Pipeline, to_agent: str) -> None:
    if lead := pipeline.lead_of(to_agent):
        raise InvalidInput(
            "toAgent", f"{to_agent} is a subagent; offer to its lead, {lead}", "target_is_subagent"
        )


def check_completion(offer: AgentOffer) -> None:
    if offer.completes and not offer.activation_id:
        raise InvalidInput("activationId", "is needed with `completes`, to say which activation ends")
    if offer.output is not None and not offer.completes:
        raise InvalidInput("output", "is taken only with `completes: true`")


def says_nothing_new(offer: Offer, earlier: HandoffRecord, its_context: Any) -> bool:
    return (
        (earlier.facts.session_id, earlier.to_agent) == (offer.session_id, offer.to_agent)
        and offer.artifact_id in (None, earlier.artifact_id)
        and offer.task in (None, earlier.task)
        and (offer.context is None or canonical_json(offer.context) == canonical_json(its_context))
    )


def is_own(offer: Offer, pending: HandoffRecord) -> bool:
    """Whether the pending offer is this agent's, in this session."""
    same_agent = folded(pending.from_agent) == folded(offer.from_agent)
    return same_agent and not pending.manual and pending.facts.session_id == offer.session_id


def check_repeat(offer: Offer, earlier: HandoffRecord) -> None:
    """A caller that would wait for it, or end its activation with it, must not be given another's offer."""
    may_complete = is_own(offer, earlier) and earlier.completes in (None, offer.activation_id)
    if offer.wait_for or (offer.completes and not may_complete):
        message = f"This has already been offered to {earlier.facts.pipeline.name_of(earlier.to_agent)}."
        raise Conflict("already_offered", message, handoffId=str(earlier.id), workflowId=earlier.workflow_id)
