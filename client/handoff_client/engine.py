"""The ASGI app that Handoff calls to start and stop agents."""

import asyncio
import hmac
import re
import threading
import unicodedata
from collections import OrderedDict
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from typing import Any, overload

from pydantic import ValidationError

from handoff_client import _asgi, _settings
from handoff_client._asgi import Message, Receive, Rejection, Send
from handoff_client._http import Duration, log, seconds
from handoff_client._running import SHUT_DOWN, Call, Function, Reporter, is_async
from handoff_client.client import AsyncClient, AsyncSession, Client, Session
from handoff_client.errors import ConfigurationError, InvalidInput, Refused, Unavailable
from handoff_client.turns import AsyncTurn, Execution, Start, Turn

# By its end, so that the app can be mounted under any prefix.
_ROUTE = re.compile(r"/internal/sessions/([^/]+)/(agent/start|agent/stop|execution/start)$")
_LAST_WORDS_SECONDS = 3


@dataclass
class _Work:
    call: Call
    # None for an execution, which has no report.
    reporter: Reporter | None
    task: asyncio.Task[None]


class _Recent:
    """A set that forgets its oldest members."""

    def __init__(self, size: int) -> None:
        self._size, self._members = size, OrderedDict[str, None]()

    def __contains__(self, member: str) -> bool:
        return member in self._members

    def add(self, member: str) -> None:
        self._members[member] = None
        if len(self._members) > self._size:
            self._members.popitem(last=False)


