"""`python -m benchmarks.peers MODULE` serves one peer, with Handoff's settings, server and logging."""

import asyncio
import sys
from contextlib import aclosing, closing
from importlib import import_module
from types import SimpleNamespace

from fastapi import FastAPI

from activities.volume import Volume
from api import errors
from api.body_limit import BodyLimit
from api.credentials import ServiceTokens
from api.routes.health import alive
from benchmarks.peers.steps import Steps
from service import connections, logs
from service.footprint import settle_garbage_collector
from service.lifetime import run_until_stopped
from service.metrics import Metrics
from service.server import listen, serve_http
from service.settings import from_environment
from service.tokens import user_tokens
from service.worker import open_engine


async def serve(stop: asyncio.Event) -> None:
    # Imported by name, so that no peer's memory holds another's library.
    peer = import_module(f"benchmarks.peers.{sys.argv[1]}")
    settings = from_environment()
    logs.configure(settings.log_level)
    with closing(connections.open_database(settings)) as database:
        database.observers += [logs.log_observations, Metrics(database).count]
        app = FastAPI()
        app.add_middleware(BodyLimit)
        # All that the guards use.
        app.state.services = SimpleNamespace(
            database=database,
            user_tokens=user_tokens(settings),
            service_tokens=ServiceTokens(
                settings.service_token_header, (settings.required("service_token"),)
            ),
        )
        errors.install(app)
        async with (
            aclosing(open_engine(settings)) as engine,
            peer.running(
                settings, Steps(database, Volume(settings.repositories, settings.home), engine)
            ) as routes,
        ):
            app.include_router(routes)
            app.get("/readyz")(alive)
            settle_garbage_collector()
            await serve_http(app, listen(settings.host, settings.port, "HANDOFF_PORT"), stop)


run_until_stopped(serve)
