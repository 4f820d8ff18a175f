"""One call to Handoff: encoding, retries, idempotency keys and errors."""

import asyncio
import base64
import json
import logging
import random
import time
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Any, Self
from urllib.parse import quote, unquote
from uuid import UUID, uuid4

import httpx
from pydantic_core import to_jsonable_python

from handoff_client import _settings
from handoff_client.errors import InvalidInput, Refused, TooLarge, Unavailable
from handoff_client.models import Model

log = logging.getLogger("handoff_client")

Id = str | UUID
Duration = float | timedelta

MAX_REQUEST_BYTES = 2 * 1024 * 1024
_LONGEST_PAUSE, _LONGEST_RETRY_AFTER = 5, 60
# With a limit on connections, calls that wait for a handoff could starve the report that they wait for.
_LIMITS = httpx.Limits(max_connections=None, max_keepalive_connections=20, keepalive_expiry=2)
_PRINTABLE = "".join(map(chr, range(0x21, 0x7F))).replace("%", "")


def uuid(field: str, value: Id) -> str:
    """So that no id, whoever wrote it, can change a request's path."""
    try:
        return str(UUID(str(value).strip()))
    except ValueError:
        raise InvalidInput.at(field, f"must be a UUID, and is {value!r:.100}") from None


def seconds(duration: Duration) -> float:
    return duration.total_seconds() if isinstance(duration, timedelta) else duration


def encode(fields: Mapping[str, Any]) -> bytes:
    """A JSON object of the fields that are not None."""

    def member(name: str, value: Any) -> str:
        try:
            text = json.dumps(
                value, ensure_ascii=False, allow_nan=False, separators=(",", ":"), default=to_jsonable_python
            )
        except (TypeError, ValueError, RecursionError) as error:
            raise InvalidInput.at(name, f"cannot be sent as JSON ({error})") from None
        return f'"{name}":{text}'

    members = ",".join(member(name, value) for name, value in fields.items() if value is not None)
    # Half a surrogate pair leaves as its JSON escape, for Handoff to mend or refuse.
    body = f"{{{members}}}".encode(errors="backslashreplace")
    # A server may cut so large a request off, which would pass for an outage.
    if len(body) > MAX_REQUEST_BYTES:
        message = f"A request must not be larger than 2 MiB, and this one is {len(body)} bytes."
        raise TooLarge(message, "request_too_large", 413)
    return body


def keyed(idempotency_key: str | None, wait: bool = True) -> dict[str, str]:
    """The headers of a write that must act once, however often it is sent."""
    key = quote(idempotency_key or str(uuid4()), safe=_PRINTABLE)
    return {"Idempotency-Key": key} | waiting(wait)


def waiting(wait: bool) -> dict[str, str]:
    return {} if wait else {"Prefer": "respond-async"}


def pauses() -> Iterator[float]:
    longest = 0.1
    while True:
        yield random.uniform(longest / 2, longest)
        longest = min(2 * longest, _LONGEST_PAUSE)


class _NoAnswer(Exception):
    def __init__(self, what: str, passing: bool = True, retry_after: float = 0) -> None:
        self.what, self.passing, self.retry_after = what, passing, retry_after


