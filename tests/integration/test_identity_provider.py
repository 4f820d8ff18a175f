"""Tokens of an identity provider, whose keys rotate and whose server has bad days."""

import asyncio
import json
import subprocess
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import ec
from structlog.testing import capture_logs

from api import provider_keys
from api.credentials import UserTokens
from domain.errors import Refusal
from service.embedded.process import LOOPBACK
from tests.support.deployment import HANDOFF, environment
from tests.support.project import ok, refusal
from tests.support.waiting import PATIENCE_SECONDS, eventually

KEYS = {kid: ec.generate_private_key(ec.SECP256R1()) for kid in ("old", "new")}


def published(*kids):
    keys = [jwt.algorithms.ECAlgorithm.to_jwk(KEYS[kid].public_key(), True) | {"kid": kid} for kid in kids]
    return 200, json.dumps({"keys": keys}).encode()


def token(kid="old", headers=None, **claims):
    claims = {"sub": "ann", "exp": time.time() + 600, "iss": "provider", "aud": ["handoff"]} | claims
    return jwt.encode(
        claims, jwt.Key.load(KEYS[kid], "ES256"), headers={"kid": kid} if headers is None else headers
    )


@pytest.fixture
def provider():
    class Keys(BaseHTTPRequestHandler):
        def do_GET(self):
            server.fetches += 1
            server.awake.wait(PATIENCE_SECONDS)
            status, body = server.answer
            self.send_response(status)
            self.end_headers()
            self.wfile.write(body)

    with ThreadingHTTPServer((LOOPBACK, 0), Keys) as server:
        server.url, server.fetches = f"http://{LOOPBACK}:{server.server_port}/keys", 0
        server.answer, server.awake = published("old"), threading.Event()
        server.awake.set()
        server.handle_error = lambda *_: None
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.awake.set()
        server.shutdown()


@pytest.fixture
def pass_time(monkeypatch):
    passed = []
    monkeypatch.setattr(provider_keys, "monotonic", lambda: time.monotonic() + sum(passed))
    return passed.append


@pytest.fixture
def tokens(provider):
    return UserTokens(None, provider.url, "ES256", "provider", "handoff")


async def status(tokens, sent):
    try:
        await tokens.verify(sent)
    except Refusal as refused:
        return refused.problem.status_code
    return 200


@pytest.mark.parametrize(("claim", "sign"), [("iat", 1), ("nbf", 1), ("exp", -1)])
async def test_clocks_may_differ_by_a_minute(tokens, claim, sign):
    assert (await tokens.verify(token(**{claim: time.time() + sign * 50}))).expires_at > time.time()
    assert await status(tokens, token(**{claim: time.time() + sign * 70})) == 401


@pytest.mark.parametrize(
    ("audience", "sent", "cause"),
    [
        (None, {}, "HANDOFF_JWT_AUDIENCE"),
        ("handoff", {"aud": "another-app"}, "HANDOFF_JWT_AUDIENCE"),
        ("handoff", {"iss": "provider/"}, "HANDOFF_JWT_ISSUER"),
        ("handoff", {"exp": None}, "`exp`"),
        ("handoff", {"sub": ""}, "`sub`"),
        ("handoff", {"kid": "new"}, "HANDOFF_JWKS_URL"),
        ("handoff", {"kid": "new", "headers": {"kid": "old"}}, "signature"),
    ],
)
async def test_a_refusal_names_its_cause_and_is_logged_once_without_the_token(
    provider, audience, sent, cause
):
    tokens, sent = UserTokens(None, provider.url, "ES256", "provider", audience), token(**sent)
    with capture_logs() as lines:
        for _ in range(3):
            with pytest.raises(Refusal) as refused:
                await tokens.verify(sent)

    [line] = lines
    assert cause in refused.value.problem.message and cause in line["cause"] and sent not in str(line)
    assert provider.fetches == 1


async def test_a_token_need_not_name_the_only_key(tokens):
    assert await status(tokens, token(headers={})) == 200


async def test_a_new_key_is_fetched_and_a_withdrawn_one_stops_working(provider, tokens, pass_time):
    assert await status(tokens, token("old")) == 200
    provider.answer = published("old", "new")
    pass_time(6)
    assert await status(tokens, token("new")) == 200
    provider.answer = published("new")
    pass_time(301)
    assert await status(tokens, token("old")) == 401


@pytest.mark.parametrize(
    "answer",
    [
        (500, b""),
        (302, b""),
        *((200, body) for body in (b"<html>", b"\xff", b"[]", b'{"keys": [{"kty": 1}]}')),
    ],
)
async def test_the_last_good_keys_serve_for_a_day_of_outage(provider, tokens, pass_time, answer):
    assert await status(tokens, token()) == 200
    provider.answer = answer
    pass_time(3600)
    with capture_logs() as lines:
        assert [await status(tokens, token(kid)) for kid in ("old", "new")] == [200, 503]
    assert [line["event"] for line in lines] == ["identity.keys_unavailable"]
    pass_time(24 * 3600)
    assert await status(tokens, token()) == 503
    provider.answer = published("old")
    pass_time(6)
    assert await status(tokens, token()) == 200


async def test_requests_do_not_queue_behind_a_fetch_that_hangs(provider, tokens, pass_time, monkeypatch):
    monkeypatch.setattr(provider_keys, "_FETCH_SECONDS", 1.5)
    assert await status(tokens, token()) == 200
    provider.awake.clear()
    pass_time(301)

    unknown = asyncio.gather(*(status(tokens, token("new")) for _ in range(20)))
    assert [await status(tokens, token()) for _ in range(20)] == [200] * 20

    assert not unknown.done()
    assert (await unknown, provider.fetches) == ([503] * 20, 2)


async def test_nonsense_is_refused(tokens):
    deep = jwt.utils.base64url_encode(b"[" * 5000).decode()
    for sent in ("", "é.é.é", f"{deep}.e30.e30", token(exp=float("inf")), token(exp=10**400), token(sub=7)):
        assert await status(tokens, sent) == 401


def test_an_api_that_starts_afresh_can_use_the_providers_keys(deploy, provider):
    """Other tests fork one that has its libraries already. Without a provider, it leaves one out."""
    deployment = deploy(
        jwt_secret=None, jwks_url=provider.url, jwks_algorithm="ES256", jwt_audience="handoff"
    )
    with subprocess.Popen([HANDOFF, "api"], env=environment(**deployment.settings)) as api:
        try:
            eventually(lambda: deployment.answers("/healthz"))
            ok(deployment.http.get("/workspaces", headers={"Authorization": f"Bearer {token()}"}))
        finally:
            api.kill()


def test_cloudflare_accesss_header_is_held_to_the_rules_of_a_bearer_token(deploy, provider):
    settings = {"jwks_url": provider.url, "jwks_algorithm": "ES256", "jwt_audience": "handoff"}
    deployment = deploy(jwt_secret=None, admins="ann", **settings)
    api = deployment.start("api")

    def create(sent, **headers):
        headers["Cf-Access-Jwt-Assertion"] = sent
        return deployment.http.post("/workspaces", json={"name": "x"}, headers=headers)

    ok(create(token()))
    assert refusal(create(token(), Origin="https://elsewhere.example")) == (403, "cross_site_request")
    assert refusal(create(token(aud="another-app"))) == (401, "unauthenticated")
    assert "another-app" in api.output
