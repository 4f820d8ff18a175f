"""The workflows' steps. Each acts on its own workflow's work, and is safe to run again."""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable, Sequence
from datetime import timedelta
from functools import partial, wraps
from inspect import signature
from typing import Any
from uuid import UUID

import structlog
from pydantic import ValidationError
from temporalio import activity
from temporalio.exceptions import ApplicationError, ApplicationErrorCategory

from activities import git
from activities.deadline import in_time
from activities.engine import Engine, Refused, Unavailable
from activities.stopping import tell_to_stop
from activities.volume import Volume, VolumeAway
from domain import activations, views
from domain.errors import InvalidInput, Refusal
from domain.handoffs import ENGINE, Stage
from domain.offers import Offer
from domain.records import Activation, Effect
from domain.repositories import Location
from domain.signals import Signal
from domain.workflows import LONGEST_BACKOFF, Step, WorkflowState, handoff_id_of
from lifecycle import deciding, judging, offering, steps
from lifecycle.offering import Offered
from store import repositories
from store.database import Database, DatabaseUnavailable
from store.transaction import Tx

log = structlog.get_logger()

# In one worker. With more, one project's hanging calls could take the slots of all the others.
CALLS_PER_PROJECT = 32
_HEARTBEAT_SECONDS = 1
# Each attempt is a billed action on Temporal Cloud.
_LONGEST_WAIT = timedelta(minutes=5)
_BENIGN = ApplicationErrorCategory.BENIGN


class Steps:
    """Each method is the `Step` of its name."""

    def __init__(
        self,
        database: Database,
        volume: Volume,
        engine: Engine,
        signal_secret: str,
        provisioning_wait: float = 1.5,
    ) -> None:
        self._database = database
        self._volume = volume
        self._engine = engine
        self._signal_secret = signal_secret
        self._provisioning_wait = timedelta(seconds=provisioning_wait)
        self._in_flight: Counter[UUID] = Counter()

    async def record_offer(self, workflow_id: str, argument: Any) -> WorkflowState:
        request_id = handoff_id_of(workflow_id)
        try:
            offer = Offer.model_validate(argument)
        except ValidationError as error:
            raise InvalidInput.from_errors(error.errors()) from None
        return _state_after(await self._database.write(offering.by_workflow, workflow_id, request_id, offer))

    async def judge_auto_accept(self, workflow_id: str, project_id: UUID) -> WorkflowState:
        return _state_after(
            await judging.judge(self._database, project_id, handoff_id_of(workflow_id), workflow_id)
        )

    async def apply_signals(self, workflow_id: str, signals: list[Signal]) -> WorkflowState:
        def apply(tx: Tx) -> WorkflowState:
            deciding.by_signals(tx, workflow_id, signals, self._signal_secret)
            return steps.refresh(tx, workflow_id)

        return await self._database.write(apply)

    async def refresh(self, workflow_id: str) -> WorkflowState:
        return await self._database.write(steps.refresh, workflow_id)

    async def read_output(self, workflow_id: str) -> WorkflowState:
        return await self._database.read(steps.with_output, workflow_id)

    async def record_cancel(self, workflow_id: str) -> WorkflowState:
        return await self._database.write(steps.record_end, workflow_id, "cancelled")

    async def provision_repository(self, workflow_id: str, attempt: int) -> WorkflowState:
        due = await self._database.read(steps.provisioning_due, workflow_id, attempt)
        if isinstance(due, WorkflowState):
            return due
        project_id, location, made = due.facts.project_id, None, False
        if not due.facts.has_repository:
            earlier = await self._database.read(repositories.some_made)
            try:
                location, made = await in_time(self._make_repository, project_id, earlier)
            except git.GIT_ERRORS as error:
                return await self._provisioning_failed(due, error)
        state, unused = await self._database.write(steps.record_provisioned, due, location)
        if made and unused:
            await in_time(git.discard, self._volume.folder, project_id)
        return state

    async def activate(self, workflow_id: str, attempt: int) -> WorkflowState:
        call = await self._database.read(steps.engine_call, workflow_id, attempt)
        if isinstance(call, WorkflowState):
            return call
        due, project_id = call.activation, call.activation.facts.project_id
        if call.must_wait or self._in_flight[project_id] >= CALLS_PER_PROJECT:
            raise _again("Waits for the project's earlier calls to the engine.", "queued", _wait())
        answer: Refused | Unavailable | None
        self._in_flight[project_id] += 1
        try:
            if call.stop:
                answer = await tell_to_stop(self._database, self._engine, call.stop)
            else:
                answer = await self._engine.start(call.path, call.body, str(due.id))
        finally:
            self._in_flight -= Counter([project_id])

        if isinstance(answer, Unavailable):
            log.warning("engine.unavailable", workflow_id=workflow_id, error=answer.error)
            if answer.error != due.last_error:
                await self._database.write(
                    steps.record, due, partial(activations.engine_unavailable, error=answer.error)
                )
            raise _again(answer.error, "engine_unavailable", _wait(answer.retry_after))
        if call.stop:
            return await self._database.read(steps.state, workflow_id)
        if isinstance(answer, Refused):
            return await self._patiently(
                due, partial(activations.fail_start, by=ENGINE, error=answer.error, engine_said=answer.said)
            )
        return await self._patiently(due, activations.activate)

    def _make_repository(self, project_id: UUID, earlier: list[str]) -> tuple[Location, bool]:
        if self._volume.is_away(earlier):
            raise VolumeAway
        outcome = git.ensure_repository(self._volume.folder, project_id)
        self._volume.note()
        return outcome

    async def _provisioning_failed(self, due: Activation, error: Exception) -> WorkflowState:
        cause = f"The repository could not be made: {getattr(error, 'strerror', None) or error}"
        log.warning("repository.attempt_failed", workflow_id=due.workflow_id, error=str(error))
        # Postgres counts the failures, so that a database outage or a lost worker uses up none of them.
        state = await self._database.write(steps.record_provision_failure, due, cause)
        if state.state == Stage.PROVISIONING:
            # The second attempt follows the local one at once, and then the wait doubles.
            raise _again(
                cause,
                "provisioning_failed",
                self._provisioning_wait * 2 ** max(due.provision_failures - 1, 0),
            )
        return state

    async def _patiently(
        self, due: Activation, rule: Callable[[Activation], Sequence[Effect]]
    ) -> WorkflowState:
        """The engine has answered. Failing now, for the database's sake, would call it again."""
        while True:
            try:
                return await self._database.write(steps.record, due, rule)
            except DatabaseUnavailable:
                await asyncio.sleep(0.5)


