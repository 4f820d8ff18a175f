import httpx
import pytest

from tests.console.browsing import login_link
from tests.support.project import at_once, ok, refusal
from tests.support.waiting import PATIENCE_SECONDS

OWN_PAGE = {"Sec-Fetch-Site": "same-origin"}
CROSS_SITE = (403, "cross_site_request")


def token_of(link):
    return link.strip().partition("token=")[2]


def spend(deployment, token, headers=OWN_PAGE):
    # Not the deployment's own client, which would keep the cookie for every later test.
    url = f"{deployment.url}/console/login"
    return httpx.post(url, json={"token": token}, headers=headers, trust_env=False, timeout=PATIENCE_SECONDS)


def cookie_of(answer):
    ok(answer)
    return {"Cookie": answer.headers["set-cookie"].partition(";")[0]}


def signed_in(deployment, user):
    return cookie_of(spend(deployment, token_of(login_link(deployment, user))))


def test_a_link_survives_a_preview_and_then_signs_in_exactly_once(stack):
    link = stack.run("login", "ana maria/ü").stdout.strip()
    assert "set-cookie" not in stack.http.get(link).headers

    answers = at_once(*[lambda: spend(stack, token_of(link))] * 4)

    assert sorted(answer.status_code for answer in answers) == [201, 401, 401, 401]
    [first] = [answer for answer in answers if answer.is_success]
    attributes = first.headers["set-cookie"].lower().split("; ")
    assert {"httponly", "samesite=strict"} <= set(attributes) and "secure" not in attributes
    assert ok(stack.http.get("/console/me", headers=cookie_of(first)))["userId"] == "ana maria/ü"


def test_links_cookies_and_bearer_tokens_do_not_pass_for_each_other(stack):
    link, bearer = token_of(login_link(stack, "ana")), stack.token("ana")
    name, _, cookie = signed_in(stack, "ana")["Cookie"].partition("=")

    for token in (link, cookie):
        assert stack.http.get("/agents", headers={"Authorization": f"Bearer {token}"}).status_code == 401
    for token in (link, bearer):
        assert stack.http.get("/agents", headers={"Cookie": f"{name}={token}"}).status_code == 401
    for token in (cookie, bearer, "", "nonsense é"):
        assert spend(stack, token).status_code == 401


def test_an_expired_link_says_so(stack):
    answer = spend(stack, token_of(login_link(stack, "ana", seconds=-1)))
    assert (answer.status_code, answer.json()["message"]) == (401, "This sign-in link has expired.")


def test_signing_out_ends_every_copy_of_the_cookie_and_its_streams(stack, project):
    cookie, other = signed_in(stack, project.owner), signed_in(stack, project.owner)
    with stack.http.stream("GET", f"{project.session}/events/stream", headers=cookie, timeout=10) as stream:
        assert stream.status_code == 200
        ok(stack.http.delete("/console/login", headers=cookie | OWN_PAGE))
        stream.read()

    assert stack.http.get("/agents", headers=cookie).status_code == 401
    assert stack.http.get("/agents", headers=other).status_code == 200


@pytest.mark.parametrize("second", ["ana", "bruno"])
def test_signing_in_again_ends_the_cookie_that_it_replaces(stack, second):
    earlier = signed_in(stack, "ana")
    assert spend(stack, "nonsense", OWN_PAGE | earlier).status_code == 401
    assert stack.http.get("/agents", headers=earlier).status_code == 200

    later = cookie_of(spend(stack, token_of(login_link(stack, second)), OWN_PAGE | earlier))
    ok(stack.http.delete("/console/login", headers=later | OWN_PAGE))

    assert [stack.http.get("/agents", headers=each).status_code for each in (earlier, later)] == [401, 401]


def test_nothing_is_decided_for_a_page_that_shows_another_name(stack, project):
    offer, shown = project.offer(), {"Handoff-Shown-User": "ana"}
    accept = f"{project.session}/handoffs/{offer['id']}/accept"

    for credential in (signed_in(stack, project.owner) | OWN_PAGE, stack.as_user(project.owner)):
        assert refusal(stack.http.post(accept, headers=credential | shown)) == (409, "user_changed")

    assert project.read(offer)["status"] == "offered"


@pytest.mark.parametrize(
    "sent",
    [
        {"Sec-Fetch-Site": "cross-site", "Origin": "https://elsewhere.example"},
        {"Sec-Fetch-Site": "same-site", "Origin": "http://127.0.0.1:1"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
    ],
)
def test_a_write_from_another_origin_is_refused_whatever_its_credential(stack, project, sent):
    for credential in (signed_in(stack, project.owner), stack.as_user(project.owner)):
        assert refusal(stack.http.post(f"{project.session}/close", headers=credential | sent)) == CROSS_SITE
        assert ok(stack.http.get(project.session, headers=credential | sent))["status"] == "active"
    assert refusal(spend(stack, token_of(login_link(stack, "ana")), sent)) == CROSS_SITE


def test_a_cookie_writes_only_with_a_sign_of_the_consoles_own_page(stack, project):
    cookie, path = signed_in(stack, project.owner), f"{project.path}/sessions"
    assert refusal(stack.http.post(path, headers=cookie)) == CROSS_SITE
    for sign in (OWN_PAGE, {"Origin": stack.url}):
        ok(stack.http.post(path, headers=cookie | sign))


@pytest.mark.parametrize("allowed", ["https://web.example", "*"])
def test_an_allowed_origin_writes_with_its_token_and_never_with_the_cookie(deploy, allowed):
    deployment = deploy(cors_origins=allowed, admins="ana")
    deployment.start("api")
    script = {"Origin": "https://web.example", "Sec-Fetch-Site": "cross-site", "Sec-Fetch-Mode": "cors"}
    form = script | {"Origin": "https://elsewhere.example", "Sec-Fetch-Mode": "navigate"}

    def write(headers):
        return deployment.http.post("/workspaces", json={"name": "x"}, headers=headers)

    ok(write(deployment.as_user("ana") | script))
    assert refusal(write(deployment.as_user("ana") | form)) == CROSS_SITE
    assert refusal(write(signed_in(deployment, "ana") | script)) == CROSS_SITE


def test_a_link_works_beside_an_identity_provider_and_https_makes_the_cookie_secure(deploy):
    deployment = deploy(jwt_secret=None, login_secret="l" * 32, url="https://handoff.example")
    deployment.settings["jwks_url"] = f"{deployment.engine.url}/keys"
    deployment.start("api")
    link = deployment.run("login", "ana").stdout
    of_another_key = deployment.run("login", "ana", login_secret="m" * 32).stdout
    assert "HANDOFF_LOGIN_SECRET" in deployment.run("login", "ana", login_secret=None).stderr

    answer = spend(deployment, token_of(link), {"Origin": "https://handoff.example"})

    assert link.startswith("https://handoff.example/#/login?token=")
    assert answer.headers["set-cookie"].startswith("__Host-") and "Secure" in answer.headers["set-cookie"]
    assert deployment.http.get("/agents", headers=cookie_of(answer)).status_code == 200
    assert spend(deployment, token_of(of_another_key)).status_code == 401


def test_the_page_is_served_under_a_strict_policy_and_revalidated(stack):
    page = stack.http.get("/")
    policy = page.headers["content-security-policy"]
    assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy and "unsafe" not in policy
    assert stack.http.get("/", headers={"If-None-Match": page.headers["etag"]}).status_code == 304
    assert refusal(stack.http.get("/console/static/files.py")) == (404, "not_found")
    assert not [path for path in stack.http.get("/openapi.json").json()["paths"] if "console" in path]
