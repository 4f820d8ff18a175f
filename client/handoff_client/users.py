"""What a person does, or a web back end does for one."""

import copy
from collections.abc import AsyncIterator
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any, Self
from urllib.parse import quote

import httpx

from handoff_client import _settings, _waiting
from handoff_client._blocking import Blocking, blocking, finish, iterating
from handoff_client._http import Api, Duration, Id, keyed, uuid, waiting
from handoff_client._waiting import Until
from handoff_client.errors import NotAccepted, NotFound
from handoff_client.models import (
    Activation,
    Agent,
    AgentStart,
    EngineKey,
    Event,
    Handoff,
    HandoffDetail,
    ManualOfferAnswer,
    Me,
    Project,
    Repository,
    Stage,
    Status,
    Workspace,
)


@dataclass(frozen=True)
class AsyncUserSession:
    """A session, as a person acts in it."""

    _api: Api = field(repr=False, compare=False)
    id: str
    project_id: str

    async def offer(
        self,
        to_agent: str,
        *,
        context: Any = None,
        task: str | None = None,
        artifact_id: str | None = None,
        idempotency_key: str | None = None,
    ) -> ManualOfferAnswer:
        """No rule accepts a person's offer: it waits for `accept`."""
        fields = {"toAgent": to_agent, "context": context, "task": task, "artifactId": artifact_id}
        answer = await self._api.post(self._path("handoffs"), fields, keyed(idempotency_key))
        return ManualOfferAnswer.model_validate(answer)

    async def start(
        self,
        agent: str,
        *,
        context: Any = None,
        task: str | None = None,
        wait: bool = True,
        idempotency_key: str | None = None,
    ) -> AgentStart:
        """Starts an agent with no offer, where the pipeline allows that."""
        path = self._path(f"agents/{quote(agent, safe='').replace('.', '%2E')}/start")
        answer = await self._api.post(path, {"context": context, "task": task}, keyed(idempotency_key, wait))
        return AgentStart.model_validate(answer)

    def activations(self) -> AsyncIterator[Activation]:
        """Every run of an agent, oldest first."""
        return self._api.pages(Activation, self._path("activations"), {})

    async def stop(self, activation_id: Id, note: str | None = None) -> Activation:
        return await self._act(activation_id, "stop", note, True)

    async def retry(self, activation_id: Id, note: str | None = None, *, wait: bool = True) -> Activation:
        """Returns the activation that takes the failed one's place."""
        return await self._act(activation_id, "retry", note, wait)

    def events(self, after_seq: int = 0) -> AsyncIterator[Event]:
        """The session's log so far, oldest first."""
        return self._api.pages(Event, self._path("events"), {"afterSeq": after_seq}, "afterSeq")

    async def close(self) -> None:
        """Ends the session in Handoff: withdraws its pending offers and stops its agents."""
        await self._api.post(self._path("close"))

    async def _act(self, activation_id: Id, action: str, note: str | None, wait: bool) -> Activation:
        path = self._path(f"activations/{uuid('activation_id', activation_id)}/{action}")
        return Activation.model_validate(await self._api.post(path, {"note": note}, waiting(wait)))

    def _path(self, route: str) -> str:
        return f"/projects/{self.project_id}/sessions/{self.id}/{route}"


class UserSession(Blocking[AsyncUserSession]):
    """A session, as a person acts in it."""

    def __init__(self, twin: AsyncUserSession) -> None:
        self._twin, self.id, self.project_id = twin, twin.id, twin.project_id

    def __repr__(self) -> str:
        return repr(self._twin).removeprefix("Async")

    offer = blocking(AsyncUserSession.offer)
    start = blocking(AsyncUserSession.start)
    activations = iterating(AsyncUserSession.activations)
    stop = blocking(AsyncUserSession.stop)
    retry = blocking(AsyncUserSession.retry)
    events = iterating(AsyncUserSession.events)
    close = blocking(AsyncUserSession.close)


