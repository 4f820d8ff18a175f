"""One contender, running: its own processes, on its own Postgres and Temporal."""

import asyncio
import os
import secrets
import subprocess
import sys
import tempfile
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import aiohttp
import psutil
import psycopg

from benchmarks.engine import Engine
from service import connections
from service.embedded import runtime
from service.embedded.postgres import Postgres
from service.embedded.process import LOOPBACK, Server, free_port
from service.embedded.temporal import TUNING, UI_PORT_OFFSET, Temporal
from service.failure import Failure
from service.settings import Settings, from_environment

ROOT = Path(__file__).parent.parent
HANDOFF = str(Path(sys.executable).with_name("handoff"))
_PEER = (sys.executable, "-m", "benchmarks.peers")
USER = "ana"
# Drained means that this long has passed with under a tenth of a core in use.
_QUIET_SECONDS = 0.02


@dataclass(frozen=True)
class Contender:
    title: str
    commands: Sequence[Sequence[str]]
    # Its Temporal server's options, or None if it has no such server.
    tuning: tuple[str, ...] | None = TUNING


CONTENDERS = {
    "handoff": Contender("Handoff", [(HANDOFF, "up")]),
    "split": Contender("Handoff, split", [(HANDOFF, "api"), (HANDOFF, "worker")]),
    "stock": Contender("Textbook Temporal, stock", [(*_PEER, "textbook")], ()),
    "tuned": Contender("Textbook Temporal, tuned", [(*_PEER, "textbook")]),
    "dbos": Contender("DBOS", [(*_PEER, "on_dbos")], None),
    "langgraph": Contender("LangGraph", [(*_PEER, "on_langgraph")], None),
    "leanest": Contender("Leanest on Temporal", [(*_PEER, "leanest")]),
    "undurable": Contender("No orchestration", [(*_PEER, "undurable")], None),
    "floor": Contender("Empty eager workflow", [(*_PEER, "floor")]),
}


async def until(
    check: Callable[[], Awaitable[object]], what: str, seconds: float = 120, every: float = 0.01
) -> None:
    deadline = time.monotonic() + seconds
    while not await check():
        if time.monotonic() > deadline:
            raise Failure(f"Waited {seconds:.0f} s in vain for {what}.")
        await asyncio.sleep(every)


async def new_postgres(folder: Path) -> Postgres:
    return Postgres(
        await runtime.programs(from_environment(), "postgresql"), folder / "postgres", secrets.token_hex()
    )


async def new_temporal(folder: Path, tuning: tuple[str, ...] = TUNING) -> Temporal:
    programs = await runtime.programs(from_environment(), "temporalio-cli")
    return Temporal(programs, folder / "temporal", free_port(also_above=UI_PORT_OFFSET), tuning=tuning)


class Processes:
    """Commands that together serve HTTP, with these settings and none of the caller's."""

    def __init__(self, folder: Path, **settings: Any) -> None:
        self.folder = folder
        self.values = {"home": folder / "home", "port": free_port(), **settings}
        self.url = f"http://{LOOPBACK}:{self.values['port']}"
        self.own: list[subprocess.Popen[bytes]] = []

    @property
    def environment(self) -> dict[str, str]:
        # The peers' variables could turn on tracing to a remote service.
        foreign = ("HANDOFF_", "DBOS", "LANGSMITH_", "LANGCHAIN_")
        kept = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith(foreign) or name == "HANDOFF_RUNTIME_DIR"
        }
        return kept | {f"HANDOFF_{name.upper()}": str(value) for name, value in self.values.items()}

    @asynccontextmanager
    async def serving(self, commands: Iterable[Sequence[str]]) -> AsyncIterator[None]:
        try:
            self._spawn(commands)
            async with aiohttp.ClientSession(self.url, connector=aiohttp.TCPConnector(limit=0)) as self.http:
                await until(self._is_ready, f"{self.url}/readyz")
                yield
        finally:
            for process in self.own:
                process.terminate()
            while self.own:
                process = self.own.pop()
                with suppress(subprocess.TimeoutExpired):
                    await asyncio.to_thread(process.wait, 30)
                process.kill()
                process.wait()

    async def kill_and_restart(self) -> None:
        killed, self.own = self.own, []
        for process in killed:
            process.kill()
            process.wait()
        self._spawn(process.args for process in killed)
        await until(self._is_ready, f"{self.url}/readyz")

    def _spawn(self, commands: Iterable[Any]) -> None:
        with (self.folder / "log").open("ab") as log:
            self.own += (
                subprocess.Popen(each, cwd=ROOT, env=self.environment, stdout=log, stderr=log)
                for each in commands
            )

    async def _is_ready(self) -> bool:
        if any(process.poll() is not None for process in self.own):
            raise Failure(f"A process ended as it started:\n{self.last_words()}")
        try:
            async with self.http.get("/readyz") as response:
                return response.ok
        except aiohttp.ClientConnectionError:
            return False

    def last_words(self) -> str:
        return (self.folder / "log").read_text()[-3000:]


