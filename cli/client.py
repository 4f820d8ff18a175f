"""A small client of the HTTP API, for the commands that use it from outside."""

from typing import Any, Self

import aiohttp

from activities.outbound import Remote
from service.failure import Failure
from service.settings import Settings

Json = dict[str, Any]


class Refused(Failure):
    def __init__(self, problem: Json) -> None:
        super().__init__(f"{problem['message']} ({problem['reason']})")
        self.problem = problem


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
                answer = await response.json()
        except aiohttp.ContentTypeError as error:
            raise Failure(f"{self._url} answered HTTP {error.status}, and not as Handoff does.") from None
        except (aiohttp.ClientError, TimeoutError):
            raise Failure(f"Handoff does not answer at {self._url}. Start it, or set HANDOFF_URL.") from None
        if response.ok:
            return answer
        if isinstance(answer, dict) and {"reason", "message"} <= answer.keys():
            raise Refused(answer)
        raise Failure(f"{self._url} answered HTTP {response.status}, and not as Handoff does.")
