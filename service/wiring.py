"""What the API and the worker share when they run in one process, and each has when they do not."""

import asyncio
from dataclasses import dataclass

from temporalio.client import Client

from delivery import namespace
from delivery.dispatcher import OUTAGES, Dispatcher
from service import connections
from service.metrics import Metrics
from service.settings import Settings
from store import version
from store.database import Database, DatabaseUnavailable
from store.listener import Listener


@dataclass(frozen=True)
class Wiring:
    settings: Settings
    stop: asyncio.Event
    database: Database
    client: Client
    listener: Listener
    dispatcher: Dispatcher
    metrics: Metrics

    async def obstacle(self) -> str | None:
        """What keeps an offer from being carried through, if anything."""
        try:
            if problem := connections.schema_problem(await self.database.read(version.current)):
                return problem
            await self.database.require_writable()
            async with asyncio.timeout(3):
                return None if await namespace.workers(self.client) else "No worker is running."
        except DatabaseUnavailable as error:
            return error.cause
        except (*OUTAGES, TimeoutError):
            return "Temporal is not answering."
