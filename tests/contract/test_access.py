import json
import re
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from unittest.mock import Mock
from uuid import uuid4

import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import rsa
from fastapi.routing import iter_route_contexts

from api.app import create_app
from api.openapi import guarded_routes
from service.embedded.process import LOOPBACK, free_port
from tests.support.project import ADMIN, at_once, ok, refusal

APP = create_app(Mock(cors_origins=()))
ROUTES = [
    (method, route.path_format, guards)
    for route, guards in guarded_routes(APP)
    for method in sorted(route.methods)
    if guards
]
ROLES = ["viewer", "developer", "maintainer", "owner"]

P, W = "/projects/{projectId}", "/workspaces/{workspaceId}"
PS = P + "/sessions/{sessionId}"
# Written out, so that a guard which is changed or forgotten fails here. Any other GET under P is a viewer's.
NEEDED = {
    "POST /workspaces": "user",
    **dict.fromkeys(["GET /projects", "GET /me", "GET /workspaces"], "user"),
    f"GET {W}/members": "viewer",
    f"GET {W}/audit": "owner",
    f"DELETE {P}": "owner",
    **{f"{method} {P}/engine-keys": "maintainer" for method in ("GET", "POST")},
    f"DELETE {P}/engine-keys/{{keyId}}": "maintainer",
    "GET /agents": "user",
    "GET /handoffs": "user",
    "GET /healthz": "anyone",
    "GET /readyz": "anyone",
    "GET /metrics": "engine",
    **dict.fromkeys(["GET /", "HEAD /", "GET /console/static/{name}", "POST /console/login"], "anyone"),
    **dict.fromkeys(["GET /console/me", "GET /console/inbox", "DELETE /console/login"], "user"),
    **dict.fromkeys(
        ["GET /console/inbox/entries", "GET /console/cards", "GET /console/history", "GET /console/projects"],
        "user",
    ),
    f"GET /console{W}": "viewer",
    f"GET /console{W}/audit": "owner",
    f"POST {W}/projects": "maintainer",
    **{f"{method} {place}/members/{{userId}}": "owner" for method in ("PUT", "DELETE") for place in (P, W)},
    f"POST {P}/sessions": "developer",
    f"POST {PS}/close": "developer",
    f"POST {PS}/handoffs": "developer",
    **{
        f"POST {PS}/handoffs/{{handoffId}}/{action}": "developer"
        for action in ("accept", "reject", "retry", "stop")
    },
    **{f"POST {PS}/activations/{{activationId}}/{action}": "developer" for action in ("retry", "stop")},
    f"POST {PS}/agents/{{agent}}/start": "developer",
    f"DELETE {P}/git/repository": "maintainer",
    f"POST {P}/git/local/repository": "maintainer",
    f"POST {P}/git/{{provider}}/repository/adopt": "maintainer",
    **{f"{method} {P}/git/connections/{{provider}}": "maintainer" for method in ("PUT", "DELETE")},
    f"POST {P}/execution/activate": "maintainer",
    "GET /git/{projectId}.git/info/refs": "viewer",
    "POST /git/{projectId}.git/git-upload-pack": "viewer",
    "POST /git/{projectId}.git/git-receive-pack": "developer",
}


def needed(method, path):
    if path.startswith("/internal/"):
        return "engine"
    if method == "GET" and "{projectId}" in path:
        return NEEDED.get(f"GET {path}", "viewer")
    return NEEDED[f"{method} {path}"]


def filled(path, project, **values):
    values = {
        "workspaceId": project.workspace_id,
        "projectId": project.id,
        "sessionId": project.session_id,
        "userId": "someone",
        "agent": "criativo",
        "provider": "github",
        "name": "main.js",
    } | values
    return re.sub(r"{(\w+)}", lambda name: values.get(name[1]) or str(uuid4()), path)


def status(stack, method, url, headers, **options):
    with stack.http.stream(method, url, headers=headers, **options) as response:
        return response.status_code


def test_nothing_but_the_openapi_document_is_served_outside_a_guard():
    guarded = [route.original_route for route, guards in guarded_routes(APP) if guards]
    unguarded = [each.path for each in iter_route_contexts(APP.routes) if each.original_route not in guarded]
    assert unguarded == ["/openapi.json"]