def _state_after(offered: Offered) -> WorkflowState:
    """A repeat is answered with its own outcome and verdict, not those of the offer that it found."""
    answer, (request, handoff) = offering.answer(*offered), offered
    assert handoff
    unjudged = request.verdict is None and not handoff.manual
    return views.workflow_state(handoff).model_copy(update={"answer": answer, "needs_judging": unjudged})


def _wait(asked: timedelta | None = None) -> timedelta | None:
    """A tenth of the outage so far, by Temporal's clock. None leaves a short one to the retry policy."""
    info = activity.info()
    grown = min((info.started_time - info.scheduled_time) / 10, _LONGEST_WAIT)
    return max(grown, asked or grown) if grown > LONGEST_BACKOFF else asked


def _again(message: str, type: str, delay: timedelta | None = None) -> ApplicationError:
    return ApplicationError(message, type=type, next_retry_delay=delay, category=_BENIGN)


def as_activities(all_steps: Steps) -> list[Callable[..., Awaitable[WorkflowState]]]:
    return [activity.defn(name=name)(_as_activity(getattr(all_steps, name))) for name in Step]


def _as_activity(step: Callable[..., Awaitable[WorkflowState]]) -> Callable[..., Awaitable[WorkflowState]]:
    """It is given its workflow's id, sends heartbeats, and fails for good on a refusal."""

    @wraps(step, updated=())
    async def run(*arguments: Any) -> WorkflowState:
        beating = asyncio.create_task(_beat())
        try:
            return await step(activity.info().workflow_id, *arguments)
        except Refusal as refusal:
            problem, final = refusal.problem, not isinstance(refusal, DatabaseUnavailable)
            raise ApplicationError(
                problem.message, problem, type=problem.reason, non_retryable=final, category=_BENIGN
            ) from None
        finally:
            beating.cancel()

    run.__signature__ = signature(partial(step, ""))  # type: ignore[attr-defined]
    return run


async def _beat() -> None:
    while True:
        await asyncio.sleep(_HEARTBEAT_SECONDS)  # First, so that a quick step costs no call to the server.
        activity.heartbeat()
