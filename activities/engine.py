"""One call to the engine, and what its answer means."""

import asyncio
import json
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from urllib.parse import quote

import aiohttp
from pydantic_core import to_json

from activities.outbound import FAILURES, Remote, describe_failure, retry_after
from domain.calls import AgentStopCall
from domain.wire import Wire

_FINAL = (400, 410, 422)
_NO_SUCH_ROUTE = (404, 405, 501)
STOP_SECONDS = 10
_READ_BYTES, _QUOTED_CHARACTERS = 16_384, 500


@dataclass(frozen=True)
class Refused:
    error: str
    said: str


@dataclass(frozen=True)
class Unavailable:
    error: str
    retry_after: timedelta | None = None


class Engine:
    def __init__(self, url: str, token_header: str, token: str, timeout_seconds: float) -> None:
        self._token = token
        self._timeout = aiohttp.ClientTimeout(total=timeout_seconds, connect=5)
        self._remote = Remote(
            url.rstrip("/"),
            {token_header: token, "Content-Type": "application/json"},
            self._timeout,
            # Closing idle connections before servers usually do (5 s) spares a call on a dead one.
            aiohttp.TCPConnector(limit=0, keepalive_timeout=2),
        )

    async def aclose(self) -> None:
        await self._remote.aclose()

    async def start(
        self, path: str, body: Wire, key: str, traceparent: str | None = None
    ) -> Refused | Unavailable | None:
        """None when the engine took it."""
        headers = {"Idempotency-Key": key} | ({"traceparent": traceparent} if traceparent else {})
        return await self._post(path, body, headers, _FINAL, self._timeout)

    async def stop(self, session_id: str, body: AgentStopCall) -> Refused | Unavailable | None:
        """The route is optional, so not having it is a refusal like any other."""
        path, key = f"/internal/sessions/{session_id}/agent/stop", f"stop-{body.activation_id}"
        return await self._post(
            path,
            body,
            {"Idempotency-Key": key},
            (*_FINAL, *_NO_SUCH_ROUTE),
            aiohttp.ClientTimeout(total=STOP_SECONDS),
        )

    async def _post(
        self,
        path: str,
        body: Wire,
        headers: dict[str, str],
        final: tuple[int, ...],
        timeout: aiohttp.ClientTimeout,
    ) -> Refused | Unavailable | None:
        try:
            async with self._remote.request(
                "POST", path, headers, data=to_json(body), timeout=timeout
            ) as response:
                status = response.status
                if 200 <= status < 300:
                    return None
                if status in final:
                    return Refused(
                        f"The engine refused the start with HTTP {status}.", await self._said(response)
                    )
                return Unavailable(f"The engine answered HTTP {status}.", retry_after(response))
        except FAILURES as error:
            return Unavailable(f"The engine {describe_failure(error)}.")

    async def _said(self, response: aiohttp.ClientResponse) -> str:
        """Viewers read this, and an engine may echo the request's headers."""
        raw = b""
        with suppress(TimeoutError, aiohttp.ClientError):
            async with asyncio.timeout(2):
                while len(raw) < _READ_BYTES and (more := await response.content.read(_READ_BYTES)):
                    raw += more
        text = raw.decode(errors="replace").replace("\x00", "")
        for spelling in (self._token, json.dumps(self._token)[1:-1], quote(self._token, safe="")):
            text = text.replace(spelling, "[token]")
        return text.strip()[:_QUOTED_CHARACTERS]
