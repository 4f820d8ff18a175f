"""A scripted engine. It runs no model, but it speaks the real protocol over HTTP."""

import asyncio
import hmac
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import Any

from aiohttp import web

from service.embedded.process import LOOPBACK, free_port
from service.settings import Settings

Script = Callable[[str, dict[str, Any]], Awaitable[None]]


class ScriptedEngine:
    def __init__(self) -> None:
        # What an agent does once started, given its session's id and the start's body.
        self.scripts: dict[str, Script] = {}
        # By activation.
        self.turns: dict[str, asyncio.Future[None]] = {}
        # By Idempotency-Key, so that a repeated call starts nothing.
        self.started: dict[str, dict[str, Any]] = {}
        # A stop can overtake its start, which then must not run.
        self._stopped: set[str] = set()
        self._port = free_port()

    @asynccontextmanager
    async def serving(self, settings: Settings) -> AsyncIterator[Settings]:
        self._header, self._token = settings.service_token_header, settings.sent_to_the_engine
        await self.come_up()
        try:
            yield settings.model_copy(
                update={"engine_url": f"http://{LOOPBACK}:{self._port}", "admins": (*settings.admins, "demo")}
            )
        finally:
            await self.go_down()

    async def come_up(self) -> None:
        app = web.Application(client_max_size=4 * 1024 * 1024)
        app.router.add_post("/internal/sessions/{session}/{what:agent|execution}/start", self._start)
        app.router.add_post("/internal/sessions/{session}/agent/stop", self._stop)
        self._runner = web.AppRunner(app, access_log=None)
        await self._runner.setup()
        await web.TCPSite(self._runner, LOOPBACK, self._port).start()

    async def go_down(self) -> None:
        await self._runner.cleanup()

    async def _start(self, request: web.Request) -> web.Response:
        body, key = await self._read(request), request.headers["Idempotency-Key"]
        if key not in self.started and key not in self._stopped:
            self.started[key] = body
            if script := self.scripts.get(body.get("agent")):
                self.turns[key] = asyncio.ensure_future(script(request.match_info["session"], body))
        return web.json_response({"started": key in self.started}, status=202)

    async def _stop(self, request: web.Request) -> web.Response:
        activation_id = (await self._read(request))["activationId"]
        self._stopped.add(activation_id)
        if turn := self.turns.get(activation_id):
            turn.cancel()
        return web.json_response({"stopped": True})

    async def _read(self, request: web.Request) -> Any:
        sent = request.headers.get(self._header, "").encode(errors="replace")
        if not hmac.compare_digest(sent, self._token.encode()):
            raise web.HTTPUnauthorized
        return await request.json()
