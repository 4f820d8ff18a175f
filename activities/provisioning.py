"""The step that gives a project its repository."""

import asyncio
from uuid import UUID

import structlog
from temporalio import activity
from temporalio.exceptions import ApplicationError, ApplicationErrorCategory

from activities import git
from activities.running import step
from activities.volume import Volume, VolumeAway
from domain.handoffs import Stage
from domain.progress import Progress, Step
from domain.repositories import Location
from store import effects, repositories
from store.database import Database
from store.transaction import Row

log = structlog.get_logger()


class Provisioning:
    def __init__(self, database: Database, volume: Volume) -> None:
        self._database = database
        self._volume = volume

    @activity.defn(name=Step.PROVISION)
    async def provision(self, generation: int) -> Progress:
        with step() as workflow_id:
            return await self.attempt(workflow_id, generation)

    async def attempt(self, workflow_id: str, generation: int) -> Progress:
        job = await self._database.read(effects.due, workflow_id, generation)
        if isinstance(job, Progress):
            return job
        location, made = None, False
        if job.repository is None:
            earlier = await self._database.read(repositories.some_made)
            try:
                location, made = await asyncio.to_thread(self._make, job.project_id, earlier)
            except git.GIT_ERRORS as error:
                return await self._failed(job, error)
        progress, adopted_meanwhile = await self._database.write(effects.record_provisioned, job, location)
        if made and adopted_meanwhile:
            await asyncio.to_thread(git.discard, self._volume.folder, job.project_id)
        return progress

    def _make(self, project_id: UUID, earlier: list[str]) -> tuple[Location, bool]:
        if self._volume.is_away(earlier):
            raise VolumeAway
        outcome = git.ensure_repository(self._volume.folder, project_id)
        self._volume.note()
        return outcome

    async def _failed(self, job: Row, error: Exception) -> Progress:
        cause = f"The repository could not be made: {getattr(error, 'strerror', None) or error}"
        log.warning("repository.attempt_failed", handoff_id=str(job.id), error=str(error))
        # Postgres counts the failures, so that a database outage or a lost worker uses up none of them.
        progress = await self._database.write(effects.record_provision_failure, job, cause)
        if progress.stage == Stage.PROVISIONING:
            raise ApplicationError(
                cause, type="provisioning_failed", category=ApplicationErrorCategory.BENIGN
            )
        return progress
