"""An identity provider's public keys. Requests share one fetch, and an outage keeps the last good keys."""

import asyncio
import math
from contextlib import aclosing
from time import monotonic

import jwt
import structlog

from domain.errors import Refusal

log = structlog.get_logger()

_FRESH_SECONDS, _USABLE_SECONDS = 300, 24 * 3600
# Anyone can send a token that names an unknown key.
_SECONDS_BETWEEN_FETCHES = 5
_FETCH_SECONDS = 3
# Long enough for a healthy provider to say that it has withdrawn a key.
_PATIENCE_SECONDS = 0.5


class UnknownKey(jwt.InvalidTokenError):
    pass


class ProviderKeys:
    def __init__(self, url: str) -> None:
        self._url = url
        self._keys: list[jwt.PyJWK] = []
        self._fetched_at = self._began_at = self._ended_at = -math.inf
        self._failing = False
        self._fetching: asyncio.Task[None] | None = None

    async def key_for(self, token: str) -> jwt.PyJWK:
        key_id = jwt.get_unverified_header(token).get("kid")
        known = self._find(key_id)
        if (not known or monotonic() - self._fetched_at > _FRESH_SECONDS) and (fetching := self._refresh()):
            if not known:
                await asyncio.wait([fetching])
            elif not self._failing and (left := self._began_at + _PATIENCE_SECONDS - monotonic()) > 0:
                await asyncio.wait([fetching], timeout=left)
        if key := self._find(key_id):
            return key
        if self._failing:
            raise Refusal(503, "identity_unavailable", "The identity provider's keys are out of reach.")
        raise UnknownKey

    def _find(self, key_id: str | None) -> jwt.PyJWK | None:
        if monotonic() - self._fetched_at > _USABLE_SECONDS:
            return None
        if key_id is None and len(self._keys) == 1:  # OpenID Connect asks for a `kid` only among several.
            return self._keys[0]
        return next((key for key in self._keys if key.key_id == key_id), None)

    def _refresh(self) -> asyncio.Task[None] | None:
        if not self._fetching and monotonic() - self._ended_at >= _SECONDS_BETWEEN_FETCHES:
            self._began_at, self._fetching = monotonic(), asyncio.create_task(self._fetch())
        return self._fetching

    async def _fetch(self) -> None:
        try:
            cause = await self._download()
        except Exception:  # The parsers raise errors of many kinds.
            cause = "answered with no usable key set"
        self._failing, self._ended_at, self._fetching = cause is not None, monotonic(), None
        if cause:
            log.warning("identity.keys_unavailable", cause=f"HANDOFF_JWKS_URL {cause}.")

    async def _download(self) -> str | None:
        """What went wrong, if anything."""
        # Here, so that an API with no provider does not keep an HTTP client in memory.
        import aiohttp

        from activities.outbound import FAILURES, Remote, describe_failure

        provider = Remote(self._url, {}, aiohttp.ClientTimeout(total=_FETCH_SECONDS))
        try:
            async with aclosing(provider), provider.request("GET") as response:
                if response.status != 200:
                    return f"answered HTTP {response.status}"
                keys = jwt.PyJWKSet.from_dict(await response.json(content_type=None))
        except FAILURES as error:
            return describe_failure(error)
        self._keys = [key for key in keys if key.public_key_use in ("sig", None)]
        self._fetched_at = monotonic()
        return None
