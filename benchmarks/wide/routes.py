"""One walk through every HTTP route."""

import json
from typing import Any

from fastapi.routing import APIRoute

from api.console import files, signing_in
from api.console import routes as console
from benchmarks.wide.scene import Scene, new_agent
from service import tokens
from service.failure import Failure

_W = "/workspaces/{workspaceId}"
_P = "/projects/{projectId}"
_S = _P + "/sessions/{sessionId}"
_H = _S + "/handoffs/{handoffId}"
_A = "/activations/{activationId}"
_IS = "/internal/sessions/{sessionId}"
_LOGIN = "/console/login"
_SHORT = {_IS: "IS", _H: "H", _S: "S", _P: "P", _W: "W", _A: "A"}

_READS = (
    *("/", "/console/static/{name}", "/healthz", "/readyz", "/metrics", "/openapi.json", "/agents"),
    *("/projects", "/handoffs", "/handoffs?state=offered", "/handoffs?state=failed"),
    *("/handoffs?idPrefix={prefix}", "/handoffs?q=library", "/handoffs?needsAttention=true&order=newest"),
    *("/me", "/workspaces", _W + "/members", _W + "/audit", _P + "/members", _P + "/engine-keys"),
    *(_P + rest for rest in ("", "/coverage", "/sessions", "/git/repository", "/git/bootstrap")),
    *(_S + rest for rest in ("", "/handoffs", "/activations", "/events", "/events?afterSeq={late}")),
    *(_H, _H + "?waitFor=decided"),
    *(
        f"{_IS}/{rest}?projectId={{projectId}}"
        for rest in ("handoffs/{handoffId}", "events", "coverage", "repository", "agents")
    ),
    *(f"/console{rest}" for rest in ("/me", "/inbox", _P, _P + "/provisioning", _S, _S + "/timeline", _H)),
    *(f"/console{rest}" for rest in ("/history", "/projects", _P + "/team", _W, _W + "/audit")),
    *("/console/cards?prefix={prefix}", "/console/inbox/entries"),
)


def _name(method: str, template: str) -> str:
    for long, short in _SHORT.items():
        template = template.replace(long, f"/{short}")
    return f"`{method} {template.replace('?projectId={projectId}', '')}`"


class _Client:
    def __init__(self, scene: Scene) -> None:
        self._scene = scene
        self._headers = scene.driver.as_user | scene.driver.as_engine | {"Origin": scene.system.url}
        self._cookie = ""
        self.ids: dict[str, object] = {
            "workspaceId": scene.workspace,
            "projectId": scene.place.project,
            "sessionId": scene.place.session,
            "late": scene.size.events,
            "userId": "bo",
            "provider": "github",
            "agent": "criativo",
            "name": "index.html",
        }

    async def __call__(
        self, method: str, template: str, body: Any = None, *, case: str = "", key: str = "", **ids: object
    ) -> Any:
        ids = self.ids | ids
        if method == "POST" and template.startswith(_IS):
            body = {"projectId": str(ids["projectId"]), **(body or {})}
        path, http, headers = template.format_map(ids), self._scene.system.http, self._headers
        if key:
            headers = {"X-Service-Token": key}
        if path == _LOGIN:
            headers = {"Origin": headers["Origin"], "Cookie": self._cookie}
        async with (
            self._scene.timing(f"{_name(method, template)} {case}".strip()),
            http.request(method, path, json=body, headers=headers) as response,
        ):
            streams = response.content_type == "text/event-stream"
            raw = await (response.content.readuntil(b"data:") if streams else response.read())
        if not response.ok:
            raise Failure(f"{method} {path} answered {response.status}: {raw.decode()}")
        self._cookie = response.headers.get("Set-Cookie", "").partition(";")[0]
        return json.loads(raw) if raw and response.content_type == "application/json" else None


async def tour(scene: Scene) -> None:
    call = _Client(scene)
    await _backlog(call)
    await _handoffs(call, scene)
    await _endings(call, scene)
    await _administration(call, scene)
    await _keys(call)
    for template in _READS:
        await call("GET", template)
    await call("GET", _S + "/events/stream", case="to its first event")


async def _backlog(call: _Client) -> None:
    event = {"type": "artifact.business_rule", "actorKind": "agent", "actorId": "po"}
    rule = await call("POST", _IS + "/events", event | {"payload": {"title": "A rule"}})
    await call("POST", _IS + "/stories", {"title": "A story", "businessRuleIds": [rule["id"]]})
    await call("POST", _IS + "/module-map", {"modules": [{"name": "core"}]})


