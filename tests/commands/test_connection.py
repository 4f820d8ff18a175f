"""How terminal commands reach the API. Names under .invalid reach only the test's own proxy."""

import threading
from contextlib import aclosing, closing

import pytest

from activities.engine import Engine
from cli.answers import Unanswered
from cli.client import ApiClient
from cli.terminal import connection
from cli.terminal.api import Api
from service.failure import Failure
from tests.support.gateway import gateway
from tests.support.tls import self_signed
from tests.support.waiting import PATIENCE_SECONDS


def api_at(url):
    return closing(Api(url, "jwt"))


def its_port(request):
    return 200, {}, b"%d" % request.client_address[1]


def test_a_commands_requests_share_one_connection(monkeypatch):
    monkeypatch.setattr(connection, "_IDLE_SECONDS", PATIENCE_SECONDS)
    with gateway(its_port) as address, api_at(f"http://{address}") as api:
        assert len({api.get("/me") for _ in range(3)}) == 1


def test_a_command_goes_on_after_a_pause_in_which_the_server_hung_up():
    hung_up = threading.Event()
    with gateway(its_port, 2, hung_up.set) as address, api_at(f"http://{address}") as api:
        before = api.get("/me")
        assert hung_up.wait(PATIENCE_SECONDS)
        assert api.get("/me") != before


def test_an_answer_that_is_cut_short_is_none_and_the_next_request_works():
    heads = [{"Content-Length": 9, "Connection": "close"}, {}]
    with gateway(lambda _: (200, heads.pop(0), b"12")) as address, api_at(f"http://{address}") as api:
        with pytest.raises(Unanswered):
            api.get("/me")
        assert api.get("/me") == 12


def test_the_terminal_keeps_the_rules_of_outbound_http(monkeypatch):
    seen = []

    def answer(request):
        seen.append((request.path, request.headers["Proxy-Authorization"], request.headers["Authorization"]))
        status = 302 if request.path.endswith("/moved") else 407 if request.command == "CONNECT" else 200
        return status, {"Location": "/me", "Set-Cookie": "a=" + "b" * 100_000}, b"{}"

    with gateway(answer) as address:
        for name in ("http_proxy", "https_proxy"):
            monkeypatch.setenv(name, f"ann:a%40b@{address}")
        monkeypatch.setenv("no_proxy", "other.invalid")
        with api_at("http://handoff.invalid/under") as api:
            assert api.get("/me") == {}
        with api_at("https://handoff.invalid") as api, pytest.raises(Unanswered):
            api.get("/me")
        with (
            api_at(f"http://ann:hunter2@{address}/under") as api,
            pytest.raises(Failure, match=f"^http://{address}/under answered HTTP 302"),
        ):
            api.get("/moved")

    assert seen == [
        ("http://handoff.invalid/under/me", "Basic YW5uOmFAYg==", "Bearer jwt"),
        ("handoff.invalid:443", "Basic YW5uOmFAYg==", None),
        ("/under/moved", None, "Bearer jwt"),
    ]


@pytest.mark.parametrize(
    "proxy",
    ["ann:hunter2@proxy.invalid:x", "[proxy", "socks5://proxy.invalid:1080", "http://", "a b.invalid"],
)
async def test_a_proxy_that_cannot_be_used_is_named_without_its_password(monkeypatch, proxy):
    monkeypatch.setenv("http_proxy", proxy)
    monkeypatch.setenv("no_proxy", "other.invalid")
    url, cause = "http://handoff.invalid", "HTTP_PROXY must be an address such as http://proxy.example:3128."
    with pytest.raises(Failure, match=f"^{cause}$"):
        Api(url, "jwt")
    async with ApiClient.as_user(url, "jwt") as client:
        with pytest.raises(Failure, match=f"^{cause}$"):
            await client.get("/me")
    async with aclosing(Engine(url, "X-Service-Token", "secret", 5)) as engine:
        assert (await engine.start("/start", {}, "key")).error == f"The engine could not be reached: {cause}"


async def test_a_certificate_is_named_as_the_cause_until_it_is_trusted(monkeypatch, tmp_path):
    with gateway(lambda _: (200, {}, b"{}"), certificate=(certificate := self_signed(tmp_path))) as address:
        url = f"https://{address}"
        refusal = f"^The certificate of {url} is not trusted: self.signed certificate. .* SSL_CERT_FILE"
        with api_at(url) as api, pytest.raises(Failure, match=refusal):
            api.get("/me")
        async with ApiClient.as_user(url, "jwt") as client:
            with pytest.raises(Failure, match=refusal):
                await client.get("/me")

        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
        with api_at(url) as api:
            assert api.get("/me") == {}


def test_an_address_with_a_space_gets_an_error_and_no_traceback(monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    with pytest.raises(Failure, match=r"at http://hand off.invalid. .* HANDOFF_URL"):
        Api("http://hand off.invalid", "jwt")
