"""As much of ASGI as three POST routes need."""

import json
from collections.abc import Awaitable, Callable, MutableMapping
from contextlib import AbstractAsyncContextManager
from typing import Any

Message = MutableMapping[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]

# An execution's start may list 10,000 modules.
_MAX_BODY_BYTES = 16 * 1024 * 1024


class Rejection(Exception):
    def __init__(self, status: int, message: str) -> None:
        self.status, self.message = status, message


async def read_object(receive: Receive) -> dict[str, Any]:
    body, more = bytearray(), True
    while more:
        part = await receive()
        if part["type"] == "http.disconnect":
            raise Rejection(400, "The request was cut off.")
        body += part.get("body", b"")
        if len(body) > _MAX_BODY_BYTES:
            raise Rejection(413, "The request is too large.")
        more = part.get("more_body", False)
    try:
        fields = json.loads(body)
    except ValueError, RecursionError:
        fields = None
    if not isinstance(fields, dict):
        raise Rejection(400, "The body must be a JSON object.")
    return fields


async def respond(send: Send, status: int, answer: dict[str, Any] | str) -> None:
    """A rejection is plain text, since Handoff shows it to people as it is."""
    plain = isinstance(answer, str)
    body = (answer if isinstance(answer, str) else json.dumps(answer)).encode(errors="replace")
    headers = {
        "content-type": "text/plain; charset=utf-8" if plain else "application/json",
        "content-length": str(len(body)),
    }
    encoded = [(name.encode(), value.encode()) for name, value in headers.items()]
    await send({"type": "http.response.start", "status": status, "headers": encoded})
    await send({"type": "http.response.body", "body": body})


async def live(receive: Receive, send: Send, lifespan: AbstractAsyncContextManager[None]) -> None:
    await receive()
    async with lifespan:
        await send({"type": "lifespan.startup.complete"})
        await receive()
    await send({"type": "lifespan.shutdown.complete"})
