"""Tells the engine to start, and records its answer.

The first attempt is a local activity, which spares a trip through Temporal but must be short. A call that
takes longer goes on, and the ordinary activity that follows joins it. Until then the call is held in
Postgres, so that an attempt on another worker does not make it again.
"""

import asyncio
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from contextvars import Context
from datetime import timedelta
from functools import partial
from typing import NamedTuple
from uuid import UUID

import structlog

from activities.engine import Engine, Refused, Unavailable
from activities.retrying import again, is_local, outage_wait
from activities.stopping import tell_to_stop
from domain import activations as rules
from domain.handoffs import ENGINE
from domain.records import Activation, Effect
from domain.workflows import FIRST_BACKOFF, WorkflowState
from lifecycle import steps, tracing
from lifecycle.steps import EngineCall
from store import activations
from store.database import Database, DatabaseUnavailable

log = structlog.get_logger()

# In one worker. With more, one project's hanging calls could take the slots of all the others.
CALLS_PER_PROJECT = 32
_LOCAL_SECONDS, _RENEW_SECONDS, _HOLD = 0.5, 1, timedelta(seconds=4)

Answer = Refused | Unavailable | None
Outcome = WorkflowState | Unavailable


class _FirstCall(NamedTuple):
    outcome: asyncio.Task[Outcome]
    holding: asyncio.Task[None]
    # It has ended, or is held.
    may_be_left: asyncio.Event


class Activator:
    def __init__(self, database: Database, engine: Engine) -> None:
        self._database = database
        self._engine = engine
        self._in_flight: Counter[UUID] = Counter()
        # Those that no ordinary activity has joined, by workflow and attempt.
        self._first_calls: dict[tuple[str, int], _FirstCall] = {}

    async def activate(self, workflow_id: str, attempt: int) -> WorkflowState:
        key, outcome = (workflow_id, attempt), None
        if key not in self._first_calls:
            call = await self._database.read(steps.engine_call, workflow_id, attempt)
            if isinstance(call, WorkflowState):
                return call
            self._require_turn(call)
            if not is_local():
                outcome = await self._record(call, self._ask(call))
            elif key not in self._first_calls:  # An attempt that timed out may have begun it meanwhile.
                self._first_calls[key] = self._begin(key, call)
        outcome = outcome or await (self._wait_briefly(key) if is_local() else self._join(key))
        if isinstance(outcome, Unavailable):
            raise again(outcome.error, "engine_unavailable", outage_wait(outcome.retry_after))
        return outcome

    async def aclose(self) -> None:
        """The worker has waited for its activities, and these calls are in none."""
        if calls := [each.outcome for each in self._first_calls.values()]:
            await asyncio.wait(calls, timeout=_HOLD.total_seconds())

    def _require_turn(self, call: EngineCall) -> None:
        due = call.activation
        if call.held_for and due.last_error:
            raise again(due.last_error, "engine_unavailable", call.held_for)
        if call.held_for:
            raise again("Waits for the engine's answer to another worker.", "queued", call.held_for)
        if call.must_wait or self._in_flight[due.facts.project_id] >= CALLS_PER_PROJECT:
            raise again("Waits for the project's earlier calls to the engine.", "queued", outage_wait())

    def _begin(self, key: tuple[str, int], call: EngineCall) -> _FirstCall:
        # In a context of their own, since they outlive the activity.
        asking, may_be_left = self._ask(call, Context()), asyncio.Event()
        outcome = asyncio.create_task(self._record(call, asking, is_first=True), context=Context())

        async def hold() -> None:
            seconds = _LOCAL_SECONDS
            while not (await asyncio.wait([outcome], timeout=seconds))[0]:
                with suppress(DatabaseUnavailable):
                    if not await self._database.write(activations.hold, call.activation, _HOLD):
                        asking.cancel()
                may_be_left.set()
                seconds = _RENEW_SECONDS
            del self._first_calls[key]
            may_be_left.set()

        return _FirstCall(outcome, asyncio.create_task(hold(), context=Context()), may_be_left)

    async def _wait_briefly(self, key: tuple[str, int]) -> Outcome:
        first = self._first_calls[key]
        await first.may_be_left.wait()
        if not first.outcome.done() or first.outcome.cancelled():
            raise again("The engine has not answered yet.", "in_flight")
        return first.outcome.result()

    async def _join(self, key: tuple[str, int]) -> Outcome:
        """From here on, this activity's heartbeat is what keeps others from calling."""
        first = self._first_calls.pop(key)
        first.holding.cancel()
        first.may_be_left.set()
        return await first.outcome

    def _ask(self, call: EngineCall, context: Context | None = None) -> asyncio.Task[Answer]:
        due = call.activation

        async def ask() -> Answer:
            if call.stop:
                return await tell_to_stop(self._database, self._engine, call.stop)
            with tracing.span(f"{due.kind}/start", call.traceparent, **tracing.about(due)) as span:
                answer = await self._engine.start(call.path, call.body, str(due.id), span.traceparent)
                span.trouble = answer.error if answer else None
            return answer

        def leave(_: object) -> None:
            self._in_flight -= Counter([due.facts.project_id])

        self._in_flight[due.facts.project_id] += 1
        asking = asyncio.create_task(ask(), context=context)
        asking.add_done_callback(leave)
        return asking

    async def _record(
        self, call: EngineCall, asking: asyncio.Task[Answer], *, is_first: bool = False
    ) -> Outcome:
        due, answer = call.activation, await asking
        if isinstance(answer, Unavailable):
            log.warning("engine.unavailable", workflow_id=due.workflow_id, error=answer.error)
            # The ordinary activity follows a local one at once, and Temporal knows of no wait between them.
            wait = (answer.retry_after or FIRST_BACKOFF) if is_first else None
            await self._database.write(steps.record_engine_unavailable, due, answer.error, wait)
            return answer
        if call.stop:
            return await self._database.read(steps.state, due.workflow_id)
        if isinstance(answer, Refused):
            return await self._patiently(
                due, partial(rules.fail_start, by=ENGINE, error=answer.error, engine_said=answer.said)
            )
        return await self._patiently(due, rules.activate)

    async def _patiently(
        self, due: Activation, rule: Callable[[Activation], Sequence[Effect]]
    ) -> WorkflowState:
        """The engine has answered. Failing now, for the database's sake, would call it again."""
        while True:
            try:
                return await self._database.finish(steps.record, due, rule)
            except DatabaseUnavailable:
                await asyncio.sleep(0.5)
