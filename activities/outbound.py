"""How Handoff calls any HTTP server: the engine, the webhook, the identity provider, or its own API."""

import os
import time
from contextlib import AbstractAsyncContextManager
from datetime import timedelta
from email.utils import parsedate_to_datetime
from functools import cached_property
from typing import Any

import aiohttp

from activities.routing import HEADER_BYTES, HEADERS, UnusableProxy, proxy_for, with_credentials_in_headers

FAILURES = (TimeoutError, aiohttp.ClientError, UnusableProxy)
_LONGEST_RETRY_AFTER = 600


class Remote:
    def __init__(
        self,
        url: str,
        headers: dict[str, str],
        timeout: aiohttp.ClientTimeout,
        connector: aiohttp.BaseConnector | None = None,
    ) -> None:
        # Not the session's own headers, which aiohttp also shows to a proxy when it asks for a tunnel.
        self.url, self._headers = with_credentials_in_headers(url, headers)
        self._session = aiohttp.ClientSession(
            timeout=timeout,
            connector=connector,
            cookie_jar=aiohttp.DummyCookieJar(),
            max_line_size=HEADER_BYTES,
            max_field_size=HEADER_BYTES,
            max_headers=HEADERS,
        )

    @cached_property
    def _proxy(self) -> str | None:
        """`trust_env` would look this up in a thread at each call, proxy loopback, and send ~/.netrc."""
        return proxy_for(self.url)

    def request(
        self, method: str, path: str = "", headers: dict[str, str] | None = None, **options: Any
    ) -> AbstractAsyncContextManager[aiohttp.ClientResponse]:
        return self._session.request(
            method,
            self.url + path,
            headers=self._headers | (headers or {}),
            proxy=self._proxy,
            allow_redirects=False,
            **options,
        )

    async def aclose(self) -> None:
        await self._session.close()


def describe_failure(error: Exception) -> str:
    """Without the address, which may hold a password."""
    if isinstance(error, TimeoutError):
        return "did not answer in time"
    if isinstance(error, UnusableProxy):
        return f"could not be reached: {error}"
    if isinstance(error, aiohttp.ClientHttpProxyError):
        return f"could not be reached: the proxy answered HTTP {error.status}"
    if isinstance(error, aiohttp.ClientResponseError):
        return "answered with something that is not valid HTTP"
    how = " through the proxy" if isinstance(error, aiohttp.ClientProxyConnectionError) else ""
    if isinstance(error, OSError) and error.errno and error.errno > 1:
        return f"could not be reached{how}: {os.strerror(error.errno)}"
    return f"could not be reached{how}: {type(error).__name__}"


def retry_after(response: aiohttp.ClientResponse) -> timedelta | None:
    said = response.headers.get("Retry-After", "").strip()
    try:
        seconds = float(said) if said.isdecimal() else parsedate_to_datetime(said).timestamp() - time.time()
    except ValueError, OverflowError:
        return None
    return timedelta(seconds=min(seconds, _LONGEST_RETRY_AFTER)) if seconds > 0 else None
