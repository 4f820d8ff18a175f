"""The recording engine. It runs on the load generator's event loop, so the two share a clock."""

import asyncio
import time
from collections import defaultdict
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from aiohttp import web

from service.embedded.process import LOOPBACK, free_port


class Engine:
    def __init__(self) -> None:
        self._port = free_port()
        self.url = f"http://{LOOPBACK}:{self._port}"
        # When it was told to start each handoff.
        self.told: defaultdict[str, list[float]] = defaultdict(list)
        self.refuses: set[str] = set()
        self.hangs: set[str] = set()

    @asynccontextmanager
    async def running(self) -> AsyncIterator[Engine]:
        runner = web.ServerRunner(web.Server(self._record, access_log=None))
        await runner.setup()
        try:
            await web.TCPSite(runner, LOOPBACK, self._port).start()
            yield self
        finally:
            await runner.cleanup()

    async def _record(self, request: web.BaseRequest) -> web.Response:
        # `handoff doctor` asks only whether something answers, and a stop has nothing to end.
        if request.method != "POST" or request.path.endswith("/stop"):
            return web.Response()
        handoff_id = (await request.json()).get("handoffId")
        self.told[handoff_id].append(time.monotonic())
        if handoff_id in self.hangs:
            await asyncio.sleep(2)
        return web.Response(status=422 if handoff_id in self.refuses else 202)