@dataclass(frozen=True, repr=False)
class Api:
    """With an `httpx.Client`, no method here ever suspends."""

    http: httpx.Client | httpx.AsyncClient
    owns_http: bool
    url: str
    headers: Mapping[str, str]
    timeout: float
    retry_for: float

    @classmethod
    def connect(
        cls,
        url: str | None,
        http: httpx.Client | httpx.AsyncClient | None,
        kind: type[httpx.Client | httpx.AsyncClient],
        timeout: Duration,
        retry_for: Duration,
    ) -> Self:
        address, headers = _settings.url(url), {"User-Agent": "handoff-client"}
        if http is not None and not isinstance(http, kind):
            raise TypeError(f"`http` must be an httpx.{kind.__name__}.")
        if address.userinfo:  # Kept out of the address, which errors show.
            pair = f"{address.username}:{address.password}".encode()
            headers["Authorization"] = f"Basic {base64.b64encode(pair).decode()}"
        # A proxy's loopback is not ours.
        client = http or kind(limits=_LIMITS, trust_env=not _settings.is_loopback(address))
        shown = str(address.copy_with(userinfo=b"")).rstrip("/")
        return cls(client, http is None, shown, headers, seconds(timeout), seconds(retry_for))

    def sending(self, headers: Mapping[str, str]) -> Self:
        return replace(self, headers={**self.headers, **headers})

    def patient(self, retry_for: float) -> Self:
        return replace(self, retry_for=retry_for)

    async def close(self) -> None:
        if not self.owns_http:
            return
        if isinstance(self.http, httpx.Client):
            self.http.close()
        else:
            await self.http.aclose()

    async def sleep(self, duration: float) -> None:
        if isinstance(self.http, httpx.Client):
            time.sleep(duration)
        else:
            await asyncio.sleep(duration)

    async def get(self, path: str, query: Mapping[str, Any] | None = None, held_for: float = 0) -> Any:
        given = {name: value for name, value in (query or {}).items() if value is not None}
        return await self._call("GET", path, {}, self.timeout + held_for, params=given)

    async def post(
        self, path: str, fields: Mapping[str, Any] | None = None, headers: Mapping[str, str] | None = None
    ) -> Any:
        headers = {"Content-Type": "application/json", **(headers or {})}
        return await self._call("POST", path, headers, self.timeout, content=encode(fields or {}))

    async def pages[M: Model](
        self, kind: type[M], path: str, query: Mapping[str, Any], cursor: str = "cursor"
    ) -> AsyncIterator[M]:
        query = {"limit": 200, **query}
        while True:
            page = await self.get(path, query)
            for item in page["items"]:
                yield kind.model_validate(item)
            if page["nextCursor"] is None:
                return
            query[cursor] = page["nextCursor"]

    async def _call(
        self, method: str, path: str, headers: Mapping[str, str], timeout: float, **options: Any
    ) -> Any:
        request = self.http.build_request(
            method,
            self.url + path,
            headers={**self.headers, **headers},
            timeout=httpx.Timeout(timeout, connect=min(timeout, 5)),
            **options,
        )
        deadline, upcoming, warned = None, pauses(), False
        while True:
            try:
                return await self._attempt(request)
            except _NoAnswer as failure:
                # From the first failure, so that an attempt that timed out is followed by another.
                deadline = deadline or time.monotonic() + self.retry_for
                left, said = deadline - time.monotonic(), f"{self.url} {failure.what}"
                if left <= 0 or not (failure.passing or self.retry_for == float("inf")):
                    key = headers.get("Idempotency-Key")
                    raise Unavailable(f"{said}.", key and unquote(key)) from failure.__cause__
                if not warned:
                    log.warning("%s. Trying again.", said)
                pause, warned = min(max(next(upcoming), failure.retry_after), left), True
            await self.sleep(pause)

    async def _attempt(self, request: httpx.Request) -> Any:
        try:
            # A redirect would take the credential to another host.
            if isinstance(self.http, httpx.Client):
                response = self.http.send(request, follow_redirects=False)
            else:
                response = await self.http.send(request, follow_redirects=False)
        except httpx.RequestError as error:
            raise _NoAnswer(f"does not answer ({str(error) or type(error).__name__})") from error
        return _answer_in(response)


def _answer_in(response: httpx.Response) -> Any:
    status, problem = response.status_code, None
    with suppress(ValueError):
        answer = response.json()
        if response.is_success:
            return answer
        if isinstance(answer, dict) and {"statusCode", "reason", "message"} <= answer.keys():
            problem = answer
    if status >= 500 or status in (408, 429):
        asked = response.headers.get("Retry-After", "")
        raise _NoAnswer(
            f"answered HTTP {status}" + (f": {problem['message'].rstrip('.')}" if problem else ""),
            retry_after=min(float(asked), _LONGEST_RETRY_AFTER) if asked.isdecimal() else 0,
        )
    if problem:
        raise Refused.from_answer(status, problem)
    if status == 413:
        raise TooLarge(
            "A proxy in front of Handoff refused the request as too large.", "request_too_large", 413
        )
    raise _NoAnswer(f"answered HTTP {status}, and not as Handoff does", passing=False)
