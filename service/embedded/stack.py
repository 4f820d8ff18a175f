"""Whichever of Postgres and Temporal the settings do not name, running in the home."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Any

from service import home
from service.embedded import runtime
from service.embedded.postgres import Postgres
from service.embedded.process import Server
from service.embedded.temporal import Temporal
from service.embedded.temporal_ui import guarded_ui
from service.settings import Settings


@asynccontextmanager
async def embedded(settings: Settings) -> AsyncIterator[Settings]:
    """Yields the settings with the home's secrets and the servers' addresses filled in."""
    found: dict[str, Any] = home.ensure_secrets(settings.home)
    servers: list[Server] = []
    if settings.database_url is None:
        programs = await runtime.programs(settings, "postgresql")
        postgres = Postgres(
            programs, settings.home / "postgres", found["postgres_password"], settings.postgres_port
        )
        servers.append(postgres)
        found["database_url"] = postgres.url
    if settings.temporal_address is None:
        programs = await runtime.programs(settings, "temporalio-cli")
        temporal = Temporal(
            programs, settings.home / "temporal", settings.temporal_port, settings.temporal_namespace
        )
        servers.append(temporal)
        found |= {"temporal_address": temporal.address, "temporal_ui_url": temporal.ui_url}
    async with AsyncExitStack() as stack:
        starting = (stack.enter_async_context(server.running()) for server in servers)
        for outcome in await asyncio.gather(*starting, return_exceptions=True):
            if isinstance(outcome, BaseException):
                raise outcome
        if settings.temporal_address is None:
            await stack.enter_async_context(guarded_ui(temporal, settings.temporal_ui_url))
        yield home.completed(settings, found)
