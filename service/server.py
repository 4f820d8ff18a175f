"""The API's HTTP server."""

import asyncio
import socket
from collections.abc import Iterator
from contextlib import contextmanager

from starlette.types import ASGIApp

from service.failure import Failure


def listen(host: str, port: int, setting: str) -> socket.socket:
    try:
        return socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET, backlog=2048
        )
    except OSError as error:
        cause = (error.strerror or "").partition(" (while")[0]
        raise Failure(f"Cannot listen on {host}:{port}: {cause}. Free the port, or set {setting}.") from None


async def serve_http(app: ASGIApp, listening: socket.socket, stop: asyncio.Event) -> None:
    import uvicorn  # A worker serves no HTTP.

    class Server(uvicorn.Server):
        @contextmanager
        def capture_signals(self) -> Iterator[None]:
            yield  # The process has other parts, and stops them all in order.

        async def on_tick(self, counter: int) -> bool:
            return stop.is_set() or await super().on_tick(counter)

    config = uvicorn.Config(
        app,
        log_config=None,
        access_log=False,
        lifespan="off",
        ws="none",
        server_header=False,
        timeout_keep_alive=75,
        timeout_graceful_shutdown=6,
    )
    await Server(config).serve([listening])
