"""The step that tells the engine to start an agent, or execution."""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable
from datetime import timedelta
from uuid import UUID

import structlog
from temporalio import activity
from temporalio.exceptions import ApplicationError, ApplicationErrorCategory

from activities.engine import Engine, Refused, Unavailable
from activities.running import step
from domain.progress import Progress, Step
from store import effects
from store.database import Database, DatabaseUnavailable

log = structlog.get_logger()

# In one worker. With more, one project's hanging calls could take the slots of all the others.
CALLS_PER_PROJECT = 32


class Activation:
    def __init__(self, database: Database, engine: Engine) -> None:
        self._database = database
        self._engine = engine
        self._in_flight: Counter[UUID] = Counter()

    @activity.defn(name=Step.ACTIVATE)
    async def activate(self, generation: int) -> Progress:
        with step() as workflow_id:
            return await self.attempt(workflow_id, generation)

    async def attempt(self, workflow_id: str, generation: int) -> Progress:
        call = await self._database.read(effects.engine_call, workflow_id, generation)
        if isinstance(call, Progress):
            return call
        job = call.job
        if call.must_wait or self._in_flight[job.project_id] >= CALLS_PER_PROJECT:
            raise _again("Waits for the project's earlier calls to the engine.", "queued", None)
        self._in_flight[job.project_id] += 1
        try:
            answer = await self._engine.post(call.path, call.body, str(job.engine_key))
        finally:
            self._in_flight -= Counter([job.project_id])

        if isinstance(answer, Unavailable):
            log.warning("engine.unavailable", handoff_id=str(job.id), error=answer.error)
            if answer.error != job.last_error:
                await self._database.write(effects.record_engine_trouble, job, answer.error)
            raise _again(answer.error, "engine_unavailable", answer.retry_after)
        if isinstance(answer, Refused):
            return await _patiently(
                lambda: self._database.write(effects.record_engine_refusal, job, answer.error)
            )
        return await _patiently(lambda: self._database.write(effects.record_activated, job))


def _again(message: str, type: str, delay: timedelta | None) -> ApplicationError:
    return ApplicationError(
        message, type=type, next_retry_delay=delay, category=ApplicationErrorCategory.BENIGN
    )


async def _patiently(record: Callable[[], Awaitable[Progress]]) -> Progress:
    """The engine has answered. Failing now, for the database's sake, would call it again."""
    while True:
        try:
            return await record()
        except DatabaseUnavailable:
            await asyncio.sleep(0.5)
