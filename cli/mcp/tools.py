"""What the three tools do, over the engine's HTTP routes. The arguments' docstrings are for the model."""

from contextlib import suppress
from uuid import UUID, uuid4

from pydantic import BaseModel, ConfigDict, Field

from cli.client import ApiClient, Json, Refused
from domain.pipeline import folded
from domain.wire import AgentId, Identifier, JsonObject, Note, Seconds, canonical_json
from service.failure import Failure


class Arguments(BaseModel):
    # A misspelt argument that was ignored would make another offer than the model meant.
    model_config = ConfigDict(extra="forbid")


class OfferArguments(Arguments):
    """Offer your finished work to another agent. The answer says whether that agent is now active, or what
    the offer waits for. Repeating the same offer makes no second one; other work replaces the pending one."""

    to_agent: AgentId = Field(description="The id of the agent that should take over.")
    artifact_id: Identifier | None = Field(None, description="The id of the work that you hand over.")
    context: JsonObject | None = Field(None, description="What that agent needs to know when it starts.")
    expires_in_seconds: Seconds | None = Field(None, description="How long the offer may wait for a person.")


class StatusArguments(Arguments):
    """Say where a handoff of this session stands now. A rejection comes with the person's note."""

    # A UUID, so that nothing a model writes can change a request's path.
    handoff_id: UUID = Field(description="The handoff_id that offer_handoff gave.")


class WithdrawArguments(StatusArguments):
    """Take back an offer that you made and that still waits for a person."""

    note: Note | None = Field(None, description="Why you take it back.")


class Tools:
    def __init__(self, api: ApiClient, project_id: UUID, session_id: UUID, agent: str) -> None:
        self._api = api
        self._agent = agent
        self._project_id = str(project_id)
        self._session = f"/internal/sessions/{session_id}"
        self._handoffs = f"{self._session}/handoffs"
        # The keys of requests whose answer never came, so that repeating one cannot act twice.
        self._unanswered: dict[str, str] = {}

    async def targets(self) -> list[Json]:
        """None while Handoff is away: the tools are listed all the same, and a call says what is wrong."""
        with suppress(Failure):
            where = {"projectId": self._project_id, "fromAgent": self._agent}
            return list(await self._api.get(f"{self._session}/agents", **where))
        return []

    async def offer(self, arguments: OfferArguments) -> Json:
        body = {
            "fromAgent": self._agent,
            "toAgent": arguments.to_agent,
            "artifactId": arguments.artifact_id,
            "context": arguments.context,
            "expiresInSeconds": arguments.expires_in_seconds,
        }
        answer = await self._write(self._handoffs, body)
        if answer["desfecho"] != "ja_oferecido":
            self._agent = answer["fromAgent"]  # Its id, where it was given by its name.
        return answer

    async def status(self, arguments: StatusArguments) -> Json:
        return await self._read(arguments.handoff_id)

    async def withdraw(self, arguments: WithdrawArguments) -> Json:
        handoff = await self._read(arguments.handoff_id)
        # A person's offer has no verdict, and a `fromAgent` that is only derived.
        if handoff["aceiteAutomatico"] is None or folded(handoff["fromAgent"]) != folded(self._agent):
            raise Failure(f"{self._agent} did not make this offer, and can withdraw only its own.")
        return await self._write(
            f"{self._handoffs}/{arguments.handoff_id}/withdraw", {"note": arguments.note}
        )

    async def _read(self, handoff_id: UUID) -> Json:
        handoff: Json = await self._api.get(f"{self._handoffs}/{handoff_id}", projectId=self._project_id)
        return handoff

    async def _write(self, path: str, body: Json) -> Json:
        request = canonical_json([path, body])
        headers = {"Idempotency-Key": self._unanswered.setdefault(request, str(uuid4()))}
        try:
            answer: Json = await self._api.post(
                path, {"projectId": self._project_id, **body}, headers=headers
            )
            if "message" not in answer:  # A withdrawal's answer has none.
                answer = await self._read(UUID(answer["id"]))
        except Failure as failure:
            if isinstance(failure, Refused) and failure.problem["statusCode"] < 500:
                self._unanswered.pop(request, None)
                raise
            raise Failure(f"{failure} The call may have taken effect; repeating it is safe.") from None
        # From here on, the same arguments are a new request: an offer made again is judged again.
        self._unanswered.pop(request, None)
        return answer
