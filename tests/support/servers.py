"""Real PostgreSQL and Temporal: the same programs that `handoff up` embeds."""

import asyncio
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from uuid import uuid4

import psycopg
from anyio.from_thread import start_blocking_portal
from google.protobuf.duration_pb2 import Duration
from temporalio.api.workflowservice.v1 import RegisterNamespaceRequest
from temporalio.client import Client

from service.embedded import runtime
from service.embedded.postgres import Postgres
from service.embedded.process import free_port
from service.embedded.temporal import UI_PORT_OFFSET, Temporal
from service.embedded.temporal_ui import guarded_ui
from service.settings import Settings


def programs(package):
    return asyncio.run(runtime.programs(Settings(), package))


def start(server):
    asyncio.run(server.start())


def kill(server):
    server.process.kill()
    server.process.wait()


@dataclass
class Servers:
    postgres: Postgres
    temporal: Temporal

    def new_database(self):
        name = f"test_{uuid4().hex}"
        with psycopg.connect(self.postgres.url, autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return f"{self.postgres.url.rpartition('/')[0]}/{name}"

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
def running_servers(folder):
    postgres = Postgres(programs("postgresql"), folder / "postgres", uuid4().hex)
    temporal = Temporal(programs("temporalio-cli"), folder / "temporal", free_port(also_above=UI_PORT_OFFSET))
    try:
        start(postgres)
        start(temporal)
        with start_blocking_portal() as thread, thread.wrap_async_context_manager(guarded_ui(temporal)):
            yield Servers(postgres, temporal)
    finally:
        if temporal.process:
            kill(temporal)  # A gentle stop waits for long polls, and the data is thrown away.
        asyncio.run(temporal.stop())
        asyncio.run(postgres.stop())
