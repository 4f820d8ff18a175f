"""Tells the engine to start, and records its answer.

A call outlives the activity that begins it. The first is a local one, which must be short, and Temporal ends
an ordinary one whose heartbeat is late. The next attempt joins the call. A slow call is also held in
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
from temporalio import activity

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


class _Call(NamedTuple):
    outcome: asyncio.Task[Outcome]
    holding: asyncio.Task[None]
    # It has ended, or is held.
    may_be_left: asyncio.Event


class Activator:
    def __init__(self, database: Database, engine: Engine) -> None:
        self._database = database
        self._engine = engine
        self._in_flight: Counter[UUID] = Counter()
        # By workflow and attempt.
        self._calls: dict[tuple[str, int], _Call] = {}

    async def activate(self, workflow_id: str, attempt: int, project_id: UUID | None = None) -> WorkflowState:
        key = workflow_id, attempt
        if key not in self._calls:
            due = await self._database.read(steps.engine_call, workflow_id, attempt, project_id)
            if isinstance(due, WorkflowState):
                return due
            if key not in self._calls:  # An attempt that timed out may have begun it meanwhile.
                self._require_turn(due)
                self._calls[key] = self._begin(key, due)
        call = self._calls[key]
        try:
            await (call.may_be_left.wait() if is_local() else asyncio.wait([call.outcome]))
        except asyncio.CancelledError:
            if activity.in_activity() and activity.is_worker_shutdown():  # It has had its grace.
                call.outcome.cancel()
            raise
        if not call.outcome.done() or call.outcome.cancelled():
            raise again("The engine has not answered yet.", "in_flight")
        if isinstance(outcome := call.outcome.result(), Unavailable):
            raise again(outcome.error, "engine_unavailable", outage_wait(outcome.retry_after))
        return outcome

    async def aclose(self) -> None:
        """The worker has waited for its activities, and these calls are in none."""
        if calls := [each.outcome for each in self._calls.values()]:
            await asyncio.wait(calls, timeout=_HOLD.total_seconds())

    def _require_turn(self, call: EngineCall) -> None:
        due = call.activation
        if call.held_for and due.last_error:
            raise again(due.last_error, "engine_unavailable", call.held_for)
        if call.held_for:
            raise again("Waits for the engine's answer to another worker.", "queued", call.held_for)
        if call.must_wait or self._in_flight[due.facts.project_id] >= CALLS_PER_PROJECT:
            raise again("Waits for the project's earlier calls to the engine.", "queued", outage_wait())

    def _begin(self, key: tuple[str, int], call: EngineCall) -> _Call:
        # In a context of their own, since they outlive the activity.
        asking, may_be_left = self._ask(call), asyncio.Event()
        outcome = asyncio.create_task(self._record(call, asking, is_first=is_local()), context=Context())

        async def hold() -> None:
            seconds = _LOCAL_SECONDS
            while not (await asyncio.wait([outcome], timeout=seconds))[0]:
                with suppress(DatabaseUnavailable):
                    if not await self._database.write(activations.hold, call.activation, _HOLD):
                        asking.cancel()
                may_be_left.set()
                seconds = _RENEW_SECONDS

        def end(_: object) -> None:
            del self._calls[key]
            may_be_left.set()

        outcome.add_done_callback(end)
        return _Call(outcome, asyncio.create_task(hold(), context=Context()), may_be_left)

    def _ask(self, call: EngineCall) -> asyncio.Task[Answer]:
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
        asking = asyncio.create_task(ask(), context=Context())
        asking.add_done_callback(leave)
        return asking

    async def _record(self, call: EngineCall, asking: asyncio.Task[Answer], *, is_first: bool) -> Outcome:
        due, answer = call.activation, await asking
        if isinstance(answer, Unavailable):
            log.warning("engine.unavailable", workflow_id=due.workflow_id, error=answer.error)
            # The ordinary activity follows a local one at once, and Temporal knows of no wait between them.
            wait = (answer.retry_after or FIRST_BACKOFF) if is_first else timedelta()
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
