"""A server that runs as our child, in a data folder of its own."""

import asyncio
import secrets
import signal
import socket
import subprocess
import time
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any

import psutil
import structlog

from service.failure import Failure

log = structlog.get_logger()

LOOPBACK = "127.0.0.1"
_START_SECONDS = 120
_STOP_SECONDS = 10


def free_port(*, also_above: int = 0) -> int:
    """Below the range of outgoing connections, so that none takes it while its server restarts."""
    while True:
        port = 10_100 + secrets.randbelow(20_000)  # Browsers refuse 10080.
        with suppress(OSError):
            for each in {port, port + also_above}:
                socket.create_server((LOOPBACK, each)).close()
                _reserve(each)
            return port


def _reserve(port: int) -> None:
    """Holds the UDP port of this number until we exit, so that `free_port` gives it to no other caller."""
    with socket.socket(type=socket.SOCK_DGRAM) as token:
        token.bind((LOOPBACK, port))
        token.detach()


class Server(ABC):
    def __init__(self, program: Path, data: Path) -> None:
        self.program = program
        self.data = data
        self.log_path = data.with_suffix(".log")
        self.process: subprocess.Popen[bytes] | None = None

    @abstractmethod
    async def launch(self) -> subprocess.Popen[bytes]: ...

    @abstractmethod
    async def answers(self) -> bool: ...

    def spawn(self, *command: object, **options: Any) -> subprocess.Popen[bytes]:
        with self.log_path.open("ab") as output:
            # In a session of its own, Ctrl-C does not reach it before the parts that use it have stopped.
            return subprocess.Popen(
                [str(word) for word in command],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
                **options,
            )

    def failure(self) -> Failure:
        lines = self.log_path.read_text(errors="replace").strip().splitlines() or ["it wrote nothing"]
        return Failure(f"The embedded {self.program.name} did not start: {lines[-1]} (see {self.log_path})")

    async def start(self) -> None:
        await self.stop()
        self.process = await self.launch()
        deadline = time.monotonic() + _START_SECONDS
        while not await self.answers():
            if self.process.poll() is not None or time.monotonic() > deadline:
                raise self.failure()
            await asyncio.sleep(0.03)

    async def stop(self) -> None:
        """Also stops what a killed `handoff up` left running here. The home's lock makes that ours."""
        if self.process and self.process.poll() is None:
            self.process.send_signal(signal.SIGINT)
            with suppress(subprocess.TimeoutExpired):
                await asyncio.to_thread(self.process.wait, _STOP_SECONDS)
            self.process.kill()
        deadline = time.monotonic() + _STOP_SECONDS / 2
        while running := self.processes():
            for each in running:
                with suppress(psutil.NoSuchProcess):
                    each.send_signal(signal.SIGINT if time.monotonic() < deadline else signal.SIGKILL)
            await asyncio.sleep(0.2)
        if self.process:
            self.process.wait()

    def processes(self) -> list[psutil.Process]:
        """Those of this program that work in this data folder."""
        data = str(self.data.resolve())
        named = (each for each in psutil.process_iter(["name"]) if each.info["name"] == self.program.name)
        return [each for each in named if _works_in(each, data)]

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Started, started again whenever it dies, and stopped at the end."""
        watching = None
        try:
            await self.start()
            watching = asyncio.create_task(self._keep_alive())
            yield
        finally:
            if watching:
                watching.cancel()
            await self.stop()

    async def _keep_alive(self) -> None:
        while True:
            await asyncio.sleep(0.5)
            if self.process and self.process.poll() is not None:
                log.warning(
                    "embedded.restarting", program=self.program.name, exit_code=self.process.returncode
                )
                try:
                    await self.start()
                except (Failure, OSError) as error:
                    log.error("embedded.restart_failed", error=str(error))


def _works_in(process: psutil.Process, folder: str) -> bool:
    try:
        return process.cwd() == folder
    except psutil.Error:
        return False