class AsyncUserClient:
    """A person's connection to Handoff, for asyncio. A handoff may be given as itself or by its id."""

    _kind: type[httpx.Client | httpx.AsyncClient] = httpx.AsyncClient

    def __init__(
        self,
        url: str | None = None,
        *,
        token: str | None = None,
        timeout: Duration = 30,
        retry_for: Duration = 10,
        http: httpx.Client | httpx.AsyncClient | None = None,
    ) -> None:
        """Defaults come from HANDOFF_URL and HANDOFF_TOKEN. A back end gives each token to `as_user`."""
        self._connection, self._token = Api.connect(url, http, self._kind, timeout, retry_for), token

    def as_user(self, token: str) -> Self:
        """A client for the person whose JWT this is, on the same connections."""
        other = copy.copy(self)
        other._connection, other._token = replace(self._connection, owns_http=False), token or ""
        return other

    @property
    def _api(self) -> Api:
        token = _settings.credential(self._token, "token", "HANDOFF_TOKEN").removeprefix("Bearer ")
        return self._connection.sending({"Authorization": f"Bearer {token}"})

    def handoffs(
        self,
        state: Status | Stage | None = None,
        *,
        project_id: Id | None = None,
        session_id: Id | None = None,
        to_agent: str | None = None,
        from_agent: str | None = None,
        decided_by: str | None = None,
        since: datetime | None = None,
        until: datetime | None = None,
        text: str | None = None,
        needs_attention: bool = False,
        newest_first: bool = False,
    ) -> AsyncIterator[Handoff]:
        """Over all the person's projects. `handoffs("offered")` is what waits for a decision."""
        query = {
            "state": state,
            "projectId": project_id,
            "sessionId": session_id,
            "toAgent": to_agent,
            "fromAgent": from_agent,
            "decidedBy": decided_by,
            "since": since and since.astimezone().isoformat(),
            "until": until and until.astimezone().isoformat(),
            "q": text,
            "needsAttention": needs_attention or None,
            "order": "newest" if newest_first else None,
        }
        return self._api.pages(Handoff, "/handoffs", query)

    async def get(self, handoff: Handoff | Id) -> HandoffDetail:
        """The handoff as it stands now, with its context and output."""
        return HandoffDetail.model_validate(await self._api.get(await self._path_of(handoff)))

    async def wait(
        self, handoff: Handoff | Id, until: Until = "completed", *, timeout: Duration | None = None
    ) -> HandoffDetail:
        """Returns when that has come, or the handoff has ended in another way. It outlasts outages."""
        return await _waiting.wait(self._api, HandoffDetail, await self._path_of(handoff), {}, until, timeout)

    async def result(self, handoff: Handoff | Id, *, timeout: Duration | None = None) -> Any:
        """Waits for the target's output. Any other end raises `NotCompleted`."""
        return _waiting.output_of(await self.wait(handoff, timeout=timeout))

    async def accept(
        self,
        handoff: Handoff | Id,
        note: str | None = None,
        *,
        context: Any = None,
        revision: int | None = None,
        wait: bool = True,
    ) -> Handoff:
        """Approves the offer; `context` amends it. With more approvals to come, it stays `offered`.

        `revision` is the one that the person saw: by default that of the `Handoff` given here.
        """
        if revision is None and isinstance(handoff, Handoff):
            revision = handoff.revision
        return await self._act(handoff, "accept", wait, note=note, context=context, revision=revision)

    async def reject(self, handoff: Handoff | Id, note: str | None = None) -> Handoff:
        return await self._act(handoff, "reject", True, note=note)

    async def stop(self, handoff: Handoff | Id, note: str | None = None) -> Handoff:
        """Stops its agent, or dismisses its failure."""
        return await self._act(handoff, "stop", True, note=note)

    async def retry(self, handoff: Handoff | Id, note: str | None = None, *, wait: bool = True) -> Handoff:
        """Runs its failed agent again."""
        found = await self.get(handoff)
        if found.activation_id is None:
            message = f"This handoff is {found.status}, so there is nothing to retry."
            raise NotAccepted(message, "handoff_not_accepted", 409)
        # The handoff's own route is not safe to repeat: it would also retry the retry, had that failed.
        await self.session(found.session_id, found.project_id).retry(found.activation_id, note, wait=wait)
        return await self.get(found)

    async def open_session(
        self, project_id: Id, name: str | None = None, *, idempotency_key: str | None = None
    ) -> AsyncUserSession:
        opened = await self._api.post(
            _project(project_id, "sessions"), {"name": name}, keyed(idempotency_key)
        )
        return self.session(opened["id"], project_id)

    def session(self, session_id: Id, project_id: Id) -> AsyncUserSession:
        """One that exists. No request is made."""
        return AsyncUserSession(self._api, uuid("session_id", session_id), uuid("project_id", project_id))

    async def me(self) -> Me:
        return Me.model_validate(await self._api.get("/me"))

    async def agents(self) -> list[Agent]:
        """Those that a person may offer to."""
        return list(map(Agent.model_validate, await self._api.get("/agents")))

    def projects(self) -> AsyncIterator[Project]:
        return self._api.pages(Project, "/projects", {})

    async def repository(self, project_id: Id) -> Repository | None:
        found = await self._api.get(_project(project_id, "git/repository"))
        return None if found is None else Repository.model_validate(found)

    async def create_workspace(self, name: str, *, idempotency_key: str | None = None) -> Workspace:
        made = await self._api.post("/workspaces", {"name": name}, keyed(idempotency_key))
        return Workspace.model_validate(made)

    async def create_project(
        self, workspace_id: Id, name: str, *, idempotency_key: str | None = None
    ) -> Project:
        path = f"/workspaces/{uuid('workspace_id', workspace_id)}/projects"
        return Project.model_validate(await self._api.post(path, {"name": name}, keyed(idempotency_key)))

    async def create_engine_key(self, project_id: Id, name: str) -> EngineKey:
        """Never retried: its `key` is shown once, so a repeat would leave one that nobody has seen."""
        made = await self._api.patient(0).post(_project(project_id, "engine-keys"), {"name": name})
        return EngineKey.model_validate(made)

    async def aclose(self) -> None:
        await self._connection.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    async def _act(self, handoff: Handoff | Id, action: str, wait: bool, **fields: Any) -> Handoff:
        path = f"{await self._path_of(handoff)}/{action}"
        return Handoff.model_validate(await self._api.post(path, fields, waiting(wait)))

    async def _path_of(self, handoff: Handoff | Id) -> str:
        if not isinstance(handoff, Handoff):
            found = (await self._api.get("/handoffs", {"idPrefix": uuid("handoff", handoff)}))["items"]
            if not found:
                raise NotFound("No such handoff.", "not_found", 404)
            handoff = Handoff.model_validate(found[0])
        session = self.session(handoff.session_id, handoff.project_id)
        return session._path(f"handoffs/{uuid('handoff', handoff.id)}")