class System(Processes):
    def __init__(self, folder: Path, name: str, engine: Engine, **settings: Any) -> None:
        keys = {key: secrets.token_hex() for key in ("service_token", "jwt_secret", "signal_secret")}
        super().__init__(folder, engine_url=engine.url, admins=USER, **keys, **settings)
        self.name = name
        self.contender = CONTENDERS[name]
        self.engine = engine
        self.temporal: Temporal | None = None

    async def start(self, exits: AsyncExitStack, migrating: asyncio.Lock) -> None:
        self.postgres = await new_postgres(self.folder)
        await _start(self.postgres, exits)
        self.values["database_url"] = self.postgres.url
        if self.contender.tuning is not None:
            self.temporal = await new_temporal(self.folder, self.contender.tuning)
            await _start(self.temporal, exits)
            self.values["temporal_address"] = self.temporal.address
        # Not read from the environment, which may name a real deployment.
        self.settings = Settings.model_construct(**self.values)
        async with migrating:  # Alembic keeps its state in globals.
            await connections.migrate_database(self.settings)
        if self.temporal:
            await connections.migrate_temporal(self.settings)
        self._connection = await exits.enter_async_context(
            await psycopg.AsyncConnection.connect(self.postgres.url, autocommit=True)
        )
        await exits.enter_async_context(self.serving(self.contender.commands))

    async def sql(self, statement: str, **values: Any) -> list[tuple[Any, ...]]:
        cursor = await self._connection.execute(statement, values or None)
        return await cursor.fetchall() if cursor.description is not None else []

    def cpu_seconds(self) -> tuple[float, float]:
        """Used so far by its own processes, and by its servers."""
        return _cpu_seconds(self.own), _cpu_seconds(_processes_of(self.postgres, self.temporal))

    def mebibytes(self) -> tuple[float, float]:
        """Resident now in its own processes, and in its Temporal server."""
        return _mebibytes(self.own), _mebibytes(_processes_of(self.temporal))

    async def drain(self, at_most_seconds: float = 120) -> None:
        """Waits for the work that goes on after an answer. Postgres works only when these do."""
        # Linux's clock for a process's CPU time counts nanoseconds, where psutil counts hundredths.
        clocks = [~each.pid << 3 | 2 for each in self.own + _processes_of(self.temporal)]
        for _ in range(round(at_most_seconds / _QUIET_SECONDS)):
            before = sum(map(time.clock_gettime, clocks))
            await asyncio.sleep(_QUIET_SECONDS)
            if sum(map(time.clock_gettime, clocks)) - before < _QUIET_SECONDS / 10:
                return
        raise Failure(f"{self.contender.title} is still busy after {at_most_seconds} s with no request.")


async def _start(server: Server, exits: AsyncExitStack) -> None:
    exits.push_async_callback(server.stop)
    await server.start()


def _processes_of(*servers: Server | None) -> list[subprocess.Popen[bytes]]:
    return [server.process for server in servers if server and server.process]


def _cpu_seconds(parents: Iterable[subprocess.Popen[bytes]]) -> float:
    total = 0.0
    for parent in (psutil.Process(each.pid) for each in parents):
        for process in (parent, *parent.children(recursive=True)):
            with suppress(psutil.NoSuchProcess):
                used = process.cpu_times()
                total += used.user + used.system + used.children_user + used.children_system
    return total


def _mebibytes(processes: Iterable[subprocess.Popen[bytes]]) -> float:
    """Two processes share one copy of the libraries that both have loaded, so it is counted once."""
    sizes = [psutil.Process(each.pid).memory_info() for each in processes]
    libraries = max((size.shared for size in sizes), default=0)
    return (sum(size.rss - size.shared for size in sizes) + libraries) / 2**20


@asynccontextmanager
async def running(*names: str, pipeline_text: str = "", **settings: Any) -> AsyncIterator[list[System]]:
    async with AsyncExitStack() as exits:
        engine = await exits.enter_async_context(Engine().running())
        folders = [Path(exits.enter_context(tempfile.TemporaryDirectory(prefix="bench-"))) for _ in names]
        if pipeline_text:
            settings["pipeline"] = folders[0] / "pipeline.toml"
            settings["pipeline"].write_text(pipeline_text)
        systems = [
            System(folder, name, engine, **settings) for folder, name in zip(folders, names, strict=True)
        ]
        migrating = asyncio.Lock()
        starting = (system.start(exits, migrating) for system in systems)
        for outcome in await asyncio.gather(*starting, return_exceptions=True):
            if isinstance(outcome, BaseException):
                raise outcome
        yield systems
