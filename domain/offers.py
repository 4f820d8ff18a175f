"""Who may offer to whom, and what an offer does when another is pending."""

from typing import Any, Self
from uuid import UUID

from pydantic import Field, StrictBool

from domain.errors import InvalidInput, Problem
from domain.events import EngineRequest
from domain.handoffs import Outcome, Verdict
from domain.pipeline import Pipeline, folded
from domain.records import HandoffRecord
from domain.wire import AgentId, Identifier, JsonObject, Seconds, Wire, canonical_json

# A manual offer's `fromAgent` in a session where no agent has been activated.
NO_AGENT_YET = "usuario"


class ManualOffer(Wire):
    to_agent: AgentId
    context: JsonObject | None = None


class AgentOffer(EngineRequest):
    from_agent: AgentId
    to_agent: AgentId
    artifact_id: Identifier | None = None
    only_if_absent: StrictBool | None = Field(None, alias="seAusente")
    context: JsonObject | None = None
    expires_in_seconds: Seconds | None = None


class Offer(AgentOffer):
    """An offer in a session: also the argument of a workflow that an engine starts."""

    session_id: UUID


class OfferRequest(Wire):
    """What one of the engine's requests came to: a refusal, or an offer whose verdict may be missing."""

    id: UUID
    refusal: Problem | None = None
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


def repeats(offer: Offer, pending: HandoffRecord, its_context: dict[str, Any] | None) -> bool:
    """Otherwise it replaces the pending offer."""
    return bool(offer.only_if_absent) or (
        pending.facts.session_id == offer.session_id
        and offer.artifact_id in (None, pending.artifact_id)
        and (offer.context is None or canonical_json(offer.context) == canonical_json(its_context))
    )
