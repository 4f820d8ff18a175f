"""The workflows' steps. Each acts on its own workflow's work, and is safe to run again."""

import asyncio
from collections.abc import Awaitable, Callable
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
from activities.activating import Activator
from activities.deadline import in_time
from activities.retrying import again
from activities.volume import Volume, VolumeAway
from domain import views
from domain.errors import InvalidInput, Refusal
from domain.handoffs import Stage
from domain.offers import Offer, valid_traceparent
from domain.records import Activation
from domain.repositories import Location
from domain.signals import Signal
from domain.workflows import Step, WorkflowState, handoff_id_of
from lifecycle import deciding, judging, offering, steps, tracing
from lifecycle.offering import Offered
from store.database import Database, DatabaseUnavailable
from store.transaction import Tx

log = structlog.get_logger()

_HEARTBEAT_SECONDS = 1


class Steps:
    """Each method is the `Step` of its name."""

    def __init__(
        self,
        database: Database,
        volume: Volume,
        activator: Activator,
        signal_secret: str,
        provisioning_wait: float = 1.5,
    ) -> None:
        self._database = database
        self._volume = volume
        self._activator = activator
        self._signal_secret = signal_secret
        self._provisioning_wait = timedelta(seconds=provisioning_wait)

    async def record_offer(self, workflow_id: str, argument: Any, traceparent: Any = None) -> WorkflowState:
        request_id = handoff_id_of(workflow_id)
        try:
            offer = Offer.model_validate(argument)
        except ValidationError as error:
            raise InvalidInput.from_errors(error.errors()) from None
        about = {"project_id": offer.project_id, "session_id": offer.session_id, "agent": offer.to_agent}
        with tracing.span(
            "offer", offer.traceparent or valid_traceparent(traceparent), None, id=request_id, **about
        ) as span:
            offer = offer.model_copy(update={"traceparent": span.traceparent})
            record = partial(
                offering.by_workflow, workflow_id=workflow_id, request_id=request_id, offer=offer
            )
            return _state_after(await judging.record_and_try(self._database.write, record, workflow_id))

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

    async def provision_repository(
        self, workflow_id: str, attempt: int, project_id: UUID | None = None
    ) -> WorkflowState:
        found = await self._database.read(steps.provisioning_due, workflow_id, attempt, project_id)
        if isinstance(found, WorkflowState):
            return found
        due, location, made = found.activation, None, False
        if not due.facts.has_repository:
            try:
                with tracing.span("provision", found.traceparent, **tracing.about(due)):
                    location, made = await in_time(self._make_repository, due.facts.project_id, found.earlier)
            except git.GIT_ERRORS as error:
                return await self._provisioning_failed(due, error)
        state, unused = await self._database.finish(steps.record_provisioned, due, location)
        if made and unused:
            await in_time(git.discard, self._volume.folder, due.facts.project_id)
        return state

    async def activate(self, workflow_id: str, attempt: int, project_id: UUID | None = None) -> WorkflowState:
        return await self._activator.activate(workflow_id, attempt, project_id)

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
            raise again(
                cause,
                "provisioning_failed",
                self._provisioning_wait * 2 ** max(due.provision_failures - 1, 0),
            )
        return state


def _state_after(offered: Offered) -> WorkflowState:
    """A repeat is answered with its own outcome and verdict, not those of the offer that it found."""
    answer, (request, handoff) = offering.answer(*offered), offered
    assert handoff
    unjudged = request.verdict is None and not handoff.manual
    return views.workflow_state(handoff).model_copy(update={"answer": answer, "needs_judging": unjudged})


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
                problem.message,
                problem,
                type=problem.reason,
                non_retryable=final,
                category=ApplicationErrorCategory.BENIGN,
            ) from None
        finally:
            beating.cancel()

    run.__signature__ = signature(partial(step, ""))  # type: ignore[attr-defined]
    return run


async def _beat() -> None:
    while True:
        await asyncio.sleep(_HEARTBEAT_SECONDS)  # First, so that a quick step costs no call to the server.
        activity.heartbeat()
