"""The routes that Handoff calls, for the `webhooks` of its OpenAPI document. It serves none of them."""

from typing import Annotated

from fastapi import APIRouter, Header

from domain.calls import AgentStartCall, AgentStopCall, ExecutionStartCall, Notification

router = APIRouter()

_Key = Annotated[str, Header(alias="Idempotency-Key", description="The same in each repeat of a call.")]
_Signed = Annotated[str, Header(description="As the Standard Webhooks specification says.")]
_TAKEN = {
    "2XX": {"description": "Taken. The body is ignored."},
    "default": {"description": "It is sent again."},
}
_REFUSED = {status: {"description": "Refused for good."} for status in ("400", "410", "422")}
_NO_ROUTE = {status: {"description": "The engine has no such route."} for status in ("404", "405", "501")}
_IN_SESSION = "/internal/sessions/{sessionId}"

# By operation: its path under HANDOFF_ENGINE_URL, and what each answer means.
ANSWERS = {
    "agent_start": (f"{_IN_SESSION}/agent/start", _TAKEN | _REFUSED),
    "agent_stop": (f"{_IN_SESSION}/agent/stop", _TAKEN | _REFUSED | _NO_ROUTE),
    "execution_start": (f"{_IN_SESSION}/execution/start", _TAKEN | _REFUSED),
    "notification": (None, _TAKEN | {"410": {"description": "It is not sent again."}}),
}


@router.post("agent_start", tags=["served by the engine"])
def agent_start(body: AgentStartCall, key: _Key) -> None:
    """Start the agent, answer at once, and report its end later. Run each `activationId` only once."""


@router.post("agent_stop", tags=["served by the engine"])
def agent_stop(body: AgentStopCall, key: _Key) -> None:
    """Optional. It can overtake its start, so answer 2xx for an unknown id and never start that id."""


@router.post("execution_start", tags=["served by the engine"])
def execution_start(body: ExecutionStartCall, key: _Key) -> None:
    """Needed only if people activate execution."""


@router.post("notification", tags=["served by a receiver"])
def notification(
    body: Notification, webhook_id: _Signed, webhook_timestamp: _Signed, webhook_signature: _Signed
) -> None:
    """Posted to HANDOFF_WEBHOOK_URL, at least once."""
