"""How Handoff calls any HTTP server: the engine, the webhook, the identity provider, or its own API."""

import base64
import os
import time
from contextlib import AbstractAsyncContextManager, suppress
from datetime import timedelta
from email.utils import parsedate_to_datetime
from ipaddress import ip_address, ip_network
from typing import Any
from urllib.parse import unquote_to_bytes, urlsplit
from urllib.request import getproxies_environment

import aiohttp

# Gateways add cookies and policies that are longer than aiohttp's 8 kB.
_HEADER_BYTES, _HEADERS = 128 * 1024, 512
_LONGEST_RETRY_AFTER = 600


class Remote:
    """The URL's user and password go as Basic credentials, unless `headers` has an `Authorization`."""

    def __init__(
        self,
        url: str,
        headers: dict[str, str],
        timeout: aiohttp.ClientTimeout,
        connector: aiohttp.BaseConnector | None = None,
    ) -> None:
        parts = urlsplit(url)
        credentials, _, address = parts.netloc.rpartition("@")
        self.url = parts._replace(netloc=address).geturl()
        # Not the session's own headers, which aiohttp also shows to a proxy when it asks for a tunnel.
        self._headers = dict(headers)
        if credentials and "authorization" not in map(str.lower, headers):
            pair = unquote_to_bytes(f"{parts.username}:{parts.password or ''}")
            self._headers["Authorization"] = f"Basic {base64.b64encode(pair).decode()}"
        self._session = aiohttp.ClientSession(
            timeout=timeout,
            connector=connector,
            cookie_jar=aiohttp.DummyCookieJar(),
            # `trust_env` would look this up in a thread at each call, proxy loopback, and send ~/.netrc.
            proxy=proxy_for(self.url),
            max_line_size=_HEADER_BYTES,
            max_field_size=_HEADER_BYTES,
            max_headers=_HEADERS,
        )

    def request(
        self, method: str, path: str = "", headers: dict[str, str] | None = None, **options: Any
    ) -> AbstractAsyncContextManager[aiohttp.ClientResponse]:
        return self._session.request(
            method, self.url + path, headers=self._headers | (headers or {}), allow_redirects=False, **options
        )

    async def aclose(self) -> None:
        await self._session.close()


def proxy_for(url: str) -> str | None:
    """As HTTP_PROXY, HTTPS_PROXY and NO_PROXY say. Loopback is never proxied: it would be the proxy's own."""
    parts, proxies = urlsplit(url), getproxies_environment()
    host, proxy = (parts.hostname or "").rstrip("."), proxies.get(parts.scheme, "").strip()
    port = parts.port or (443 if parts.scheme == "https" else 80)
    exempt = ["localhost", "127.0.0.0/8", "::1", "::ffff:127.0.0.0/104", "0.0.0.0", "::"]
    exempt += proxies.get("no", "").lower().replace(",", " ").split()
    if not proxy or any(_covers(entry, host, port) for entry in exempt):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


def _covers(entry: str, host: str, port: int) -> bool:
    """urllib's own check knows neither address ranges nor `*.example.com`, and clusters use both."""
    with suppress(ValueError):
        return ip_address(host) in ip_network(entry, strict=False)
    name = entry.removesuffix(f":{port}").strip("[]").lstrip("*").strip(".")
    return entry == "*" or host == name or host.endswith(f".{name}")


def describe_failure(error: Exception) -> str:
    """Without the address, which may hold a password."""
    if isinstance(error, TimeoutError):
        return "did not answer in time"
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
    except (ValueError, OverflowError):
        return None
    return timedelta(seconds=min(seconds, _LONGEST_RETRY_AFTER)) if seconds > 0 else None
