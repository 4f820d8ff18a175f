"""What the two workflows share: following a row in Postgres until nothing about it is open."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from datetime import timedelta
from typing import Any

from pydantic import ValidationError
from temporalio import workflow
from temporalio.exceptions import FailureError, is_cancelled_exception

from domain.handoffs import Stage
from domain.progress import Progress, Resume, Step
from domain.signals import Signal, SignalName
from workflows import labels, steps

_SIGNALS_PER_STEP = 50
# History events after which the workflow continues as new. That would cut a call to the engine short,
# so one in flight gets more room.
_LONG_HISTORY = 500
_LONG_HISTORY_IN_EFFECT = 4000
# The deadline is the database's. If its clock is behind Temporal's, ask again, but not in a tight loop.
_SHORTEST_WAIT = timedelta(seconds=0.25)


def as_resume(arguments: tuple[Any, ...]) -> Resume | None:
    try:
        return Resume.model_validate(arguments[0]) if arguments else None
    except ValidationError:
        return None


class Follower:
    progress: Progress

    def __init__(self, resume: Resume | None) -> None:
        self._resume = resume
        self._signals_seen = resume.signals_seen if resume else 0
        self._inbox: list[Signal] = []
        self._stale = False
        self._note_reset(0)  # The first task may be a reset's too.
        workflow.register_random_seed_callback(self._note_reset)

    def _note_reset(self, _: int) -> None:
        """A new seed is all that a workflow is told of a reset. The old signals come in that same task."""
        self._reset_at = workflow.info().get_current_history_length()
        self._inbox = [signal.model_copy(update={"since_reset": None}) for signal in self._inbox]

    @workflow.signal(name=SignalName.REFRESH, description="Read the state in Postgres again. Always safe.")
    def refresh(self, *_: Any) -> None:
        self._stale = True

    def receive(self, name: SignalName | None, arguments: tuple[Any, ...]) -> None:
        # A reset applies old signals again in their old order, under the same first run: so, the same keys.
        self._signals_seen += 1
        info = workflow.info()
        key = f"{info.first_execution_run_id}:{self._signals_seen}"
        is_new = self._reset_at != info.get_current_history_length()
        self._inbox.append(Signal.received(key, info.run_id if is_new else None, name, arguments))

    async def resume(self) -> None:
        known = self._resume.known if self._resume else None
        self.progress = known or await steps.record(Step.REFRESH)

    async def follow(self) -> None:
        while self.progress.open or self._has_news():
            if self._has_news():
                await self._catch_up()
            elif self._history_exceeds(_LONG_HISTORY):
                workflow.continue_as_new(Resume(resume=True, signals_seen=self._signals_seen))
            elif self.progress.stage == Stage.PROVISIONING:
                await self._provision()
            elif self.progress.stage == Stage.ACTIVATING:
                await self._carry_out(Step.ACTIVATE, "Tell the engine to start")
            else:
                await self._wait_for_signal_or_deadline()
        self._show()

    @asynccontextmanager
    async def ending_visibly(self) -> AsyncIterator[None]:
        """A cancel is recorded, and a refusal fails the workflow with its reason as the error's type."""
        try:
            yield
        except (asyncio.CancelledError, FailureError) as error:
            if is_cancelled_exception(error):
                with suppress(FailureError):  # Cancelled before anything was recorded.
                    self.progress = await steps.record(Step.RECORD_CANCEL)
                    self._show()
            elif refusal := steps.refusal_in(error):
                raise refusal from None
            raise

    async def _provision(self) -> None:
        generation = self.progress.generation
        if progress := await steps.try_locally(Step.PROVISION, generation, summary="First attempt"):
            self.progress = progress
        else:
            await self._carry_out(Step.PROVISION, "Make the repository")

    async def _carry_out(self, step: Step, summary: str) -> None:
        """Signals are answered meanwhile, each against the state that it finds."""
        attempt = (self.progress.stage, self.progress.generation)
        self._show()
        effect = steps.start_effect(step, self.progress.generation, summary)
        try:
            while attempt == (self.progress.stage, self.progress.generation):
                await workflow.wait_condition(lambda: effect.done() or self._has_news())
                if effect.done():
                    self.progress = effect.result()
                    return
                await self._catch_up()
                if self._history_exceeds(_LONG_HISTORY_IN_EFFECT):
                    return
        finally:
            if not effect.done():
                effect.cancel()
                effect.add_done_callback(lambda task: task.cancelled() or task.exception())

    async def _wait_for_signal_or_deadline(self) -> None:
        self._show()
        wake_at = self.progress.wake_at
        timeout = max(wake_at - workflow.now(), _SHORTEST_WAIT) if wake_at else None
        try:
            await workflow.wait_condition(
                self._has_news, timeout=timeout, timeout_summary="Deadline or reminder"
            )
        except TimeoutError:
            self._stale = True

    async def _catch_up(self) -> None:
        signals, self._inbox = self._inbox[:_SIGNALS_PER_STEP], self._inbox[_SIGNALS_PER_STEP:]
        self._stale = False
        if signals:
            self.progress = await steps.record(Step.APPLY_SIGNALS, signals)
        else:
            self.progress = await steps.record(Step.REFRESH)

    def _has_news(self) -> bool:
        return self._stale or bool(self._inbox)

    def _history_exceeds(self, events: int) -> bool:
        info = workflow.info()
        return info.get_current_history_length() > events or info.is_continue_as_new_suggested()

    def _show(self) -> None:
        workflow.set_current_details(labels.details(self.progress))
        shown = workflow.info().typed_search_attributes
        wanted = labels.search_attributes(self.progress)
        if updates := [key.value_set(value) for key, value in wanted.items() if shown.get(key) != value]:
            workflow.upsert_search_attributes(updates)
