"""Refuses a request that is too large before reading the rest of it.

FastAPI's own limit answers in plain text, and every error here is JSON.
"""

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from domain.repositories import GIT_PATH
from domain.wire import MAX_REQUEST_BYTES


class BodyLimit:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["path"].startswith(GIT_PATH):  # Those are streamed to git, which has limits of its own.
            return await self._app(scope, receive, send)
        received = 0

        async def receive_within_limit() -> Message:
            nonlocal received
            if int(Headers(scope=scope).get("content-length", 0)) > MAX_REQUEST_BYTES:
                raise HTTPException(413)
            message = await receive()
            received += len(message.get("body", b""))
            if received > MAX_REQUEST_BYTES:
                raise HTTPException(413)
            return message

        return await self._app(scope, receive_within_limit, send)
