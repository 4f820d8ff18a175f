"""How a run takes its steps, hears its signals and shows where it stands."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from datetime import timedelta
from itertools import accumulate
from typing import Any

from pydantic import ValidationError
from temporalio import workflow
from temporalio.common import RetryPolicy
from temporalio.exceptions import ActivityError, ApplicationError, FailureError, is_cancelled_exception

from domain.handoffs import Status
from domain.lifecycle import UNDER_WAY
from domain.signals import Signal, SignalName
from domain.workflows import FIRST_BACKOFF, LONGEST_BACKOFF, SHAPE, Resume, Step, WorkflowState
from workflows import labels
from workflows.priority import priority_of

_ONCE = RetryPolicy(maximum_attempts=1)
_UNTIL_DONE = RetryPolicy(initial_interval=FIRST_BACKOFF, maximum_interval=LONGEST_BACKOFF)
_STEP: dict[str, Any] = {"result_type": WorkflowState, "start_to_close_timeout": timedelta(seconds=10)}
# An effect may take long. A dead worker is noticed by its missing heartbeat.
_EFFECT: dict[str, Any] = _STEP | {
    "start_to_close_timeout": timedelta(days=1),
    "heartbeat_timeout": timedelta(seconds=4),
}

_SIGNALS_PER_STEP, _BYTES_PER_STEP = 50, 250_000
# History events after which the workflow continues as new. That would cut a call to the engine short,
# so one in flight gets more room.
_LONG_HISTORY = 500
_LONG_HISTORY_IN_EFFECT = 4000
# The deadline is the database's. If its clock is behind Temporal's, ask again, but not in a tight loop.
_SHORTEST_WAIT = timedelta(seconds=0.25)


class Run:
    # As Postgres had it at the last step. A workflow acts on this alone, never on what a signal claims.
    work: WorkflowState

    @workflow.init
    def __init__(self, *arguments: Any) -> None:
        self.resumed: Resume | None = None
        with suppress(ValidationError, IndexError):
            self.resumed = Resume.model_validate(arguments[0])
        self._signals_seen = self.resumed.signals_seen if self.resumed else 0
        self._inbox: list[Signal] = []
        self._stale = False
        self._expected: WorkflowState | None = None
        self._note_reset(0)  # The first task may be a reset's too.
        workflow.register_random_seed_callback(self._note_reset)

    @workflow.signal(name=SignalName.REFRESH, description="Read the state in Postgres again. Always safe.")
    def refresh(self, *_: Any) -> None:
        self._stale = True

    def expect(self, work: WorkflowState) -> None:
        """Saves a read. It may be stale or false, and the effect that it leads to checks Postgres first."""
        self._stale = True
        if work.workflow_id == workflow.info().workflow_id and work.state in UNDER_WAY and work.open:
            self._expected = work

    def receive(self, name: SignalName | None, arguments: tuple[Any, ...]) -> None:
        # A reset applies old signals again in their old order, under the same first run: so, the same keys.
        self._signals_seen += 1
        info = workflow.info()
        key = f"{info.first_execution_run_id}:{self._signals_seen}"
        is_new = self._reset_at != info.get_current_history_length()
        self._inbox.append(Signal.received(key, info.run_id if is_new else None, name, arguments))

    def _note_reset(self, _: int) -> None:
        """A new seed is all that a workflow is told of a reset. The old signals come in that same task."""
        self._reset_at = workflow.info().get_current_history_length()
        self._inbox = [signal.model_copy(update={"since_reset": None}) for signal in self._inbox]

    @asynccontextmanager
    async def ending_visibly(self) -> AsyncIterator[None]:
        """A cancel is recorded, and a refusal fails the workflow with its reason as the error's type."""
        if not SHAPE.items() <= workflow.memo().items():
            workflow.upsert_memo(SHAPE)
        try:
            yield
        except (asyncio.CancelledError, FailureError) as error:
            if is_cancelled_exception(error):
                with suppress(FailureError):  # Cancelled before anything was recorded.
                    await self.record(Step.RECORD_CANCEL)
                    labels.show(self.work)
            elif refusal := _refusal_in(error):
                raise refusal from None
            raise

    async def resume(self) -> None:
        if self.resumed and self.resumed.work:
            self.work = self.resumed.work
        else:
            await self.record(Step.REFRESH)

    async def goes_on(self) -> bool:
        if self.work.workflow_id != workflow.info().workflow_id:
            return False  # A repeat ends with the pending offer, which that offer's own workflow carries on.
        await self._catch_up()
        if not self.work.open:
            labels.show(self.work)
        return self.work.open

    async def _try_locally(self, step: Step, *args: Any) -> bool:
        """One attempt with no trip through the server. False if it is worth another."""
        try:
            self.work = await workflow.execute_local_activity(step, args=args, retry_policy=_ONCE, **_STEP)
        except (ActivityError, ApplicationError) as error:
            if is_cancelled_exception(error) or _refusal_in(error):
                raise
            return False
        return True

    async def record(self, step: Step, *args: Any) -> None:
        """The retries are an ordinary activity's: they show in the UI, and a long outage adds no history."""
        if not await self._try_locally(step, *args):
            self.work = await workflow.execute_activity(step, args=args, retry_policy=_UNTIL_DONE, **_STEP)

    async def carry_out(self, step: Step, summary: str) -> None:
        """Past its first attempt, signals are answered meanwhile, each against the state that it finds."""
        args = self.work.attempt, self.work.project_id
        if await self._try_locally(step, *args):
            return
        begun = self.work.state, self.work.attempt
        labels.show(self.work)
        effect = workflow.start_activity(
            step,
            args=args,
            retry_policy=_UNTIL_DONE,
            summary=summary,
            priority=priority_of(self.work),
            **_EFFECT,
        )
        try:
            while begun == (self.work.state, self.work.attempt):
                await workflow.wait_condition(lambda: effect.done() or self._has_news())
                if effect.done():
                    self.work = effect.result()
                    return
                await self._catch_up(_LONG_HISTORY_IN_EFFECT)
        finally:
            if not effect.done():
                effect.cancel()
                effect.add_done_callback(lambda task: task.cancelled() or task.exception())

    async def wait_for_news(self) -> None:
        labels.show(self.work)
        wake_at = self.work.wake_at
        timeout = max(wake_at - workflow.now(), _SHORTEST_WAIT) if wake_at else None
        try:
            await workflow.wait_condition(
                self._has_news, timeout=timeout, timeout_summary="Deadline or reminder"
            )
        except TimeoutError:
            self._stale = True
        await self._catch_up()

    async def _catch_up(self, longest_history: int = _LONG_HISTORY) -> None:
        while self._has_news():
            sizes = accumulate(len(each.model_dump_json()) for each in self._inbox[:_SIGNALS_PER_STEP])
            count = sum(size <= _BYTES_PER_STEP for size in sizes) or 1
            signals, self._inbox = self._inbox[:count], self._inbox[count:]
            self._stale, expected, self._expected = False, self._expected, None
            if signals:
                await self.record(Step.APPLY_SIGNALS, signals)
            elif expected and self.work.state == Status.OFFERED:
                self.work = expected
            else:
                await self.record(Step.REFRESH)
        info = workflow.info()
        is_long = info.get_current_history_length() > longest_history or info.is_continue_as_new_suggested()
        if is_long and self.work.open:
            workflow.continue_as_new(Resume(resume=True, signals_seen=self._signals_seen))

    def _has_news(self) -> bool:
        return self._stale or bool(self._inbox)


def _refusal_in(error: BaseException) -> ApplicationError | None:
    """A local activity raises its error bare, an ordinary one as the cause."""
    cause = error.cause if isinstance(error, ActivityError) else error
    return cause if isinstance(cause, ApplicationError) and cause.non_retryable else None