@pytest.mark.parametrize(
    ("method", "path", "guards"), ROUTES, ids=[f"{method} {path}" for method, path, _ in ROUTES]
)
def test_each_route_declares_and_enforces_its_credential_and_role(stack, project, method, path, guards):
    [guard] = guards
    need = needed(method, path)
    assert need == (
        guard.role or {"userToken": "user", "serviceToken": "engine", None: "anyone"}[guard.credential]
    )
    url, service_token = filled(path, project), stack.settings["service_token"]

    def answer(headers):
        return status(stack, method, url, headers)

    if need == "anyone":
        assert answer({}) not in (401, 404)
        return
    assert answer({}) == answer({"Authorization": f"Bearer {service_token}"}) == 401
    if need == "engine":
        assert (
            answer(stack.as_user(project.owner))
            == answer({"X-Service-Token": stack.token(project.owner)})
            == 401
        )
        assert answer(stack.as_engine) != 401
        return
    assert answer(stack.as_engine) == 401
    if need == "user":
        assert answer(stack.as_user("stranger")) not in (401, 403, 404)
        return
    assert answer(stack.as_user("stranger")) == 404
    for role in ROLES[: ROLES.index(need) + 1]:
        ok(project.request("PUT", f"/workspaces/{project.workspace_id}/members/walker", {"role": role}))
        assert (answer(stack.as_user("walker")) == 403) == (role != need), role


def test_no_id_from_one_project_opens_anything_in_another(stack, project):
    other = stack.project()
    # Even for a user who may see both.
    ok(other.request("PUT", f"{other.path}/members/{project.owner}", {"role": "owner"}))
    foreign, active = other.offer(), other.activate("qa")
    before = other.events()
    body = {
        **{"projectId": project.id, "fromAgent": "po", "toAgent": "qa", "title": "x", "businessRuleIds": []},
        **{"type": "x", "actorKind": "agent", "actorId": "po", "modules": [{"name": "x"}], "error": "x"},
    }
    tried = 0
    for method, path, _ in ROUTES:
        headers = stack.as_engine if path.startswith("/internal/") else stack.as_user(project.owner)
        mixes = [{"sessionId": other.session_id}] * ("{sessionId}" in path) + [{}] * (
            "{handoffId}" in path or "{activationId}" in path
        )
        for mix in mixes:
            url = filled(path, project, handoffId=foreign["id"], activationId=active["activationId"], **mix)
            assert status(stack, method, url, headers, params={"projectId": project.id}, json=body) == 404, (
                url
            )
            tried += 1
    assert tried >= 25
    assert other.events() == before


def test_a_project_role_replaces_the_workspace_role_and_is_read_each_time(project):
    def may_open_session():
        return project.post(f"{project.path}/sessions", user="a/b ü|1").status_code

    member = "members/a%2Fb ü|1"
    assert may_open_session() == 404
    ok(project.request("PUT", f"/workspaces/{project.workspace_id}/{member}", {"role": "owner"}))
    assert may_open_session() == 201
    ok(project.request("PUT", f"{project.path}/{member}", {"role": "viewer"}))
    assert may_open_session() == 403
    assert [each["myRole"] for each in project.get("/projects", user="a/b ü|1")["items"]] == ["viewer"]
    ok(project.request("DELETE", f"{project.path}/{member}"))
    assert may_open_session() == 201


def test_a_workspace_keeps_its_last_owner_even_when_two_leave_at_once(project):
    members = f"/workspaces/{project.workspace_id}/members"
    assert refusal(project.request("DELETE", f"{members}/{project.owner}")) == (409, "last_owner")
    assert refusal(project.request("PUT", f"{members}/{project.owner}", {"role": "viewer"})) == (
        409,
        "last_owner",
    )
    ok(project.request("PUT", f"{members}/second", {"role": "owner"}))

    leaving = (
        lambda user=user: project.request("DELETE", f"{members}/{user}", user=user)
        for user in (project.owner, "second")
    )

    assert sorted(answer.status_code for answer in at_once(*leaving)) == [204, 409]


def test_with_a_configured_secret_only_an_admin_creates_a_workspace(project):
    assert refusal(project.post("/workspaces", {"name": "Mine"})) == (403, "not_an_admin")
    ok(project.post("/workspaces", {"name": "Mine"}, user=ADMIN))


