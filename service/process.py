"""Wires one process together: the API, the worker, or both."""

import asyncio
import socket
from collections.abc import Awaitable, Callable, Iterator
from contextlib import closing, contextmanager, suppress
from functools import partial
from typing import Literal

import structlog
from temporalio.client import Client

from delivery.claim import Claim
from delivery.dispatcher import OUTAGES, Dispatcher
from lifecycle import tracing
from service import connections, destinations, home, logs
from service.failure import Failure
from service.footprint import import_without
from service.lifetime import Part, run_until_stopped, running
from service.metrics import Metrics
from service.server import listen, serve_http
from service.settings import Settings
from service.wiring import Wiring
from store.database import Database, DatabaseFault, DatabaseUnavailable, WrongSchema
from store.listener import Listener

log = structlog.get_logger()

_CLAIM_SECONDS = 10


def run_alone(part: Literal["api", "worker"]) -> None:
    settings = home.load_settings()
    logs.configure(settings.log_level)
    listening = listen(settings.host, settings.port, "HANDOFF_PORT") if part == "api" else None
    run_until_stopped(partial(run, settings, api=listening, worker=part == "worker"))


async def run(
    settings: Settings,
    stop: asyncio.Event,
    *,
    api: socket.socket | None,
    worker: bool,
    when_ready: Callable[[], Awaitable[None]] | None = None,
) -> None:
    """Runs until `stop` is set, then lets what is in flight finish."""
    for name in ("signal_secret", "service_token", "temporal_address", *(["engine_url"] if worker else [])):
        settings.required(name)
    if not (api and settings.jwks_url):
        import_without("jwt", "cryptography")  # Only an identity provider's keys need it: 8 MiB.
    with tracing.exporting(), closing(connections.open_database(settings)) as database:
        if worker:  # Now, rather than after a wait for Postgres or Temporal.
            destinations.load_all(database.pipeline)
        # It may come up later; until then /readyz says so.
        with suppress(DatabaseUnavailable), _ending_on_a_wrong_schema():
            await database.require_schema()
        client = await _temporal(settings, database, stop, must_wait=worker)
        if client is None:
            return
        listener, metrics = Listener(database.url), Metrics(database)
        dispatcher = Dispatcher(client, database)
        database.before_commit = dispatcher.before_commit
        database.observers += [
            dispatcher.after_commit,
            logs.log_observations,
            metrics.count,
            tracing.record_waits,
        ]
        wiring = Wiring(settings, stop, database, client, listener, dispatcher, metrics)
        finishing, background = _parts(wiring, api, worker)
        if when_ready:
            background.append(partial(_once_ready, wiring, when_ready))

        log.info("service.started", api=settings.local_url if api else None, worker=worker)
        async with running(finishing, background, stop):
            await stop.wait()
            log.info("service.stopping")
            listener.close()
        await dispatcher.confirm()


@contextmanager
def _ending_on_a_wrong_schema() -> Iterator[None]:
    try:
        yield
    except WrongSchema as error:
        raise Failure(connections.schema_problem(error.found)) from None


def _parts(wiring: Wiring, api: socket.socket | None, worker: bool) -> tuple[list[Part], list[Part]]:
    """Imported here, so that the API does not keep the worker's libraries in memory, nor the other way."""
    settings = wiring.settings
    finishing: list[Part] = []
    background: list[Part] = [
        wiring.listener.run,
        wiring.dispatcher.run,
        partial(_keep_namespace, Claim(wiring.client, wiring.database), settings.temporal_namespace),
    ]
    if api:
        from service.api import build_app

        finishing.append(partial(serve_http, build_app(wiring), api, wiring.stop))
    if worker:
        from service.worker import chores, run_worker

        finishing.append(partial(run_worker, wiring))
        background += chores(wiring)
    if settings.metrics_port:
        from service.scraping import metrics_app

        scraped = listen(settings.host, settings.metrics_port, "HANDOFF_METRICS_PORT")
        finishing.append(partial(serve_http, metrics_app(wiring.metrics), scraped, wiring.stop))
    return finishing, background


async def _temporal(
    settings: Settings, database: Database, stop: asyncio.Event, must_wait: bool
) -> Client | None:
    """A worker takes no task before the namespace is known to be its own. An API can begin without it."""
    while not stop.is_set():
        try:
            client = await connections.connect_temporal(settings, lazy=not must_wait)
            with _ending_on_a_wrong_schema():
                if await asyncio.wait_for(Claim(client, database).holds(), _CLAIM_SECONDS):
                    return client
            raise connections.namespace_taken(client.namespace)
        except (*OUTAGES, TimeoutError) as error:
            if not must_wait:
                return client
            cause = connections.temporal_failure(settings, error)
            if isinstance(error, DatabaseUnavailable):
                cause = connections.database_failure(error)
            log.warning("worker.waiting", error=str(cause))
            await asyncio.sleep(1)
    return None


async def _keep_namespace(claim: Claim, name: str) -> None:
    """The claim goes with Temporal's data, and an API may have begun while Temporal was away."""
    while True:
        # During a restore, the tables are missing.
        with suppress(*OUTAGES, DatabaseFault), _ending_on_a_wrong_schema():
            if not await claim.holds():
                raise connections.namespace_taken(name)
        await asyncio.sleep(3)


async def _once_ready(wiring: Wiring, then: Callable[[], Awaitable[None]]) -> None:
    while await wiring.obstacle():
        await asyncio.sleep(0.05)
    await then()
