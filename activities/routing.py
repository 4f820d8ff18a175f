"""The rules of outbound HTTP that need no client library, so that a terminal command loads none."""

import base64
import os
import re
from contextlib import suppress
from ipaddress import ip_address, ip_network
from urllib.parse import unquote_to_bytes, urlsplit

# Gateways add cookies and policies that are longer than the clients' own limits.
HEADER_BYTES, HEADERS = 128 * 1024, 512


class UnusableProxy(Exception):
    """Its text leaves out the address, which may hold a password."""


def with_credentials_in_headers(url: str, headers: dict[str, str]) -> tuple[str, dict[str, str]]:
    """The URL's user and password go as Basic credentials, unless `headers` has an `Authorization`."""
    parts, headers = urlsplit(url), dict(headers)
    credentials, _, address = parts.netloc.rpartition("@")
    if credentials and "authorization" not in map(str.lower, headers):
        pair = unquote_to_bytes(f"{parts.username}:{parts.password or ''}")
        headers["Authorization"] = f"Basic {base64.b64encode(pair).decode()}"
    return parts._replace(netloc=address).geturl(), headers


def proxy_for(url: str) -> str | None:
    """As HTTP_PROXY, HTTPS_PROXY and NO_PROXY say. Loopback is never proxied: it would be the proxy's own."""
    parts = urlsplit(url)
    host, proxy = (parts.hostname or "").rstrip("."), _variable(f"{parts.scheme}_proxy").strip()
    port = parts.port or (443 if parts.scheme == "https" else 80)
    exempt = ["localhost", "127.0.0.0/8", "::1", "::ffff:127.0.0.0/104", "0.0.0.0", "::"]
    exempt += _variable("no_proxy").lower().replace(",", " ").split()
    if not proxy or any(_covers(entry, host, port) for entry in exempt):
        return None
    proxy = proxy if "://" in proxy else f"http://{proxy}"
    with suppress(ValueError):
        peer = urlsplit(proxy)
        if (
            peer.scheme in ("http", "https")
            and re.fullmatch(r"[\w.:%-]+", peer.hostname or "")
            and peer.port != 0
        ):
            return proxy
    raise UnusableProxy(f"{parts.scheme.upper()}_PROXY must be an address such as http://proxy.example:3128")


def _variable(name: str) -> str:
    return os.environ.get(name, os.environ.get(name.upper(), ""))


def _covers(entry: str, host: str, port: int) -> bool:
    """urllib's own check knows neither address ranges nor `*.example.com`, and clusters use both."""
    with suppress(ValueError):
        return ip_address(host) in ip_network(entry, strict=False)
    name = entry.removesuffix(f":{port}").strip("[]").lstrip("*").strip(".")
    return entry == "*" or host == name or host.endswith(f".{name}")
