"""What an engine asks of Handoff."""

from collections.abc import AsyncIterator, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import httpx

from handoff_client import _settings, _waiting
from handoff_client._blocking import Blocking, blocking, finish, iterating
from handoff_client._http import Api, Duration, Id, keyed, seconds, uuid
from handoff_client._waiting import Until
from handoff_client.errors import InvalidInput
from handoff_client.models import (
    Activation,
    Agent,
    Coverage,
    Event,
    Handoff,
    HandoffReport,
    ModuleMap,
    OfferAnswer,
    Repository,
    Story,
)


@dataclass(frozen=True)
class AsyncSession:
    """A session, as an engine acts in it. Every write is retried, and acts once."""

    _api: Api = field(repr=False, compare=False)
    id: str
    project_id: str | None
    agent: str | None = None
    activation_id: str | None = None

    def as_agent(self, agent: str, activation_id: Id | None = None) -> Self:
        """The same session, with this agent as the maker of its offers, events and reports."""
        own = uuid("activation_id", activation_id) if activation_id else None
        return replace(self, agent=agent, activation_id=own)

    async def offer(
        self,
        to_agent: str,
        *,
        from_agent: str | None = None,
        context: Any = None,
        task: str | None = None,
        artifact_id: str | None = None,
        expires_in: Duration | None = None,
        only_if_absent: bool = False,
        completes: bool = False,
        output: Any = None,
        wait: bool = True,
        idempotency_key: str | None = None,
        traceparent: str | None = None,
    ) -> OfferAnswer:
        """Asks that `to_agent` take over, with `context`.

        `completes` also ends this agent's activation, with `output`: both happen or neither. If a rule
        accepts, the answer waits up to 5 s for the target to start, unless `wait` is false.
        """
        fields = {
            "fromAgent": self._who("from_agent", from_agent),
            "toAgent": to_agent,
            "context": context,
            "task": task,
            "artifactId": artifact_id,
            "expiresInSeconds": None if expires_in is None else seconds(expires_in),
            "seAusente": only_if_absent or None,
            "activationId": self.activation_id,
            "completes": completes or None,
            "output": output,
        }
        headers = keyed(idempotency_key, wait) | ({"traceparent": traceparent} if traceparent else {})
        return OfferAnswer.model_validate(await self._post("handoffs", fields, headers))

    async def get(self, handoff: Handoff | Id) -> HandoffReport:
        """The handoff as it stands now, with its context and output."""
        return HandoffReport.model_validate(await self._get(_route_of(handoff)))

    async def wait(
        self, handoff: Handoff | Id, until: Until = "completed", *, timeout: Duration | None = None
    ) -> HandoffReport:
        """Returns when that has come, or the handoff has ended in another way. It outlasts outages."""
        path, query = self._path(_route_of(handoff)), {"projectId": self.project_id}
        return await _waiting.wait(self._api, HandoffReport, path, query, until, timeout)

    async def result(self, handoff: Handoff | Id, *, timeout: Duration | None = None) -> Any:
        """Waits for the target's output. Any other end raises `NotCompleted`."""
        return _waiting.output_of(await self.wait(handoff, timeout=timeout))

    async def withdraw(self, handoff: Handoff | Id, note: str | None = None) -> Handoff:
        """Takes back an offer that still waits."""
        route = f"{_route_of(handoff)}/withdraw"
        return Handoff.model_validate(await self._post(route, {"note": note}, keyed(None)))

    async def complete(self, output: Any = None, *, activation_id: Id | None = None) -> Activation:
        """Reports that the agent has finished."""
        return await self._report(activation_id, "complete", {"output": output})

    async def fail(self, error: str, *, activation_id: Id | None = None) -> Activation:
        """Reports that the agent has failed. A person can then retry it."""
        return await self._report(activation_id, "fail", {"error": error})

    async def log(
        self,
        type: str,
        payload: Mapping[str, Any] | None = None,
        *,
        agent: str | None = None,
        idempotency_key: str | None = None,
    ) -> Event:
        """Adds an event of the engine's own to the session's log."""
        fields = {"type": type, "actorKind": "agent", "actorId": self._who("agent", agent)}
        event = await self._post("events", fields | {"payload": dict(payload or {})}, keyed(idempotency_key))
        return Event.model_validate(event)

    async def add_business_rule(
        self, title: str, *, agent: str | None = None, idempotency_key: str | None = None
    ) -> Event:
        """The event's id is the rule's."""
        payload = {"title": title}
        return await self.log("artifact.business_rule", payload, agent=agent, idempotency_key=idempotency_key)

    async def add_story(
        self, title: str, rules: Iterable[Event | Id], *, idempotency_key: str | None = None
    ) -> Story:
        """A story that covers these business rules."""
        ids = [rule.id if isinstance(rule, Event) else rule for rule in rules]
        fields = {"title": title, "businessRuleIds": ids}
        return Story.model_validate(await self._post("stories", fields, keyed(idempotency_key)))

    async def add_module_map(
        self, modules: Iterable[Mapping[str, Any]], *, idempotency_key: str | None = None
    ) -> ModuleMap:
        """A new version of the project's modules, each with a `name`."""
        fields = {"modules": list(map(dict, modules))}
        return ModuleMap.model_validate(await self._post("module-map", fields, keyed(idempotency_key)))

    async def agents(self, from_agent: str | None = None) -> list[Agent]:
        """Those that this agent may offer to."""
        return list(map(Agent.model_validate, await self._get("agents", fromAgent=from_agent or self.agent)))

    def events(self, after_seq: int = 0) -> AsyncIterator[Event]:
        """The session's log so far, oldest first."""
        query = {"projectId": self.project_id, "afterSeq": after_seq}
        return self._api.pages(Event, self._path("events"), query, "afterSeq")

    async def coverage(self) -> Coverage:
        """The project's business rules, and the stories that cite each."""
        return Coverage.model_validate(await self._get("coverage"))

    async def repository(self) -> Repository | None:
        found = await self._get("repository")
        return None if found is None else Repository.model_validate(found)

    async def close(self) -> None:
        """Ends the session in Handoff: withdraws its pending offers and stops its agents."""
        await self._post("close", {})

    def _who(self, argument: str, given: str | None) -> str:
        if agent := given or self.agent:
            return agent
        raise InvalidInput.at(argument, "is needed, unless the session comes from `as_agent` or a turn")

    async def _report(self, activation_id: Id | None, ending: str, fields: Mapping[str, Any]) -> Activation:
        if not (ended := activation_id or self.activation_id):
            raise InvalidInput.at("activation_id", "is needed, unless it was given to `as_agent`")
        route = f"activations/{uuid('activation_id', ended)}/{ending}"
        return Activation.model_validate(await self._post(route, fields))

    def _path(self, route: str) -> str:
        return f"/internal/sessions/{self.id}/{route}"

    async def _get(self, route: str, **query: Any) -> Any:
        return await self._api.get(self._path(route), {"projectId": self.project_id, **query})

    async def _post(
        self, route: str, fields: Mapping[str, Any], headers: Mapping[str, str] | None = None
    ) -> Any:
        return await self._api.post(self._path(route), {"projectId": self.project_id, **fields}, headers)


