"""What the tools do, over the engine's HTTP routes."""

import time
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self
from uuid import UUID, uuid4

from pydantic import BaseModel, Field, TypeAdapter

from cli.client import ApiClient, Json, Refused
from cli.mcp.arguments import (
    FinishArguments,
    OfferArguments,
    StatusArguments,
    WaitArguments,
    WithdrawArguments,
)
from domain.lifecycle import LIVE
from domain.pipeline import folded
from domain.wire import AgentId, Identifier, canonical_json
from service.failure import Failure
from service.settings import checked

# Within the client's own limit for an answer.
_HELD_SECONDS = 25


@dataclass(frozen=True)
class Binding:
    """Who is calling. The model cannot change it."""

    project_id: UUID | None
    session_id: UUID
    agent: str
    activation_id: UUID | None
    task: str | None

    @classmethod
    def checked(
        cls,
        project_id: UUID | None,
        session_id: UUID,
        agent: str,
        activation_id: UUID | None,
        task: str | None,
    ) -> Self:
        agent = checked("--agent", TypeAdapter(AgentId), agent)
        task = checked("--task", TypeAdapter(Identifier), task) if task else None
        return cls(project_id, session_id, agent, activation_id, task)


class Result(BaseModel):
    message: str
    handoff_id: UUID
    status: str
    stage: str | None
    output: Any = Field(None, exclude_if=lambda value: value is None)

    @classmethod
    def of(cls, handoff: Json) -> Self:
        return cls(handoff_id=handoff["id"], **handoff)


class Finished(BaseModel):
    message: str
    stage: str


class Tools:
    def __init__(self, api: ApiClient, binding: Binding) -> None:
        self._api = api
        self._agent, self._task = binding.agent, binding.task
        self._activation_id = binding.activation_id and str(binding.activation_id)
        self._project = {"projectId": str(binding.project_id)} if binding.project_id else {}
        self._session = f"/internal/sessions/{binding.session_id}"
        self._handoffs = f"{self._session}/handoffs"
        # The keys of requests whose answer never came, so that repeating one cannot act twice.
        self._unanswered: dict[str, str] = {}

    async def targets(self) -> list[Json]:
        """None while Handoff is away: the tools are listed all the same, and a call says what is wrong."""
        with suppress(Failure):
            return list(
                await self._api.get(f"{self._session}/agents", **self._project, fromAgent=self._agent)
            )
        return []

    async def offer(self, arguments: OfferArguments) -> Result:
        if arguments.done and not self._activation_id:
            raise Failure("done: is not available here, since the engine ends your work. Offer without it.")
        body = {
            "fromAgent": self._agent,
            "toAgent": arguments.to_agent,
            "artifactId": arguments.artifact_id,
            "context": arguments.context,
            "expiresInSeconds": arguments.expires_in_seconds,
            "task": arguments.task or self._task,
            "activationId": self._activation_id,
            "completes": arguments.done or None,
        }
        answer = await self._write(self._handoffs, body)
        if answer["desfecho"] != "ja_oferecido":
            self._agent = answer["fromAgent"]  # Its id, where it was given by its name.
        return Result.of(answer)

    async def status(self, arguments: StatusArguments) -> Result:
        return Result.of(await self._read(arguments.handoff_id))

    async def wait(self, arguments: WaitArguments) -> Result:
        deadline = time.monotonic() + arguments.wait_seconds
        not_yet = {"offered", *(LIVE if arguments.wait_for == "completed" else ())}
        while True:
            began = time.monotonic()
            held = min(max(deadline - began, 0), _HELD_SECONDS)
            handoff = await self._read(
                arguments.handoff_id, waitFor=arguments.wait_for, waitSeconds=f"{held:.3f}"
            )
            # An early answer with nothing new comes from a Handoff that is shutting down.
            last = held < _HELD_SECONDS or time.monotonic() - began < held / 2
            if last or (handoff["stage"] or handoff["status"]) not in not_yet:
                return Result.of(handoff)

    async def withdraw(self, arguments: WithdrawArguments) -> Result:
        handoff = await self._read(arguments.handoff_id)
        # A person's offer has no verdict, and a `fromAgent` that is only derived.
        if handoff["aceiteAutomatico"] is None or folded(handoff["fromAgent"]) != folded(self._agent):
            raise Failure(f"{self._agent} did not make this offer, and can withdraw only its own.")
        path = f"{self._handoffs}/{arguments.handoff_id}/withdraw"
        return Result.of(await self._write(path, {"note": arguments.note}, then_read=arguments.handoff_id))

    async def finish(self, arguments: FinishArguments) -> Finished:
        path = f"{self._session}/activations/{self._activation_id}/complete"
        activation = await self._write(path, {"output": arguments.output})
        return Finished(message="Your work is recorded as completed; stop here.", stage=activation["stage"])

    async def _read(self, handoff_id: UUID, **query: str) -> Json:
        handoff: Json = await self._api.get(f"{self._handoffs}/{handoff_id}", **self._project, **query)
        return handoff

    async def _write(self, path: str, body: Json, then_read: UUID | None = None) -> Json:
        request = canonical_json([path, body])
        headers = {"Idempotency-Key": self._unanswered.setdefault(request, str(uuid4()))}
        try:
            answer: Json = await self._api.post(path, self._project | body, headers=headers)
            if then_read:  # For its `message`.
                answer = await self._read(then_read)
        except Failure as failure:
            if isinstance(failure, Refused) and failure.problem["statusCode"] < 500:
                self._unanswered.pop(request, None)
                raise
            raise Failure(f"{failure} The call may have taken effect; repeating it is safe.") from None
        # From here on, the same arguments are a new request: an offer made again is judged again.
        self._unanswered.pop(request, None)
        return answer
