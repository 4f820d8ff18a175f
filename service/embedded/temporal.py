"""The embedded Temporal: its development server on SQLite, with its UI, on loopback."""

import asyncio
import secrets
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from temporalio.client import Client
from temporalio.service import RetryConfig, RPCError

from delivery import namespace
from service.embedded.process import LOOPBACK, Server
from service.failure import Failure
from service.server import listen
from workflows.labels import SEARCH_ATTRIBUTES

UI_PORT_OFFSET = 1000

# The UI checks no `Host` and cannot be made to, so it listens where no page can reach it: browsers refuse
# to connect to these ports (the Fetch standard's "bad ports"). People come in through `temporal_ui.py`.
_PORTS_THAT_BROWSERS_REFUSE = (6665, 6666, 6667, 6668, 6669, 6697)
# The HTTP API cannot be turned off, and nothing of ours uses it. No request can have this `Host`.
NO_HTTP_API = '--dynamic-config-value=frontend.httpAllowedHosts=["no host"]'

_DYNAMIC_CONFIG = {
    "system.enableActivityEagerExecution": "true",
    "history.transferProcessorMaxPollRPS": "1000",
    "matching.numTaskqueueReadPartitions": "1",
    "matching.numTaskqueueWritePartitions": "1",
    # Python's SDK escapes letters outside ASCII, so a context of 1 MiB can come as 3 MiB.
    "limit.blobSize.error": "3500000",
    # How long a dead worker keeps a task of a workflow that its caller started.
    "history.defaultWorkflowTaskTimeout": '"3s"',
    # When workers fall behind, projects take turns.
    "matching.enableFairness": "true",
    # The development server reads the names of search attributes from its database at every use.
    "system.forceSearchAttributesCacheRefreshOnRead": "false",
}
TUNING = (
    *(f"--sqlite-pragma={pragma}" for pragma in ("journal_mode=WAL", "synchronous=FULL")),
    *(f"--dynamic-config-value={key}={value}" for key, value in _DYNAMIC_CONFIG.items()),
)


class Temporal(Server):
    hidden_ui: tuple[str, int]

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
        listen(LOOPBACK, self.port, "HANDOFF_TEMPORAL_PORT").close()
        self.hidden_ui = ui_host, ui_port = _out_of_browsers_reach()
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
            f"--ui-ip={ui_host}",
            f"--ui-port={ui_port}",
            f"--namespace={self._namespace}",
            # Made with the namespace, since those that are added later take some seconds to become usable.
            *(f"--search-attribute={key.name}=Keyword" for key in SEARCH_ATTRIBUTES),
            f"--db-filename={self._database.name}",
            "--disable-config-env",
            "--disable-config-file",
            NO_HTTP_API,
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
        except OSError, RPCError, RuntimeError:
            return False
        self._started_once.touch()
        return True


def _out_of_browsers_reach() -> tuple[str, int]:
    # The ports are few. On Linux all of 127.0.0.0/8 is loopback, so each server has them to itself.
    own = ".".join(["127", *(str(1 + secrets.randbelow(254)) for _ in range(3))])
    host = own if sys.platform == "linux" else LOOPBACK
    for port in _PORTS_THAT_BROWSERS_REFUSE:
        with suppress(OSError):
            socket.create_server((host, port)).close()
            return host, port
    ports = ", ".join(map(str, _PORTS_THAT_BROWSERS_REFUSE))
    raise Failure(f"The embedded Temporal's UI needs one of the ports {ports}, and all are in use. Free one.")