class Engine:
    """Runs a function for each agent. Serve it from one process: `uvicorn module:engine`."""

    def __init__(
        self,
        url: str | None = None,
        *,
        engine_key: str | None = None,
        token: str | None = None,
        token_header: str | None = None,
        max_turns: int = 200,
        wait_if_busy: Duration = 60,
        shutdown_grace: Duration = 5,
        remembered: int = 100_000,
    ) -> None:
        """Defaults come from HANDOFF_URL, HANDOFF_ENGINE_KEY and HANDOFF_ENGINE_TOKEN.

        `engine_key` is what this sends to Handoff, and `token` what Handoff must send to this.
        """
        self._token = _settings.credential(token, "token", "HANDOFF_ENGINE_TOKEN", "HANDOFF_SERVICE_TOKEN")
        self._key, self._header = _settings.engine_key(engine_key), _settings.token_header(token_header)
        self._url, self._closing = url, False
        self._open()
        self._max_turns, self._wait_if_busy = max_turns, seconds(wait_if_busy)
        self._shutdown_grace = seconds(shutdown_grace)
        self._agents: dict[str, Function] = {}
        self._execution: Function | None = None
        self._working: dict[str, _Work] = {}
        self._ended = _Recent(remembered)
        self._reachable_projects: set[str] = set()

    @overload
    def agent[F: Function](self, function: F, /) -> F: ...

    @overload
    def agent[F: Function](self, name: str, /, *more: str) -> Callable[[F], F]: ...

    def agent(self, first: Function | str, /, *more: str) -> Any:
        """Registers a function for the agent whose id is its name, or for those named: `@engine.agent("qa")`.

        It gets a `Turn`, or an `AsyncTurn` if it is `async`. It returns an `Offer` to hand on, or its output.
        """
        if not isinstance(first, str):
            return self.agent(first.__name__)(first)

        def register[F: Function](function: F) -> F:
            for name in map(_folded, (first, *more)):
                if self._agents.setdefault(name, function) is not function:
                    raise ConfigurationError(f"The agent {name} has a function already.")
            return function

        return register

    def execution[F: Function](self, function: F) -> F:
        """Registers the function that gets an `Execution` when a person activates a project's execution."""
        self._execution = function
        return function

    @asynccontextmanager
    async def lifespan(self, _app: object = None) -> AsyncIterator[None]:
        """For an app that mounts this one, and so does not pass its own shutdown on."""
        if self._closing:  # An app's tests start it many times.
            self._open()
        try:
            yield
        finally:
            await self.aclose()

    async def aclose(self) -> None:
        """Takes no more starts, gives turns `shutdown_grace` to end, and reports the rest as failed."""
        self._closing = True
        await _at_most(self._shutdown_grace, [work.task for work in self._working.values()])
        left = list(self._working.values())
        last_words = [asyncio.create_task(self._cut_short(work)) for work in left]
        await _at_most(_LAST_WORDS_SECONDS, last_words)
        for work, words in zip(left, last_words, strict=True):
            if words.cancel() and work.reporter:
                log.error("Handoff may not know that %s has ended.", work.reporter.name)
            work.task.cancel()
        await self._async.aclose()
        self._blocking.close()

    async def __call__(self, scope: Message, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await _asgi.live(receive, send, self.lifespan())
        if scope["type"] != "http":
            return await send({"type": "websocket.close"})
        try:
            await _asgi.respond(send, *await self._answer(scope, receive))
        except Rejection as rejection:
            await _asgi.respond(send, rejection.status, rejection.message)
        return None

    def _open(self) -> None:
        self._async = AsyncClient(self._url, engine_key=self._key, token_header=self._header)
        self._blocking = Client(self._url, engine_key=self._key, token_header=self._header)
        self._closing = False

    async def _answer(self, scope: Message, receive: Receive) -> tuple[int, dict[str, Any]]:
        headers = {name.decode("latin-1").lower(): value for name, value in scope["headers"]}
        if not (route := _ROUTE.search(scope["path"])):
            raise Rejection(404, "No such route.")
        if not hmac.compare_digest(headers.get(self._header.lower(), b""), self._token.encode()):
            log.warning("A call was refused: its %s is not this engine's token.", self._header)
            raise Rejection(401, f"Send the engine's token in {self._header}.")
        if scope["method"] != "POST":
            raise Rejection(405, "Only POST.")
        fields = await _asgi.read_object(receive) | {"sessionId": route[1]}
        try:
            if route[2] == "agent/stop":
                return 200, {"stopped": self._stop(_id_in(fields.get("activationId"), "activationId"))}
            if route[2] == "agent/start":
                trace = headers.get("traceparent", b"").decode("ascii", "ignore")
                return 202, {"started": await self._start(Start.model_validate(fields), trace)}
            key = _id_in(headers.get("idempotency-key", b"").decode("latin-1"), "Idempotency-Key")
            return 202, {"started": self._execute(key, Execution.model_validate(fields))}
        except ValidationError as error:
            first = error.errors()[0]
            raise Rejection(400, f"{'.'.join(map(str, first['loc']))}: {first['msg']}") from None
        except InvalidInput as error:
            raise Rejection(400, str(error)) from None

    async def _start(self, start: Start, traceparent: str) -> bool:
        id = start.activation_id
        if self._knows(id):
            return False
        if (function := self._agents.get(_folded(start.agent))) is None:
            known = ", ".join(self._agents) or "none"
            raise Rejection(422, f"This engine has no function for {start.agent}. It has: {known}.")
        session = self._session(self._async, start, traceparent)
        self._require_room()
        await self._require_reach(session, start.project_id)
        if self._knows(id):  # A repeat or a stop came meanwhile.
            return False
        self._require_room()
        stopped = threading.Event()
        turn: Turn | AsyncTurn
        if is_async(function):
            turn = AsyncTurn(**vars(start), stopped=stopped, session=session)
        else:
            blocking = Session(self._session(self._blocking, start, traceparent))
            turn = Turn(**vars(start), stopped=stopped, session=blocking)
        reporter = Reporter(session, start.task, self._wait_if_busy, (self._key, self._token))
        self._begin(id, Call(function, turn, stopped), reporter)
        return True

    def _execute(self, key: str, execution: Execution) -> bool:
        if self._knows(key):
            return False
        if self._execution is None:  # A 404 would be tried again.
            raise Rejection(422, "This engine has no function for execution.")
        self._require_room()
        self._begin(key, Call(self._execution, execution, threading.Event()), None)
        return True

    def _stop(self, id: str) -> bool:
        if (work := self._working.get(id)) is None:
            self._ended.add(id)  # Its start may still be on the way.
            return False
        work.call.stop()
        if work.call.ended.done():
            work.task.cancel()  # It is only reporting.
        return True

    def _knows(self, id: str) -> bool:
        return id in self._working or id in self._ended

    def _require_room(self) -> None:
        if self._closing:
            raise Rejection(503, "This engine is shutting down.")
        if len(self._working) >= self._max_turns:
            raise Rejection(429, f"This engine is running {self._max_turns} turns.")

    async def _require_reach(self, session: AsyncSession, project_id: str) -> None:
        """Once for each project. Work whose end cannot be reported would stay active for ever."""
        if project_id in self._reachable_projects:
            return
        try:
            await replace(session, _api=session._api.patient(0)).repository()
        except Unavailable as error:
            log.warning("A start has to wait: %s", error)
            raise Rejection(503, f"This engine cannot reach Handoff: {error}") from None
        except Refused as error:
            raise Rejection(
                422, f"This engine's key does not open the project {project_id}: {error}"
            ) from None
        self._reachable_projects.add(project_id)

    @staticmethod
    def _session(client: Client | AsyncClient, start: Start, traceparent: str) -> AsyncSession:
        session = client._session(start.session_id, start.project_id).as_agent(
            start.agent, start.activation_id
        )
        return replace(
            session, _api=session._api.sending({"traceparent": traceparent} if traceparent else {})
        )

    def _begin(self, id: str, call: Call, reporter: Reporter | None) -> None:
        def forget(_: object) -> None:
            del self._working[id]
            self._ended.add(id)
            if reporter and reporter.unheard:  # The key may have been revoked.
                self._reachable_projects.clear()

        self._working[id] = _Work(call, reporter, asyncio.create_task(_see_through(call, reporter)))
        self._working[id].task.add_done_callback(forget)

    @staticmethod
    async def _cut_short(work: _Work) -> None:
        if not (work.call.ended.done() or work.call.stopped.is_set()):
            work.call.stop()
            if work.reporter:
                await work.reporter.failure(SHUT_DOWN)
        if not work.call.in_thread:
            await asyncio.wait([work.task])


async def _see_through(call: Call, reporter: Reporter | None) -> None:
    result, error = await call.ended
    if call.stopped.is_set():
        return
    if reporter:
        await reporter.outcome(result, error)
    elif error:
        log.error("The execution failed.", exc_info=error)


async def _at_most(duration: float, tasks: list[asyncio.Task[None]]) -> None:
    if tasks:
        await asyncio.wait(tasks, timeout=duration)


def _id_in(value: object, name: str) -> str:
    if not (isinstance(value, str) and 0 < len(value) <= 255):
        raise InvalidInput.at(name, "is needed")
    return value


def _folded(agent: str) -> str:
    """As Handoff matches agents, so that the function `dev_lead` serves `dev-lead`."""
    plain = unicodedata.normalize("NFKC", unicodedata.normalize("NFKD", agent.strip()).casefold())
    return re.sub(r"[\s_-]+", "-", plain)
