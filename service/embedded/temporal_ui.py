"""The way into Temporal's UI, which by itself takes orders from any web page."""

import socket
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager, suppress
from functools import partial

import aiohttp
from aiohttp import web
from yarl import URL

from service.embedded.process import LOOPBACK
from service.embedded.temporal import UI_PORT_OFFSET, Temporal
from service.server import listen

_LOCAL_NAMES = (LOOPBACK, "localhost", "::1")
_HOP_BY_HOP = ("connection", "keep-alive", "transfer-encoding", "upgrade", "expect")


# Asked at each request, since the embedded server's changes when it restarts.
_Upstream = Callable[[], tuple[str, int]]


@asynccontextmanager
async def guarded_ui(temporal: Temporal, public_url: str | None = None) -> AsyncIterator[None]:
    """Serves the embedded server's UI at `temporal.ui_url`."""
    with listen(LOOPBACK, temporal.port + UI_PORT_OFFSET, "HANDOFF_TEMPORAL_PORT") as listening:
        async with guard(listening, lambda: temporal.hidden_ui, public_url):
            yield


@asynccontextmanager
async def guard(listening: socket.socket, upstream: _Upstream, public_url: str | None) -> AsyncIterator[None]:
    """People come by a local name or, through a proxy of theirs, by `public_url`."""
    public = URL(public_url or f"http://{LOOPBACK}:{listening.getsockname()[1]}")
    async with aiohttp.ClientSession(
        auto_decompress=False,
        skip_auto_headers=("Accept-Encoding",),
        cookie_jar=aiohttp.DummyCookieJar(),
        connector=aiohttp.TCPConnector(limit=0),
    ) as session:
        # An open page keeps a long poll waiting, which must not outlive it or hold up our stop.
        server = web.Server(
            partial(_forward, session, upstream, public), handler_cancellation=True, access_log=None
        )
        runner = web.ServerRunner(server, shutdown_timeout=0.1)
        await runner.setup()
        try:
            await web.SockSite(runner, listening).start()
            yield
        finally:
            await runner.cleanup()


async def _forward(
    session: aiohttp.ClientSession, upstream: _Upstream, public: URL, request: web.BaseRequest
) -> web.Response:
    if not _is_for_a_known_host(request, public):
        text = "The Temporal UI does not go by this host name. To use it, set HANDOFF_TEMPORAL_UI_URL."
        return web.Response(status=403, text=text)
    if not (_is_from_its_own_page(request, public) or _follows_a_link(request)):
        return web.Response(status=403, text="The Temporal UI takes no request from another site's page.")
    host, port = upstream()
    path, query = request.rel_url.raw_path, request.rel_url.raw_query_string
    try:
        async with session.request(
            request.method,
            URL.build(scheme="http", host=host, port=port, path=path, query_string=query, encoded=True),
            headers=_end_to_end(request.headers),
            data=request.content if request.body_exists else None,
            allow_redirects=False,
        ) as answer:
            body = await answer.read()
            return web.Response(status=answer.status, headers=_end_to_end(answer.headers), body=body)
    except aiohttp.ClientError, TimeoutError:
        return web.Response(status=502, text="The Temporal UI does not answer. Try again in a moment.")


def _is_for_a_known_host(request: web.BaseRequest, public: URL) -> bool:
    """Any site can point a name of its own at this machine. The port is free to differ, as in a tunnel."""
    with suppress(ValueError):
        return URL.build(authority=request.headers.get("Host", "")).host in (*_LOCAL_NAMES, public.host)
    return False


def _is_from_its_own_page(request: web.BaseRequest, public: URL) -> bool:
    """Or from no page at all. Another port of this host is another site."""
    if site := request.headers.get("Sec-Fetch-Site"):
        return site in ("same-origin", "none")
    # To a plain HTTP name, browsers send only `Origin`. A proxy may have rewritten `Host`.
    return request.headers.get("Origin") in (None, f"http://{request.host}", str(public.origin()))


def _follows_a_link(request: web.BaseRequest) -> bool:
    return request.method == "GET" and request.headers.get("Sec-Fetch-Dest") == "document"


def _end_to_end(headers: Mapping[str, str]) -> list[tuple[str, str]]:
    return [(name, value) for name, value in headers.items() if name.lower() not in _HOP_BY_HOP]
