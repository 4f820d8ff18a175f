"""One turn: calling the agent's function, and telling Handoff how it ended."""

import asyncio
import contextvars
import inspect
import json
import math
import threading
import time
import traceback
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import replace
from typing import Any

from handoff_client._http import encode, log, pauses
from handoff_client.client import AsyncSession
from handoff_client.errors import ActivationEnded, AgentBusy, Refused
from handoff_client.turns import Offer

Function = Callable[[Any], Any]

_LONGEST_ERROR = 16_000
SHUT_DOWN = "The engine was shut down before the agent had finished."


def is_async(function: Function) -> bool:
    return inspect.iscoroutinefunction(function) or inspect.iscoroutinefunction(type(function).__call__)


class Call:
    """A function at work. `ended` gets its result and its exception, whatever kind that is."""

    def __init__(self, function: Function, argument: Any, stopped: threading.Event) -> None:
        self.stopped = stopped
        self._thread: asyncio.Future[tuple[Any, BaseException | None]] | None = None
        self.ended = asyncio.create_task(self._run(function, argument))
        self._begun = False

    @property
    def in_thread(self) -> bool:
        return self._thread is not None and not self._thread.done()

    def stop(self) -> None:
        if self.stopped.is_set():
            return  # A second cancellation would cut its clean-up short.
        self.stopped.set()
        # A thread goes on, and holds its place until it returns.
        if self._begun and not self.in_thread:
            self.ended.cancel()

    async def _run(self, function: Function, argument: Any) -> tuple[Any, BaseException | None]:
        self._begun = True
        try:
            if self.stopped.is_set():
                raise asyncio.CancelledError
            if is_async(function):
                return await function(argument), None
            self._thread = _in_thread(function, argument)
            result, error = await self._thread
            # A plain wrapper around an `async` function.
            if inspect.iscoroutine(result) and self.stopped.is_set():
                result.close()
                raise asyncio.CancelledError
            return (await result if inspect.isawaitable(result) else result), error
        except (Exception, SystemExit, asyncio.CancelledError, BaseExceptionGroup) as error:
            return None, error


def _in_thread(function: Function, argument: Any) -> asyncio.Future[tuple[Any, BaseException | None]]:
    """Its own: the loop's few would make turns queue, and would keep the process from ending."""
    outcome: Future[tuple[Any, BaseException | None]] = Future()
    outcome.set_running_or_notify_cancel()

    def run() -> None:
        try:
            outcome.set_result((function(argument), None))
        except BaseException as error:
            outcome.set_result((None, error))

    threading.Thread(target=contextvars.copy_context().run, args=[run], daemon=True).start()
    return asyncio.wrap_future(outcome)


class Reporter:
    """Each report is sent until Handoff answers, however long that takes."""

    def __init__(
        self, session: AsyncSession, task: str | None, wait_if_busy: float, secrets: Sequence[str]
    ) -> None:
        self._session = replace(session, _api=session._api.patient(math.inf))
        self._task, self._wait_if_busy, self._secrets = task, wait_if_busy, secrets
        self.name = f"{session.agent} ({session.activation_id})"
        self.unheard = False

    async def outcome(self, result: Any, error: BaseException | None) -> None:
        if error is not None:
            log.error("%s failed.", self.name, exc_info=error)
            return await self.failure(_describe(error))
        try:
            if isinstance(result, Offer):
                log.info("%s: %s", self._session.agent, await self._hand_on(result))
            else:
                await self._session.complete(result)
                log.info("%s has completed.", self._session.agent)
        except ActivationEnded:
            log.info("%s had already ended, so its result is dropped.", self.name)
        except Exception as refusal:
            what = f"offer to {result.to_agent}" if isinstance(result, Offer) else "output"
            said = f"The agent finished, but its {what} was refused: {refusal}"
            log.error("%s: %s", self.name, said)
            await self.failure(said)

    async def failure(self, error: str) -> None:
        # Viewers read this, and an exception may quote a header or a clone address.
        for secret in self._secrets:
            error = error.replace(secret, "[secret]")
        storable = error.replace("\0", "\ufffd").encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        try:
            with suppress(ActivationEnded):
                await self._session.fail(storable[:_LONGEST_ERROR])
        except Refused as refusal:
            self.unheard = True
            log.error("%s stays active, since Handoff refused its report: %s", self.name, refusal)

    async def _hand_on(self, offer: Offer) -> str:
        arguments: dict[str, Any] = vars(offer) | {"task": offer.task or self._task}
        # Once, so that every attempt says the same, even of an iterator.
        arguments |= json.loads(encode({"context": offer.context, "output": offer.output}))
        deadline, upcoming = None, pauses()
        while True:
            try:
                return (await self._session.offer(**arguments, completes=True, wait=False)).message
            except AgentBusy:
                deadline = deadline or time.monotonic() + self._wait_if_busy
                if (left := deadline - time.monotonic()) <= 0:
                    raise
            await asyncio.sleep(min(next(upcoming), left))


def _describe(error: BaseException) -> str:
    if isinstance(error, BaseExceptionGroup):
        return "\n".join(map(_describe, error.exceptions))
    return "".join(traceback.format_exception_only(error)).strip()