async def _handoffs(call: _Client, scene: Scene) -> None:
    offer = {"fromAgent": "po", "toAgent": new_agent()}
    waiting = (await call("POST", _IS + "/handoffs", offer, case="that waits"))["id"]
    call.ids |= {"handoffId": waiting, "prefix": waiting[:8]}
    _expect_active(await call("POST", _H + "/accept", case="to active"))
    _expect_active(
        await call("POST", _H + "/retry", case="to active", handoffId=(await scene.failed())["id"])
    )
    await call("POST", _IS + "/handoffs/{handoffId}/withdraw", handoffId=(await scene.waiting())["id"])
    manual = await call("POST", _S + "/handoffs", {"toAgent": "staff"})
    await call("POST", _H + "/reject", handoffId=manual["id"])

    # These agents are free for the next tour once their session closes.
    session = (await call("POST", _P + "/sessions"))["id"]
    offer["toAgent"] = "arquiteto"
    _expect_active(await call("POST", _IS + "/handoffs", offer, case="auto-accepted", sessionId=session))
    _expect_active(await call("POST", _S + "/agents/{agent}/start", case="to active", sessionId=session))
    await call("POST", _S + "/close", sessionId=session)
    _expect_active(await call("POST", _P + "/execution/activate", case="to active"))


async def _endings(call: _Client, scene: Scene) -> None:
    first = (await scene.active())["activationId"]
    await call("POST", _IS + _A + "/fail", {"error": "It broke."}, activationId=first)
    _expect_active(second := await call("POST", _S + _A + "/retry", case="to active", activationId=first))
    await call("POST", _IS + _A + "/complete", {"output": {"done": True}}, activationId=second["id"])

    source = await scene.active()
    offer = {"fromAgent": source["toAgent"], "toAgent": new_agent(), "activationId": source["activationId"]}
    await call("POST", _IS + "/handoffs", offer | {"completes": True}, case="that completes its maker")
    await call("POST", _H + "/stop", handoffId=(await scene.active())["id"])
    await call("POST", _S + _A + "/stop", activationId=(await scene.active())["activationId"])


async def _administration(call: _Client, scene: Scene) -> None:
    named = {"name": "Another"}
    await call("POST", "/workspaces", named)
    one, other = [(await call("POST", _W + "/projects", named))["id"] for _ in range(2)]
    await call("POST", _P + "/git/local/repository", projectId=one)
    await call("POST", _P + "/git/{provider}/repository/adopt", {"externalId": "acme/loans"}, projectId=other)
    await call("DELETE", _P + "/git/repository", projectId=other)
    await call("DELETE", _P + "?confirm=Another", projectId=one)
    for template in (_W + "/members/{userId}", _P + "/members/{userId}", _P + "/git/connections/{provider}"):
        await call("PUT", template, {"role": "viewer"})
        await call("DELETE", template)
    link = tokens.login_link(scene.system.settings, scene.driver.user, 60)
    await call("POST", _LOGIN, {"token": link.rpartition("=")[2]})
    await call("DELETE", _LOGIN)


async def _keys(call: _Client) -> None:
    made = await call("POST", _P + "/engine-keys", {"name": "A key"})
    for template in ("/internal/sessions", "/internal/projects/{projectId}/sessions"):
        session = await call("POST", template, {"key": "ticket-1"}, key=made["key"])
        await call("POST", _IS + "/close", key=made["key"], sessionId=session["id"])
    await call("DELETE", _P + "/engine-keys/{keyId}", keyId=made["id"])


def _expect_active(answer: dict[str, Any]) -> None:
    if answer.get("stage", answer.get("status")) != "active":
        raise Failure(f"This should have been active when it was answered: {answer}")


async def untimed(scene: Scene) -> set[str]:
    async with scene.system.http.get("/openapi.json") as response:
        paths = (await response.json())["paths"]
    served = {_name(method.upper(), path) for path, methods in paths.items() for method in methods}
    for route in (*console.router.routes, *signing_in.router.routes, *files.router.routes):
        assert isinstance(route, APIRoute) and route.methods
        served |= {_name(method, route.path) for method in route.methods - {"HEAD"}}
    timed = {each.split("`")[1].partition("?")[0] for each in scene.seconds}
    return {name.strip("`") for name in served if name.strip("`") not in timed}
