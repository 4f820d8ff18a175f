"""The terminal's client of the HTTP API."""

import json
import re
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any
from urllib.parse import urlencode

from cli.answers import Json, answer_of
from cli.terminal.connection import Connection
from cli.terminal.text import harmless
from service import home, variables
from service.failure import Failure

_PAGE = 200


class Api:
    def __init__(self, url: str, token: str) -> None:
        headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
        self._connection = Connection(url, headers | {"User-Agent": "handoff"})

    def close(self) -> None:
        self._connection.close()

    def get(self, path: str, **query: object) -> Any:
        return self.send("GET", path, None, **query)

    def post(self, path: str, body: Json | None = None) -> Any:
        return self.send("POST", path, body or {})

    def items(self, path: str, limit: int | None = None, **query: object) -> list[Json]:
        """Those of every page, or the first `limit`."""
        found: list[Json] = []
        while True:
            page = self.get(path, limit=min(limit - len(found), _PAGE) if limit else _PAGE, **query)
            found += page["items"]
            query["cursor"] = page["nextCursor"]
            if not query["cursor"] or len(found) == limit:
                return found

    def send(self, method: str, path: str, body: Json | None = None, **query: object) -> Any:
        given = urlencode({name: each for name, each in query.items() if each is not None}, errors="replace")
        data = None if body is None else json.dumps(body).encode()
        answer = self._connection.exchange(method, f"{path}?{given}".removesuffix("?"), data)
        return answer_of(self._connection.url, *answer)


@contextmanager
def connected() -> Iterator[Api]:
    url, token = home.public_url(), re.sub(r"(?i)^bearer\s+", "", variables.given().get("token", ""))
    if not re.fullmatch(r"[!-~]+", token):
        problem = "is not a JWT" if token else "is not set"
        raise Failure(f'HANDOFF_TOKEN {problem}. Try: export HANDOFF_TOKEN="$(handoff token USER)"')
    try:
        with closing(Api(url, token)) as api:
            yield api
    except Failure as failure:
        # A refusal may quote what someone else wrote.
        raise Failure(harmless(str(failure))) from None
