"""Arguments, and the environment variables that stand in for them."""

import os
from ipaddress import ip_address

import httpx

from handoff_client.errors import ConfigurationError


def optional(given: str | None, *variables: str) -> str | None:
    """An argument that is empty is not replaced: a missing user's token must not become the operator's."""
    values = (os.environ.get(name, "") for name in variables) if given is None else [given]
    return next(filter(None, map(str.strip, values)), None)


def required(given: str | None, argument: str, *variables: str) -> str:
    if value := optional(given, *variables):
        return value
    hint = f"Set {variables[0]}, or pass `{argument}`." if given is None else f"`{argument}` is empty."
    raise ConfigurationError(hint)


def credential(given: str | None, argument: str, *variables: str) -> str:
    value = required(given, argument, *variables)
    # httpx's own complaint would quote it.
    if not (value.isascii() and value.isprintable()):
        raise ConfigurationError(f"`{argument}` or {variables[0]} holds a character that no token has.")
    return value


def engine_key(given: str | None) -> str:
    return credential(given, "engine_key", "HANDOFF_ENGINE_KEY", "HANDOFF_SERVICE_TOKEN")


def token_header(given: str | None) -> str:
    return optional(given, "HANDOFF_SERVICE_TOKEN_HEADER") or "X-Service-Token"


def url(given: str | None) -> httpx.URL:
    try:
        address = httpx.URL(optional(given, "HANDOFF_URL") or "http://127.0.0.1:8400")
    except httpx.InvalidURL:
        address = httpx.URL()
    if address.scheme not in ("http", "https") or not address.host:
        raise ConfigurationError("`url` or HANDOFF_URL must be an address such as http://127.0.0.1:8400.")
    return address.copy_with(query=None, fragment=None)


def is_loopback(address: httpx.URL) -> bool:
    try:
        host = ip_address(address.host)
    except ValueError:
        return address.host.rstrip(".") == "localhost"
    return host.is_loopback or host.is_unspecified
