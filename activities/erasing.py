"""Erases deleted projects, and the contents of sessions that are past their retention."""

from contextlib import suppress
from datetime import timedelta

import structlog

from activities import git
from activities.deadline import in_time
from activities.volume import Volume, VolumeAway, path_of
from store import erasing, repositories
from store.database import Database, DatabaseUnavailable
from store.erasing import Deleted
from store.listener import Listener

log = structlog.get_logger()

_LOOK_SECONDS = 10


class Eraser:
    """Any number may run at once, and one that was killed leaves the rest to the next."""

    def __init__(
        self, database: Database, listener: Listener, volume: Volume, kept: timedelta | None
    ) -> None:
        self._database = database
        self._listener = listener
        self._volume = volume
        self._kept = kept

    async def run(self) -> None:
        with self._listener.subscribe(erasing.TOPIC) as deletions:
            while True:
                try:
                    await self._erase_deleted_projects()
                    if await self._erase_some_sessions():
                        continue
                except DatabaseUnavailable:
                    pass
                except Exception:
                    log.exception("erasing.failed")
                await deletions.wait(_LOOK_SECONDS)

    async def _erase_some_sessions(self) -> bool:
        expired = await self._database.read(erasing.expired_sessions, self._kept) if self._kept else []
        for session_id in expired:
            seq: int | None = 0
            while seq is not None:
                seq = await self._database.write(erasing.erase_contents, session_id, seq)
        return bool(expired)

    async def _erase_deleted_projects(self) -> None:
        for deleted in await self._database.read(erasing.deleted_projects):
            while await self._database.write(erasing.erase_rows, deleted.project_id):
                pass
            try:
                await in_time(
                    self._erase_repository, deleted, await self._database.read(repositories.some_made)
                )
            except OSError as error:
                log.warning("erasing.repository_failed", project_id=str(deleted.project_id), error=str(error))
                continue
            await self._database.write(erasing.erase_project, deleted.project_id)
            log.info("project.erased", project_id=str(deleted.project_id))

    def _erase_repository(self, deleted: Deleted, others: list[str]) -> None:
        """Also one that has no row, which an attempt that was cut short may have left."""
        places = {
            self._volume.folder,
            *([path_of(deleted.repository_url).parent] if deleted.repository_url else []),
        }
        found = False
        for folder in places:
            with suppress(FileNotFoundError):
                git.discard(folder, deleted.project_id)
                found = True
        if deleted.repository_url and not found and self._volume.is_away(others):
            raise VolumeAway