def _route_of(handoff: Handoff | Id) -> str:
    return f"handoffs/{uuid('handoff', handoff.id if isinstance(handoff, Handoff) else handoff)}"


class Session(Blocking[AsyncSession]):
    """A session, as an engine acts in it. Every write is retried, and acts once."""

    def __init__(self, twin: AsyncSession) -> None:
        self._twin = twin
        self.id, self.project_id = twin.id, twin.project_id
        self.agent, self.activation_id = twin.agent, twin.activation_id

    def __repr__(self) -> str:
        return repr(self._twin).removeprefix("Async")

    def as_agent(self, agent: str, activation_id: Id | None = None) -> Session:
        """The same session, with this agent as the maker of its offers, events and reports."""
        return Session(self._twin.as_agent(agent, activation_id))

    offer = blocking(AsyncSession.offer)
    get = blocking(AsyncSession.get)
    wait = blocking(AsyncSession.wait)
    result = blocking(AsyncSession.result)
    withdraw = blocking(AsyncSession.withdraw)
    complete = blocking(AsyncSession.complete)
    fail = blocking(AsyncSession.fail)
    log = blocking(AsyncSession.log)
    add_business_rule = blocking(AsyncSession.add_business_rule)
    add_story = blocking(AsyncSession.add_story)
    add_module_map = blocking(AsyncSession.add_module_map)
    agents = blocking(AsyncSession.agents)
    events = iterating(AsyncSession.events)
    coverage = blocking(AsyncSession.coverage)
    repository = blocking(AsyncSession.repository)
    close = blocking(AsyncSession.close)


class _Connection:
    _kind: type[httpx.Client | httpx.AsyncClient]

    def __init__(
        self,
        url: str | None = None,
        *,
        engine_key: str | None = None,
        project_id: Id | None = None,
        token_header: str | None = None,
        timeout: Duration = 30,
        retry_for: Duration = 10,
        http: httpx.Client | httpx.AsyncClient | None = None,
    ) -> None:
        """Defaults come from HANDOFF_URL, HANDOFF_ENGINE_KEY and HANDOFF_PROJECT_ID.

        `timeout` is for one attempt. After a failure, a call is tried again for `retry_for`.
        """
        credential = {_settings.token_header(token_header): _settings.engine_key(engine_key)}
        # The variable goes with the key beside it, not with one that is passed.
        project = project_id or (None if engine_key else _settings.optional(None, "HANDOFF_PROJECT_ID"))
        self.project_id = uuid("project_id", project) if project else None
        self._api = Api.connect(url, http, self._kind, timeout, retry_for).sending(credential)

    def _session(self, session_id: Id, project_id: Id | None) -> AsyncSession:
        project = uuid("project_id", project_id) if project_id else self.project_id
        return AsyncSession(self._api, uuid("session_id", session_id), project)

    async def _open(self, key: str, name: str | None) -> AsyncSession:
        path = f"/internal/projects/{self.project_id}/sessions" if self.project_id else "/internal/sessions"
        opened = await self._api.post(path, {"key": key, "name": name})
        return self._session(opened["id"], opened["projectId"])


class AsyncClient(_Connection):
    """An engine's connection to Handoff, for asyncio."""

    _kind = httpx.AsyncClient

    async def open_session(self, key: str, name: str | None = None) -> AsyncSession:
        """The same `key`, such as a ticket's number, gives the same session while that is open."""
        return await self._open(key, name)

    def session(self, session_id: Id, project_id: Id | None = None) -> AsyncSession:
        """One that exists. No request is made."""
        return self._session(session_id, project_id)

    async def aclose(self) -> None:
        await self._api.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()


class Client(_Connection):
    """An engine's connection to Handoff. Threads may share it."""

    _kind = httpx.Client

    def open_session(self, key: str, name: str | None = None) -> Session:
        """The same `key`, such as a ticket's number, gives the same session while that is open."""
        return Session(finish(self._open(key, name)))

    def session(self, session_id: Id, project_id: Id | None = None) -> Session:
        """One that exists. No request is made."""
        return Session(self._session(session_id, project_id))

    def close(self) -> None:
        finish(self._api.close())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
