"""One call to the engine, and what its answer means."""

import os
import time
from dataclasses import dataclass
from datetime import timedelta
from email.utils import parsedate_to_datetime
from typing import Any

import aiohttp
from pydantic_core import to_json

_FINAL = (400, 410, 422)
_LONGEST_RETRY_AFTER = 600


@dataclass(frozen=True)
class Refused:
    error: str


@dataclass(frozen=True)
class Unavailable:
    error: str
    retry_after: timedelta | None = None


class Engine:
    def __init__(self, url: str, token_header: str, token: str, timeout_seconds: float) -> None:
        self._url = url.rstrip("/")
        self._session = aiohttp.ClientSession(
            headers={token_header: token, "Content-Type": "application/json"},
            timeout=aiohttp.ClientTimeout(total=timeout_seconds, connect=5),
            # Closing idle connections before servers usually do (5 s) spares a call on a dead one.
            connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=2),
            cookie_jar=aiohttp.DummyCookieJar(),
        )

    async def aclose(self) -> None:
        await self._session.close()

    async def post(self, path: str, body: dict[str, Any], key: str) -> Refused | Unavailable | None:
        """None when the engine took it. Viewers read the errors, so they repeat nothing the engine said."""
        try:
            async with self._session.post(
                self._url + path, data=to_json(body), headers={"Idempotency-Key": key}, allow_redirects=False
            ) as response:
                status = response.status
                if 200 <= status < 300:
                    return None
                if status in _FINAL:
                    return Refused(f"The engine refused the start with HTTP {status}.")
                return Unavailable(f"The engine answered HTTP {status}.", retry_after(response))
        except (TimeoutError, aiohttp.ClientError) as error:
            return Unavailable(f"The engine {describe_failure(error)}.")


def describe_failure(error: Exception) -> str:
    """Without the address, which may hold a password."""
    if isinstance(error, TimeoutError):
        return "did not answer in time"
    if isinstance(error, OSError) and error.errno and error.errno > 1:
        return f"could not be reached: {os.strerror(error.errno)}"
    return f"could not be reached: {type(error).__name__}"


def retry_after(response: aiohttp.ClientResponse) -> timedelta | None:
    said = response.headers.get("Retry-After", "").strip()
    try:
        seconds = float(said) if said.isdecimal() else parsedate_to_datetime(said).timestamp() - time.time()
    except (ValueError, OverflowError):
        return None
    return timedelta(seconds=min(seconds, _LONGEST_RETRY_AFTER)) if seconds > 0 else None
