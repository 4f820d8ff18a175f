"""The terminal's client of the HTTP API. It is Python's own, since start-up is most of a command."""

import http.client
import json
import re
import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import urlencode, urlsplit
from urllib.request import HTTPHandler, HTTPSHandler, OpenerDirector, ProxyHandler, Request

from activities.routing import HEADER_BYTES, HEADERS, proxy_for, with_credentials_in_headers
from cli.answers import Json, Unanswered, answer_of
from cli.terminal.layout import harmless
from service import home
from service.failure import Failure

_SECONDS, _PAGE = 30, 200

# It has no other way to set them.
vars(http.client).update(_MAXLINE=HEADER_BYTES, _MAXHEADERS=HEADERS)


class Api:
    def __init__(self, url: str, token: str) -> None:
        headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
        self._url, self._headers = with_credentials_in_headers(url, headers)
        scheme, proxy = urlsplit(url).scheme, proxy_for(self._url)
        # With only these handlers, it follows no redirect and takes no status for an error.
        self._opener = OpenerDirector()
        self._opener.addheaders = [("User-Agent", "handoff")]
        self._opener.add_handler(HTTPHandler())
        if scheme == "https":
            self._opener.add_handler(HTTPSHandler(context=ssl.create_default_context()))
        if proxy:
            self._opener.add_handler(ProxyHandler({scheme: proxy}))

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
        request = Request(f"{self._url}{path}?{given}".removesuffix("?"), data, self._headers, method=method)
        try:
            with self._opener.open(request, timeout=_SECONDS) as response:
                return answer_of(self._url, response.status, response.read())
        except OSError, http.client.HTTPException, UnicodeError:
            raise Unanswered(self._url) from None


@contextmanager
def connected() -> Iterator[Api]:
    found = home.glance()
    url, token = home.public_url(found), re.sub(r"(?i)^bearer\s+", "", found.get("token", ""))
    if not re.fullmatch(r"[!-~]+", token):
        problem = "is not a JWT" if token else "is not set"
        raise Failure(f'HANDOFF_TOKEN {problem}. Try: export HANDOFF_TOKEN="$(handoff token USER)"')
    try:
        yield Api(url, token)
    except Failure as failure:
        # A refusal may quote what someone else wrote.
        raise Failure(harmless(str(failure))) from None
