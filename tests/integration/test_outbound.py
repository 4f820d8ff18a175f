"""Calls through proxies and gateways. Names under .invalid reach only the test's own proxy."""

import asyncio
import base64
import os
from contextlib import aclosing, asynccontextmanager

import pytest
from pydantic import ValidationError

from activities.engine import Engine
from activities.outbound import proxy_for
from cli.client import ApiClient
from delivery.sending import seconds_until_retry
from service.embedded.process import LOOPBACK
from service.failure import Failure
from service.settings import Settings

TOKEN = "the-service-token"


@pytest.fixture(autouse=True)
def no_proxy_of_this_machine(monkeypatch):
    for name in list(os.environ):
        if name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)


@asynccontextmanager
async def server(status=202, header="Server: test"):
    """Yields its address, and the head of each request that it gets."""
    heads, writers = [], []

    async def answer(reader, writer):
        writers.append(writer)
        heads.append((await reader.readuntil(b"\r\n\r\n")).decode())
        writer.write(
            f"HTTP/1.1 {status} X\r\n{header}\r\nContent-Length: 0\r\nConnection: close\r\n\r\n".encode()
        )

    async with await asyncio.start_server(answer, LOOPBACK, 0) as listening:
        yield f"{LOOPBACK}:{listening.sockets[0].getsockname()[1]}", heads
        for writer in writers:
            writer.close()
            await writer.wait_closed()


async def start(url, header="X-Service-Token"):
    async with aclosing(Engine(url, header, TOKEN, 5)) as engine:
        return await engine.start("/start", {}, "key")


def basic(pair):
    return f"Basic {base64.b64encode(pair.encode()).decode()}"


async def test_the_engine_is_called_through_the_proxy_but_not_on_loopback(monkeypatch):
    async with server() as (proxy, proxied), server() as (engine, direct):
        monkeypatch.setenv("HTTP_PROXY", f"http://ann:p%40ss@{proxy}")
        assert await start("http://engine.invalid/api") is None
        assert await start(f"http://{engine}") is None

    [head] = proxied
    assert head.startswith("POST http://engine.invalid/api/start ")
    assert f"Proxy-Authorization: {basic('ann:p@ss')}" in head
    assert len(direct) == 1 and "Proxy-Authorization" not in direct[0]


@pytest.mark.parametrize("header", ["X-Service-Token", "Authorization"])
async def test_a_proxy_that_is_asked_for_a_tunnel_sees_no_secret(monkeypatch, header):
    async with server(407) as (proxy, heads):
        monkeypatch.setenv("https_proxy", proxy)
        answer = await start("https://ann:hunter2@engine.invalid", header)

    [head] = heads
    assert head.startswith("CONNECT engine.invalid:443 ")
    assert TOKEN not in head and "Authorization" not in head
    assert answer.error == "The engine could not be reached: the proxy answered HTTP 407."


@pytest.mark.parametrize(
    ("host", "no_proxy", "direct"),
    [
        *((host, "", True) for host in ("LocalHost.", "a.localhost", "127.0.0.2:80", "[::1]:1", "0.0.0.0")),
        ("[::ffff:127.0.0.1]", "", True),
        ("localhost.invalid", "", False),
        *(("a.b.invalid", each, True) for each in ("*", "b.invalid", "x, .B.invalid", "*.b.invalid")),
        ("ab.invalid", "b.invalid,,.", False),
        ("b.invalid", "b.invalid:80", True),
        ("b.invalid:81", "b.invalid:80", False),
        ("192.0.2.7:81", "192.0.2.0/24", True),
        ("192.0.2.7:81", "192.0.2.7:81", True),
        ("192.0.2.7", "192.0.2.8/29,::1", False),
    ],
)
def test_what_is_called_directly(monkeypatch, host, no_proxy, direct):
    monkeypatch.setenv("HTTP_PROXY", "proxy.invalid:3128")
    monkeypatch.setenv("NO_PROXY", no_proxy)
    assert proxy_for(f"http://{host}/") == (None if direct else "http://proxy.invalid:3128")


@pytest.mark.parametrize(
    ("header", "sent"), [("X-Service-Token", basic("ann:пароль@")), ("authorization", TOKEN)]
)
async def test_a_urls_credentials_are_sent_unless_the_token_takes_their_header(header, sent):
    async with server() as (engine, heads):
        assert await start(f"http://ann:пароль%40@{engine}", header) is None

    assert heads[0].lower().count("authorization: ") == 1 and f"uthorization: {sent}\r\n" in heads[0]


async def test_the_terminal_prints_no_password_of_its_url():
    async with server(502) as (api, _), ApiClient.as_user(f"http://ann:hunter2@{api}", "jwt") as client:
        with pytest.raises(Failure, match=f"^http://{api} answered HTTP 502"):
            await client.get("/agents")


async def test_an_answer_with_a_large_header_counts():
    async with server(header=f"Set-Cookie: a={'b' * 60_000}") as (engine, _):
        assert await start(f"http://{engine}") is None


@pytest.mark.parametrize(("attempts", "asked", "least"), [(1, 0, 1), (3, 2, 4), (3, 60, 60), (2000, 0, 300)])
def test_a_notifications_retries_are_spread_out_and_never_early(attempts, asked, least):
    waits = {seconds_until_retry(attempts, asked) for _ in range(20)}
    assert len(waits) > 1 and least <= min(waits) <= max(waits) <= least * 1.25


def test_each_webhook_secret_has_at_least_24_bytes():
    short, enough, wrapped = (f"whsec_{base64.encodebytes(bytes(size)).decode()}" for size in (23, 24, 64))
    assert Settings(webhook_secret=f"{enough} {wrapped}").webhook_secret.count(",") == 1
    for wrong in (short, f"{enough},{short}", ","):
        with pytest.raises(ValidationError, match="at least 24"):
            Settings(webhook_secret=wrong)
