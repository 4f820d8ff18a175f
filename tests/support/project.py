"""A fresh project with one session, driven over HTTP as its people and its engine would."""

import copy
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier
from urllib.parse import urlencode
from uuid import uuid4

from tests.support.waiting import PATIENCE_SECONDS, eventually

ADMIN = "admin"
ASYNC = {"Prefer": "respond-async"}


def ok(response):
    assert response.status_code == {"POST": 201, "DELETE": 204}.get(response.request.method, 200), (
        response.text
    )
    return response.json() if response.content else None


def refusal(response):
    """The status and the reason of an error, whose shape is checked on the way."""
    body = response.json()
    assert body["statusCode"] == response.status_code and body["message"], body
    return response.status_code, body["reason"]


def at_once(*calls):
    barrier = Barrier(len(calls))

    def run(call):
        barrier.wait()
        return call()

    with ThreadPoolExecutor(len(calls)) as pool:
        return list(pool.map(run, calls))


class Project:
    """Methods that act return the response; those that read, or set the scene, return its JSON."""

    def __init__(self, deployment, name="Library loans"):
        self.deployment = deployment
        self.owner = f"owner-{uuid4().hex[:8]}"
        self.workspace_id = ok(self.post("/workspaces", {"name": "Workspace"}, user=ADMIN))["id"]
        members = f"/workspaces/{self.workspace_id}/members"
        ok(self.request("PUT", f"{members}/{self.owner}", {"role": "owner"}, user=ADMIN))
        ok(self.request("DELETE", f"{members}/{ADMIN}"))
        self.id = ok(self.request("POST", f"/workspaces/{self.workspace_id}/projects", {"name": name}))["id"]
        self.path = f"/projects/{self.id}"
        self.session_id = ok(self.request("POST", f"{self.path}/sessions"))["id"]

    @property
    def session(self):
        return f"{self.path}/sessions/{self.session_id}"

    def in_new_session(self, user=None):
        other = copy.copy(self)
        other.session_id = ok(self.request("POST", f"{self.path}/sessions", user=user))["id"]
        return other

    def request(self, method, path, body=None, *, user=None, headers=None):
        headers = self.deployment.as_user(user or self.owner) | (headers or {})
        return self.deployment.http.request(method, path, json=body, headers=headers)

    def post(self, path, body=None, **options):
        return self.request("POST", path, body, **options)

    def get(self, path, **options):
        return ok(self.request("GET", path, **options))

    def engine_post(self, route, headers=None, **body):
        return self.deployment.http.post(
            f"/internal/sessions/{self.session_id}/{route}",
            json={"projectId": self.id, **body},
            headers=self.deployment.as_engine | (headers or {}),
        )

    def engine_get(self, route, **query):
        return self.deployment.http.get(
            f"/internal/sessions/{self.session_id}/{route}",
            params={"projectId": self.id, **query},
            headers=self.deployment.as_engine,
        )

    def member(self, role):
        user = f"{role}-{uuid4().hex[:8]}"
        ok(self.request("PUT", f"{self.path}/members/{user}", {"role": role}))
        return user

    def add_rule(self, title="A rule"):
        event = {"type": "artifact.business_rule", "actorKind": "agent", "actorId": "po"}
        return ok(self.engine_post("events", **event, payload={"title": title}))["id"]

    def add_story(self, *rule_ids):
        return ok(self.engine_post("stories", title="A story", businessRuleIds=rule_ids))["id"]

    def cover_backlog(self):
        self.add_story(self.add_rule())

    def add_module_map(self, *names):
        return ok(self.engine_post("module-map", modules=[{"name": name} for name in names or ["core"]]))

    def try_offer(self, to="staff", source="po", **more):
        return self.engine_post("handoffs", fromAgent=source, toAgent=to, **more)

    def offer(self, to="staff", source="po", **more):
        return ok(self.try_offer(to, source, **more))

    def decide(self, action, handoff, body=None, **options):
        path = f"{self.path}/sessions/{handoff['sessionId']}/handoffs/{handoff['id']}/{action}"
        return self.post(path, body, **options)

    def activate(self, to="staff", **more):
        handoff = self.offer(to, **more)
        ok(self.decide("accept", handoff))
        return self.until(handoff, "active")

    def start(self, agent, body=None, **options):
        return self.post(f"{self.session}/agents/{agent}/start", body, **options)

    def report(self, started, action, **body):
        """`started` is anything with an `activationId`: a handoff, a start's answer or the engine's call."""
        return self.engine_post(f"activations/{started['activationId']}/{action}", **body)

    def act_on(self, started, action, **options):
        return self.post(f"{self.session}/activations/{started['activationId']}/{action}", **options)

    def hand_on(self, handoff, to, **more):
        return self.try_offer(
            to, handoff["toAgent"], activationId=handoff["activationId"], completes=True, **more
        )

    def activations(self):
        return self.get(f"{self.session}/activations?limit=200")["items"]

    def attention(self):
        """The ids of the handoffs that need a person, but for those that wait for a decision."""
        return [each["handoff"]["id"] for each in self.get("/console/inbox?state=failed")["items"]]

    def read(self, handoff):
        return self.get(f"{self.path}/sessions/{handoff['sessionId']}/handoffs/{handoff['id']}")

    def until(self, handoff, state, seconds=PATIENCE_SECONDS):
        eventually(lambda: state in ((now := self.read(handoff))["status"], now["stage"]), seconds)
        return self.read(handoff)

    def events(self, type=None):
        found, cursor = [], 0
        while cursor is not None:
            page = self.get(f"{self.session}/events?afterSeq={cursor}&limit=200")
            found, cursor = found + page["items"], page["nextCursor"]
        assert [event["seq"] for event in found] == list(range(1, len(found) + 1))
        return [event for event in found if type in (None, event["type"])]

    def event_types(self):
        return [event["type"] for event in self.events() if not event["type"].startswith("artifact.")]

    @property
    def repository_path(self):
        return self.deployment.settings["repos_dir"] / self.id

    @property
    def engine_calls(self):
        return [call for call in self.deployment.engine.calls if call.body["projectId"] == self.id]

    def engine_answers(self, answer):
        """A status, or a function of the call, for this project alone."""
        self.deployment.engine.answers[self.id] = answer if callable(answer) else lambda call: answer

    @property
    def stops(self):
        return [call for call in self.deployment.engine.stops if call.body["projectId"] == self.id]

    def engine_answers_stops(self, answer):
        self.deployment.engine.stop_answers[self.id] = answer if callable(answer) else lambda call: answer

    def engine_key(self, user=None):
        return ok(self.post(f"{self.path}/engine-keys", {"name": "engine"}, user=user))

    def with_key(self, key, method, path, body=None, **options):
        headers = {"X-Service-Token": key["key"]}
        return self.deployment.http.request(method, path, json=body, headers=headers, **options)

    def audit(self, cursor="", **filters):
        """All entries past the cursor, and the cursor to go on from."""
        found = []
        while True:
            query = urlencode(filters | {"cursor": cursor})
            page = self.get(f"/workspaces/{self.workspace_id}/audit?{query}")
            if not page["nextCursor"]:
                return found, cursor
            found, cursor = found + page["items"], page["nextCursor"]

    def sibling(self, name="Sibling"):
        """Another project of the same workspace."""
        other = copy.copy(self)
        other.id = ok(self.post(f"/workspaces/{self.workspace_id}/projects", {"name": name}))["id"]
        other.path = f"/projects/{other.id}"
        return other.in_new_session()