def test_anyone_creates_a_workspace_only_under_the_secret_that_up_made(deploy):
    deployment = deploy(jwt_secret=None, admins="")
    up = deployment.start("up")
    made = json.loads((deployment.settings["home"] / "secrets.json").read_text())["jwt_secret"]

    def create(process, secret):
        token = jwt.encode({"sub": "ann", "exp": int(time.time()) + 60}, jwt.Key.from_secret(secret))
        headers = {"Authorization": f"Bearer {token}"}
        return deployment.http.post(f"{process.url}/workspaces", json={"name": "x"}, headers=headers)

    ok(create(up, made))
    ok(create(deployment.start("api", port=free_port()), made))
    configured = deployment.start("api", port=free_port(), jwt_secret="c" * 32)
    assert refusal(create(configured, "c" * 32)) == (403, "not_an_admin")


def test_a_token_needs_the_secret_the_algorithm_a_subject_and_an_expiry(stack):
    secret, later = jwt.Key.from_secret(stack.settings["jwt_secret"]), int(time.time()) + 60
    for token in (
        jwt.encode({"sub": "a"}, secret),
        jwt.encode({"exp": later}, secret),
        jwt.encode({"sub": "a", "exp": later - 120}, secret),
        jwt.encode({"sub": "a\x00", "exp": later}, secret),
        jwt.encode({"sub": "a", "exp": later, "aud": "another-app"}, secret),
        jwt.encode({"sub": "a", "exp": later}, jwt.Key.from_secret("x" * 32)),
        jwt.encode({"sub": "a", "exp": later}, jwt.Key.from_secret(stack.settings["jwt_secret"], "HS512")),
        jwt.encode({"sub": "a", "exp": later}, None, "none"),
        "nonsense",
    ):
        assert refusal(stack.http.get("/agents", headers={"Authorization": f"Bearer {token}"})) == (
            401,
            "unauthenticated",
        )


def test_an_identity_providers_keys_a_custom_header_and_another_origin_are_settings(deploy):
    key = rsa.generate_private_key(65537, 2048)
    keys = json.dumps(
        {"keys": [jwt.algorithms.RSAAlgorithm.to_jwk(key.public_key(), True) | {"kid": "1"}]}
    ).encode()

    class Keys(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(keys)

    with HTTPServer((LOOPBACK, 0), Keys) as provider:
        threading.Thread(target=provider.serve_forever, daemon=True).start()
        deployment = deploy(
            jwt_secret=None,
            jwks_url=f"http://{LOOPBACK}:{provider.server_port}/",
            admins=" ann , auth0|7,",
            jwt_issuer="issuer",
            jwt_audience="handoff",
            service_token_header="x-brabo-service-token",
            cors_origins="https://web.example/, https://other.example",
        )
        deployment.start("api")

        def answer(signing_key=key, algorithm="RS256", kid="1", route="GET /agents", **claims):
            claims = {"sub": "a", "exp": int(time.time()) + 60, "iss": "issuer", "aud": "handoff"} | claims
            token = jwt.encode(claims, jwt.Key.load(signing_key, algorithm), headers={"kid": kid})
            headers = {"Authorization": f"Bearer {token}"}
            return deployment.http.request(*route.split(), json={"name": "x"}, headers=headers).status_code

        assert answer() == 200
        assert answer(route="POST /workspaces") == 403
        assert answer(route="POST /workspaces", sub="auth0|7") == 201
        assert (
            answer(iss="other") == answer(aud="other") == answer(kid="2") == answer("x" * 32, "HS256") == 401
        )
        provider.shutdown()

    token = deployment.settings["service_token"]
    assert deployment.http.get("/metrics", headers={"x-brabo-service-token": token}).status_code == 200
    assert deployment.http.get("/metrics", headers=deployment.as_engine).status_code == 401
    for origin, allowed in (("https://web.example", True), ("https://evil.example", False)):
        asked = {
            "Access-Control-Request-Method": "GET",
            "Access-Control-Request-Headers": "authorization,last-event-id",
        }
        assert deployment.http.options("/agents", headers={"Origin": origin, **asked}).is_success == allowed
