"""The documented recipe: a browser, HTTPS, real oauth2-proxy, and a stand-in for the OIDC provider."""

import json
import secrets
import subprocess
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

import httpx
import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import rsa
from playwright.sync_api import expect

from service.embedded import runtime
from service.embedded.process import LOOPBACK, free_port
from tests.console.browsing import button, card, reaches, region
from tests.support.browser import chromium, new_context
from tests.support.servers import programs
from tests.support.tls import self_signed
from tests.support.waiting import eventually

CLIENT = "handoff"


@pytest.fixture
def key():
    return rsa.generate_private_key(65537, 2048)


@pytest.fixture
def issuer(key, project):
    """Signs everyone in as the project's owner."""

    class Provider(BaseHTTPRequestHandler):
        def do_GET(self):
            asked = urlsplit(self.path)
            if asked.path == "/authorize":
                query = dict(parse_qsl(asked.query))
                back = urlencode({"code": "code", "state": query["state"]})
                self.answer({}, 302, Location=f"{query['redirect_uri']}?{back}")
            elif asked.path == "/keys":
                self.answer(
                    {"keys": [jwt.algorithms.RSAAlgorithm.to_jwk(key.public_key(), True) | {"kid": "1"}]}
                )
            else:
                paths = {"authorization_endpoint": "authorize", "token_endpoint": "token", "jwks_uri": "keys"}
                self.answer({"issuer": url} | {name: f"{url}/{path}" for name, path in paths.items()})

        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            now, who = int(time.time()), {"sub": project.owner, "email": "owner@handoff.invalid"}
            claims = who | {"iss": url, "aud": [CLIENT], "iat": now, "exp": now + 600}
            id_token = jwt.encode(claims, jwt.Key.load(key, "RS256"), headers={"kid": "1"})
            self.answer({"id_token": id_token, "access_token": "opaque", "token_type": "Bearer"})

        def answer(self, body, status=200, **headers):
            self.send_response(status)
            for name, value in {"Content-Type": "application/json", **headers}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())

    with ThreadingHTTPServer((LOOPBACK, 0), Provider) as server:
        url = f"http://{LOOPBACK}:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield url
        server.shutdown()


@contextmanager
def running(command):
    with subprocess.Popen(command) as process:
        try:
            yield
        finally:
            process.kill()


def answers(url):
    with suppress(httpx.TransportError):
        return httpx.get(url, verify=False, trust_env=False).is_success


@pytest.fixture
def front(stack, issuer, tmp_path, monkeypatch):
    """The proxy's URL. Behind it is a second API of the shared stack."""
    monkeypatch.setitem(runtime.VERSIONS, "oauth2-proxy", "7")
    address, certificate = f"{LOOPBACK}:{free_port()}", self_signed(tmp_path)
    identity = {
        "jwt_secret": None,
        "jwks_url": f"{issuer}/keys",
        "jwt_issuer": issuer,
        "jwt_audience": CLIENT,
    }
    api = stack.start("api", port=free_port(), url=f"https://{address}", **identity)
    command = [
        programs("oauth2-proxy") / "oauth2-proxy",
        *(
            "--provider=oidc",
            f"--oidc-issuer-url={issuer}",
            f"--client-id={CLIENT}",
            "--client-secret=secret",
        ),
        *(f"--https-address={address}", f"--http-address={LOOPBACK}:{free_port()}", f"--upstream={api.url}/"),
        *(f"--tls-cert-file={certificate}", f"--tls-key-file={certificate}"),
        *(f"--cookie-secret={secrets.token_hex(16)}", "--email-domain=*", "--skip-provider-button"),
        *("--pass-authorization-header", "--cookie-refresh=5m"),
    ]
    with running(command):
        eventually(lambda: answers(f"https://{address}/ping"))
        yield f"https://{address}"
    api.crash()


def test_a_person_signs_in_decides_and_gets_the_event_stream(front, project):
    offer = project.offer()
    with chromium() as browser:
        page = new_context(browser, ignore_https_errors=True).new_page()
        page.goto(front)
        expect(page.get_by_role("banner")).to_contain_text(project.owner)
        page.goto(f"{front}/#{project.session}")
        expect(region(page, "Timeline")).to_contain_text("Live")
        # The console also polls, which would hide a stream that the proxy holds back.
        listen = "url => { window.seen = ''; new EventSource(url).onmessage = e => seen += e.data }"
        page.evaluate(listen, f"{project.session}/events/stream")

        button(card(page, offer), "Accept").click()

        reaches(card(page, offer), "active")
        eventually(lambda: "agent.activated" in page.evaluate("seen"))
    assert project.read(offer)["decidedBy"] == {"kind": "user", "id": project.owner}