def _project(project_id: Id, route: str) -> str:
    return f"/projects/{uuid('project_id', project_id)}/{route}"


class _NeverSuspending(AsyncUserClient):
    _kind = httpx.Client


class UserClient(Blocking[AsyncUserClient]):
    """A person's connection to Handoff. A handoff may be given as itself or by its id."""

    def __init__(
        self,
        url: str | None = None,
        *,
        token: str | None = None,
        timeout: Duration = 30,
        retry_for: Duration = 10,
        http: httpx.Client | None = None,
    ) -> None:
        """Defaults come from HANDOFF_URL and HANDOFF_TOKEN. A back end gives each token to `as_user`."""
        self._twin = _NeverSuspending(url, token=token, timeout=timeout, retry_for=retry_for, http=http)

    def as_user(self, token: str) -> Self:
        """A client for the person whose JWT this is, on the same connections."""
        other = copy.copy(self)
        other._twin = self._twin.as_user(token)
        return other

    def open_session(
        self, project_id: Id, name: str | None = None, *, idempotency_key: str | None = None
    ) -> UserSession:
        return UserSession(finish(self._twin.open_session(project_id, name, idempotency_key=idempotency_key)))

    def session(self, session_id: Id, project_id: Id) -> UserSession:
        """One that exists. No request is made."""
        return UserSession(self._twin.session(session_id, project_id))

    handoffs = iterating(AsyncUserClient.handoffs)
    get = blocking(AsyncUserClient.get)
    wait = blocking(AsyncUserClient.wait)
    result = blocking(AsyncUserClient.result)
    accept = blocking(AsyncUserClient.accept)
    reject = blocking(AsyncUserClient.reject)
    stop = blocking(AsyncUserClient.stop)
    retry = blocking(AsyncUserClient.retry)
    me = blocking(AsyncUserClient.me)
    agents = blocking(AsyncUserClient.agents)
    projects = iterating(AsyncUserClient.projects)
    repository = blocking(AsyncUserClient.repository)
    create_workspace = blocking(AsyncUserClient.create_workspace)
    create_project = blocking(AsyncUserClient.create_project)
    create_engine_key = blocking(AsyncUserClient.create_engine_key)
    close = blocking(AsyncUserClient.aclose)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
