"""Real PostgreSQL and Temporal: the same programs that `handoff up` embeds."""

import asyncio
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property
from uuid import uuid4

import psycopg
from anyio.from_thread import start_blocking_portal
from google.protobuf.duration_pb2 import Duration
from temporalio.api.workflowservice.v1 import RegisterNamespaceRequest
from temporalio.client import Client

from service import connections
from service.embedded import runtime
from service.embedded.postgres import Postgres
from service.embedded.process import free_port
from service.embedded.temporal import TUNING, UI_PORT_OFFSET, Temporal
from service.embedded.temporal_ui import guarded_ui
from service.settings import Settings, from_environment


def programs(package):
    return asyncio.run(runtime.programs(from_environment(), package))


def start(server):
    asyncio.run(server.start())


def kill(server):
    server.process.kill()
    server.process.wait()


def _run(url, *statements):
    with psycopg.connect(url, autocommit=True) as connection:
        for statement in statements:
            connection.execute(statement)


@dataclass
class Servers:
    postgres: Postgres
    temporal: Temporal

    def new_database(self, template="template1"):
        name = f"test_{uuid4().hex}"
        _run(self.postgres.url, f"CREATE DATABASE {name} TEMPLATE {template}")
        return f"{self.postgres.url.rpartition('/')[0]}/{name}"

    def new_migrated_database(self):
        """A copy of one that was migrated, as a deployment of its own."""
        url = self.new_database(self._migrated)
        _run(url, "UPDATE deployment SET id = gen_random_uuid(), copy = gen_random_uuid()")
        return url

    @cached_property
    def _migrated(self):
        url = self.new_database()
        asyncio.run(connections.migrate_database(Settings(database_url=url)))
        return url.rpartition("/")[2]

    def new_namespace(self):
        name = f"test-{uuid4().hex[:12]}"

        async def register():
            retention = Duration()
            retention.FromTimedelta(timedelta(days=1))
            request = RegisterNamespaceRequest(namespace=name, workflow_execution_retention_period=retention)
            await (await Client.connect(self.temporal.address)).workflow_service.register_namespace(request)

        asyncio.run(register())
        return name


@contextmanager
def running_servers(folder, *, syncing=True):
    """Those that no test kills need not wait for the disk, and a new namespace of theirs works at once."""
    shared = (each.replace("=FULL", "=OFF").replace("OnRead=false", "OnRead=true") for each in TUNING)
    tuning = TUNING if syncing else tuple(shared)
    postgres = Postgres(programs("postgresql"), folder / "postgres", uuid4().hex)
    temporal = Temporal(
        programs("temporalio-cli"), folder / "temporal", free_port(also_above=UI_PORT_OFFSET), tuning=tuning
    )
    try:
        start(postgres)
        if not syncing:
            _run(postgres.url, "ALTER SYSTEM SET fsync = off", "SELECT pg_reload_conf()")
        start(temporal)
        with start_blocking_portal() as thread, thread.wrap_async_context_manager(guarded_ui(temporal)):
            yield Servers(postgres, temporal)
    finally:
        if temporal.process:
            kill(temporal)  # A gentle stop waits for long polls, and the data is thrown away.
        asyncio.run(temporal.stop())
        asyncio.run(postgres.stop())
