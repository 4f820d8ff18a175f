"""The embedded Temporal: its development server on SQLite, with its UI, on loopback."""

import asyncio
import subprocess
from pathlib import Path

from temporalio.client import Client
from temporalio.service import RetryConfig, RPCError

from cli.embedded.process import LOOPBACK, Server
from cli.server import listen
from delivery import namespace

UI_PORT_OFFSET = 1000

_DYNAMIC_CONFIG = {
    "system.enableActivityEagerExecution": "true",
    "history.transferProcessorMaxPollRPS": "1000",
    "matching.numTaskqueueReadPartitions": "1",
    "matching.numTaskqueueWritePartitions": "1",
}
TUNING = (
    *(f"--sqlite-pragma={pragma}" for pragma in ("journal_mode=WAL", "synchronous=FULL")),
    *(f"--dynamic-config-value={key}={value}" for key, value in _DYNAMIC_CONFIG.items()),
)


class Temporal(Server):
    def __init__(
        self, programs: Path, data: Path, port: int, name: str = "default", tuning: tuple[str, ...] = TUNING
    ) -> None:
        super().__init__(programs / "temporal", data)
        self.port = port
        self.address = f"{LOOPBACK}:{port}"
        self.ui_url = f"http://{LOOPBACK}:{port + UI_PORT_OFFSET}"
        self._namespace = name
        self._tuning = tuning
        self._database = data / "temporal.db"
        self._started_once = data / "started"

    async def launch(self) -> subprocess.Popen[bytes]:
        for port in (self.port, self.port + UI_PORT_OFFSET):
            listen(LOOPBACK, port, "HANDOFF_TEMPORAL_PORT").close()
        self.data.mkdir(mode=0o700, parents=True, exist_ok=True)
        # The server makes its schema only where the file is absent, so one that it died making is useless.
        # So is the write-ahead log of a file that was deleted.
        if not (self._started_once.exists() and self._database.exists()):
            for path in (self._started_once, *self.data.glob("temporal.db*")):
                path.unlink(missing_ok=True)
        return self.spawn(
            self.program,
            "server",
            "start-dev",
            f"--ip={LOOPBACK}",
            f"--port={self.port}",
            f"--ui-port={self.port + UI_PORT_OFFSET}",
            f"--namespace={self._namespace}",
            f"--db-filename={self._database.name}",
            "--disable-config-env",
            "--disable-config-file",
            *self._tuning,
            cwd=self.data,
        )

    async def answers(self) -> bool:
        try:
            _, probe = await asyncio.open_connection(LOOPBACK, self.port)
            probe.close()
            quickly = RetryConfig(max_retries=1)
            await namespace.identity(
                await Client.connect(self.address, namespace=self._namespace, retry_config=quickly)
            )
        except (OSError, RPCError, RuntimeError):
            return False
        self._started_once.touch()
        return True
