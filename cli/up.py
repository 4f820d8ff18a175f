"""`handoff up`: everything in one process, on embedded servers where none are configured."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack

from psycopg.conninfo import conninfo_to_dict
from yarl import URL

from cli.demo.engine import ScriptedEngine
from service import connections, home, logs, pipeline_file, process
from service.embedded.stack import embedded
from service.failure import Failure
from service.lifetime import interruptible, run_until_stopped
from service.server import listen
from service.settings import Settings, from_environment


async def run_stack(
    settings: Settings,
    stop: asyncio.Event,
    engine: ScriptedEngine | None,
    when_ready: Callable[[Settings], Awaitable[None]],
) -> None:
    if engine is None and settings.engine_url is None:
        raise Failure("Set HANDOFF_ENGINE_URL to your engine's address, or try `handoff up --demo-engine`.")
    pipeline_file.load(settings.pipeline)
    async with AsyncExitStack() as stack:
        stack.enter_context(home.locked(settings.home))
        listening = stack.enter_context(listen(settings.host, settings.port, "HANDOFF_PORT"))
        async with interruptible(stop):
            settings = await stack.enter_async_context(embedded(settings))
            await connections.migrate_database(settings)
            await connections.migrate_temporal(settings)
        if engine:
            settings = await stack.enter_async_context(engine.serving(settings))
        home.note_running(settings)
        await process.run(settings, stop, api=listening, worker=True, when_ready=lambda: when_ready(settings))


def run_up(demo_engine: bool) -> None:
    settings = from_environment()
    logs.configure(settings.log_level)
    if demo_engine and settings.engine_url:
        raise Failure("HANDOFF_ENGINE_URL is set, and --demo-engine would take its work. Choose one of them.")

    async def announce(running: Settings) -> None:
        from cli.demo import sample  # Not before the process has chosen whether it gets cryptography.

        invitation = await sample.invitation(running) if demo_engine else ""
        places = whereabouts(running, demo_engine)
        print(f"Handoff is ready. Ctrl-C stops it.\n\n{places}{invitation}", flush=True)

    engine = ScriptedEngine() if demo_engine else None
    run_until_stopped(lambda stop: run_stack(settings, stop, engine, announce))


def whereabouts(settings: Settings, scripted: bool) -> str:
    database = conninfo_to_dict(settings.required("database_url"))
    engine = URL(settings.required("engine_url")).with_user(None)
    places = {
        "Console and API": settings.public_url,
        "OpenAPI": f"{settings.public_url}/openapi.json",
        "Temporal UI": settings.temporal_ui_url,
        "Temporal": settings.temporal_address,
        "PostgreSQL": f"{database.get('host', 'local socket')}:{database.get('port', 5432)}",
        "Engine": f"{engine} (scripted, no model)" if scripted else engine,
        "Repositories": settings.repositories,
        "Data and secrets": settings.home,
    }
    return "".join(f"  {name:<18}{place}\n" for name, place in places.items() if place)
