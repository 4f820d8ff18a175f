"""An asynchronous client of the HTTP API, for the demo and the MCP server."""

from typing import Any, Self

import aiohttp

from activities.outbound import FAILURES, Remote
from activities.routing import UnusableProxy
from cli.answers import Json, Refused, Unanswered, Untrusted, answer_of
from service.failure import Failure
from service.settings import Settings

__all__ = ["ApiClient", "Json", "Refused"]


class ApiClient:
    def __init__(self, url: str, headers: dict[str, str]) -> None:
        self._remote = Remote(url, headers, aiohttp.ClientTimeout(total=30))
        self._url = self._remote.url

    @classmethod
    def as_user(cls, url: str, token: str) -> Self:
        return cls(url, {"Authorization": f"Bearer {token}"})

    @classmethod
    def as_engine(cls, url: str, settings: Settings) -> Self:
        return cls(url, {settings.service_token_header: settings.required("service_token")})

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._remote.aclose()

    async def get(self, path: str, **query: str | int) -> Any:
        return await self._request("GET", path, params=query)

    async def post(self, path: str, body: Any = None, *, headers: dict[str, str] | None = None) -> Any:
        return await self._request("POST", path, json=body, headers=headers)

    async def _request(self, method: str, path: str, **options: Any) -> Any:
        try:
            async with self._remote.request(method, path, **options) as response:
                return answer_of(self._url, response.status, await response.read())
        except aiohttp.ClientConnectorCertificateError as error:
            raise Untrusted(self._url, vars(error.certificate_error)["verify_message"]) from None
        except UnusableProxy as error:
            raise Failure(f"{error}.") from None
        except FAILURES:
            raise Unanswered(self._url) from None
