"""Reaching Postgres and Temporal as the settings say, and preparing them."""

import asyncio
import logging
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import cache

import psycopg
from sqlalchemy import Connection
from sqlalchemy.exc import DBAPIError
from temporalio.client import Client
from temporalio.runtime import LogForwardingConfig, LoggingConfig, Runtime, TelemetryConfig, TelemetryFilter
from temporalio.service import GrpcCompression, KeepAliveConfig, RPCError, TLSConfig

from activities.retrying import queue_seconds
from delivery import namespace
from service import pipeline_file
from service.failure import Failure
from service.settings import Settings
from store import version
from store.connecting import connect
from store.database import Database, DatabaseFault, DatabaseUnavailable
from workflows import claim
from workflows.payloads import data_converter


def open_database(settings: Settings) -> Database:
    return Database(
        settings.required("database_url"),
        pipeline_file.load(settings.pipeline),
        size=settings.database_connections,
        notifies=settings.webhook_url is not None,
        public_url=settings.public_url,
        queue_seconds=queue_seconds,
    )


@contextmanager
def unhurried_connection(settings: Settings) -> Iterator[Connection]:
    """With no time limit, unlike the service's. It is rolled back unless the caller commits."""
    engine = connect(settings.required("database_url"))
    try:
        with engine.connect() as connection:
            yield connection
    except (DBAPIError, psycopg.Error) as error:
        raise database_failure(error) from None
    finally:
        engine.dispose()


@cache
def _runtime() -> Runtime:
    forwarding = LogForwardingConfig(logging.getLogger("temporal"))
    core_logs = LoggingConfig(TelemetryFilter(core_level="ERROR", other_level="ERROR"), forwarding)
    return Runtime(telemetry=TelemetryConfig(logging=core_logs))


async def connect_temporal(settings: Settings, *, lazy: bool = False) -> Client:
    """A lazy client connects at its first call, so it can be made while Temporal is down."""
    files = (settings.temporal_tls_ca, settings.temporal_tls_cert, settings.temporal_tls_key)
    ca, cert, key = (file.read_bytes() if file else None for file in files)
    tls = TLSConfig(server_root_ca_cert=ca, client_cert=cert, client_private_key=key) if any(files) else None
    return await Client.connect(
        settings.required("temporal_address"),
        namespace=settings.temporal_namespace,
        api_key=settings.temporal_api_key,
        tls=tls or settings.temporal_tls,
        data_converter=data_converter,
        keep_alive_config=KeepAliveConfig(interval_millis=15_000, timeout_millis=5000),
        # Payloads here are a few hundred bytes.
        grpc_compression=GrpcCompression.NONE,
        runtime=_runtime(),
        lazy=lazy,
    )


def database_failure(error: BaseException) -> Failure:
    """With the first line of what the driver said."""
    while error.__cause__ and not isinstance(error, psycopg.Error):
        error = error.__cause__
    cause = str(error).partition("\n")[0] or "no answer in time"
    return Failure(f"The database of HANDOFF_DATABASE_URL cannot be used: {cause}")


def temporal_failure(settings: Settings, error: BaseException) -> Failure:
    cause = error.message if isinstance(error, RPCError) else "no connection could be made"
    return Failure(
        f"Temporal at {settings.temporal_address} (HANDOFF_TEMPORAL_ADDRESS) cannot be used: {cause}"
    )


def namespace_taken(name: str) -> Failure:
    return Failure(
        f"The Temporal namespace {name!r} belongs to another deployment of Handoff, on another database, and "
        "the two would take each other's tasks. Set HANDOFF_TEMPORAL_NAMESPACE to another. "
        f"If that deployment is gone for good, terminate the workflow {claim.ID!r} there."
    )


def schema_problem(found: str | None) -> str | None:
    if found == version.NEEDED:
        return None
    if found and found > version.NEEDED:
        return f"The database is at version {found}, and this Handoff knows {version.NEEDED}. Upgrade it."
    return f"The database is at version {found or 'none'}, and needs {version.NEEDED}. Run `handoff migrate`."


async def migrate_database(settings: Settings) -> None:
    try:
        with closing(open_database(settings)) as database:
            found = await database.read(version.current)
    except (DatabaseUnavailable, DatabaseFault) as error:
        raise database_failure(error) from None
    if found and found > version.NEEDED:
        raise Failure(schema_problem(found))
    if found != version.NEEDED:
        await asyncio.to_thread(_upgrade, settings)


def _upgrade(settings: Settings) -> None:
    import migrations

    with unhurried_connection(settings) as connection:
        migrations.upgrade(connection)


async def migrate_temporal(settings: Settings) -> None:
    try:
        await namespace.register_search_attributes(await connect_temporal(settings))
    except (RPCError, RuntimeError) as error:
        raise temporal_failure(settings, error) from None
