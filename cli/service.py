"""Wires one process together: the API, the worker, or both."""

import asyncio
import socket
from collections.abc import Awaitable, Callable
from contextlib import closing, suppress
from functools import partial

import structlog
from temporalio.client import Client

from api.app import create_app
from api.credentials import ServiceTokens
from api.services import Services
from cli import connections, logs
from cli.failure import Failure
from cli.lifetime import Part, running
from cli.metrics import Metrics
from cli.server import listen, serve_http
from cli.settings import Settings
from cli.tokens import user_tokens
from cli.worker import run_worker, sweep_repositories
from delivery import namespace
from delivery.dispatcher import OUTAGES, Dispatcher
from delivery.reconciler import Reconciler
from delivery.webhooks import Notifier
from store import version
from store.database import Database, DatabaseUnavailable
from store.listener import Listener

log = structlog.get_logger()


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
    with closing(connections.open_database(settings)) as database:
        with suppress(DatabaseUnavailable):  # It may come up later; until then /readyz says so.
            if problem := connections.schema_problem(await database.read(version.current)):
                raise Failure(problem)
        client = (
            await _temporal(settings, stop)
            if worker
            else await connections.connect_temporal(settings, lazy=True)
        )
        if client is None:
            return
        listener = Listener(database.url)
        dispatcher = Dispatcher(client, database, settings.required("signal_secret"))
        metrics = Metrics(database)
        database.observers += [dispatcher.after_commit, logs.log_facts, metrics.count]

        finishing: list[Part] = []
        background: list[Part] = [listener.run, dispatcher.run]
        if api:
            app = create_app(_services(settings, database, listener, client, metrics))
            finishing.append(partial(serve_http, app, api, stop))
        if settings.metrics_port:
            scraped = listen(settings.host, settings.metrics_port, "HANDOFF_METRICS_PORT")
            finishing.append(partial(serve_http, metrics.app(), scraped, stop))
        if worker:
            finishing.append(partial(run_worker, settings, client, database, stop))
            background.append(Reconciler(client, database, dispatcher).run)
            background.append(partial(sweep_repositories, settings.repositories))
        if worker and settings.webhook_url:
            secret = settings.required("webhook_secret")
            background.append(
                Notifier(database, listener, settings.webhook_url, secret, settings.public_url).run
            )
        if when_ready:
            background.append(partial(_once_ready, database, client, when_ready))

        log.info("service.started", api=settings.local_url if api else None, worker=worker)
        async with running(finishing, background, stop):
            await stop.wait()
            log.info("service.stopping")
            listener.close()
        await dispatcher.confirm()


async def _temporal(settings: Settings, stop: asyncio.Event) -> Client | None:
    """A worker cannot begin without Temporal, so it waits for it."""
    while not stop.is_set():
        try:
            client = await connections.connect_temporal(settings)
            await namespace.identity(client)
            return client
        except OUTAGES as error:
            log.warning("worker.waiting", error=str(connections.temporal_failure(settings, error)))
            await asyncio.sleep(1)
    return None


def _services(
    settings: Settings, database: Database, listener: Listener, client: Client, metrics: Metrics
) -> Services:
    accepted = tuple(filter(None, (settings.service_token, settings.service_token_also_accepted)))
    return Services(
        database=database,
        listener=listener,
        user_tokens=user_tokens(settings),
        service_tokens=ServiceTokens(settings.service_token_header, accepted),
        obstacle=lambda: _obstacle(database, client),
        repos_dir=settings.repositories,
        adopt_dir=settings.adopt_dir,
        cors_origins=settings.cors_origins,
        public_url=settings.public_url,
        temporal_ui_url=settings.temporal_ui_url,
        temporal_namespace=settings.temporal_namespace,
        metrics=metrics.render,
    )


async def _obstacle(database: Database, client: Client) -> str | None:
    try:
        if problem := connections.schema_problem(await database.read(version.current)):
            return problem
        async with asyncio.timeout(3):
            return None if await namespace.workers(client) else "No worker is running."
    except DatabaseUnavailable:
        return "The database is not answering."
    except (*OUTAGES, TimeoutError):
        return "Temporal is not answering."


async def _once_ready(database: Database, client: Client, then: Callable[[], Awaitable[None]]) -> None:
    while await _obstacle(database, client):
        await asyncio.sleep(0.05)
    await then()
