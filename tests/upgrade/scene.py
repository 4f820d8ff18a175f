"""What the released code leaves in a home and a backup. Everything here speaks that version's interface."""

import json
from threading import Event
from uuid import uuid4

from tests.support.git import git
from tests.support.project import ok
from tests.support.waiting import PATIENCE_SECONDS, eventually
from tests.upgrade.installation import OWNER, handoff_path, session_path

CONTEXT = {"z": "ação \x00 \\.", "a": [1.5, None, {"deep": True}]}
KEY = {"Idempotency-Key": "k"}
KEYED_OFFER = {"to": "staff", "context": CONTEXT, "artifactId": "spec-1", "headers": KEY}
ENGINES_OWN_EVENT = {"type": "agent.completed", "actorKind": "agent", "actorId": "staff"}


class Scene:
    def __init__(self, old, backup):
        self.old, self.backup = old, backup
        self._statuses, self._hang_ends = {}, Event()
        old.engine.answer_to_start = self._answer
        old.up()
        self._workspace = old.post("/workspaces", {"name": "Acme"})
        self.local, self.hosted, self.moving = map(self._project, ("Local é", "Hosted", "Moving"))
        self._adopt_a_hosted_repository()
        self._leave_agents_at_work()
        self._use_keys()
        self._terminate_during_a_call()
        self._finish_some_work()
        self._close_a_session()
        self._fail_after_signals()
        self._leave_offers_waiting()
        old.until(self.terminated, "failed")
        self._leave_starts_under_way()
        self.answers = {path: old.get(path) for path in self._readable()}
        self._leave_work_for_the_next_worker()
        self._hang_ends.set()
        self.keys, self.tables = old.tables()
        old.stop_the_servers()
        old.run("backup", backup)

    def _answer(self, call):
        status = self._statuses.get(call.body.get("agent"), 202)
        return status() if callable(status) else status

    def _project(self, name):
        project = self.old.post(f"/workspaces/{self._workspace['id']}/projects", {"name": name})
        return self.old.post(f"/projects/{project['id']}/sessions", {"name": "First"})

    def _start_through_temporal(self, session, to):
        id, where = str(uuid4()), {"projectId": session["projectId"], "sessionId": session["id"]}
        offer = where | {"fromAgent": "po", "toAgent": to, "context": CONTEXT}
        self.old.temporal(
            lambda client: client.start_workflow("Handoff", offer, id=f"handoff-{id}", task_queue="handoffs")
        )
        return offer | {"id": id, "workflowId": f"handoff-{id}"}

    def _leave_agents_at_work(self):
        old = self.old
        self.working = session = self._project("Working")
        self.superseded = old.offer(session, "staff")
        self.to_complete, self.to_fail = (
            old.until(old.decide("accept", old.offer(session, to, artifactId="newer")), "active")
            for to in ("staff", "ux-designer")
        )
        old.post(f"{session_path(session)}/agents/criativo/start")
        eventually(lambda: len(old.events(session, "agent.activated")) == 3)
        about = {"agent": "staff", "activationId": self.key_of("staff")}
        self.engines_own = ok(old.engine_post(session, "events", **ENGINES_OWN_EVENT, payload=about))

    def key_of(self, agent):
        """The Idempotency-Key under which it was started in the session `working`."""
        return self.old.engine.starts(self.working, agent)[0].key

    def _use_keys(self):
        old = self.old
        self.keyed_manual = ok(self.offer_manually(old))
        self.keyed_withdrawal = ok(self.withdraw(old, old.offer(self.working, "qa")))
        self.old_proof = json.loads(old.run("sign", "accept", self.keyed_manual["workflowId"], OWNER))

    def offer_manually(self, version, **more):
        body = {"toAgent": "infra", "context": CONTEXT} | more
        return version.request("POST", f"{session_path(self.working)}/handoffs", body, KEY)

    def withdraw(self, version, handoff, note="Not needed."):
        return version.engine_post(self.working, f"handoffs/{handoff['id']}/withdraw", KEY, note=note)

    def _terminate_during_a_call(self):
        old = self.old
        self._statuses["infra"] = lambda: self._hang_ends.wait(PATIENCE_SECONDS) and 503
        self.terminated = old.decide("accept", old.offer(self.hosted, "infra"))
        eventually(lambda: old.engine.starts(self.hosted, "infra"))
        old.workflow(self.terminated, lambda handle: handle.terminate())

    def _finish_some_work(self):
        old, project = self.old, f"/projects/{self.local['projectId']}"
        ok(old.request("PUT", f"{project}/members/bia", {"role": "developer"}))
        ok(old.request("PUT", f"/workspaces/{self._workspace['id']}/members/caio", {"role": "viewer"}))
        event = {"type": "artifact.business_rule", "actorKind": "agent", "actorId": "po"}
        rule = ok(old.engine_post(self.local, "events", **event, payload={"title": "A rule"}))
        ok(old.engine_post(self.local, "stories", title="A story", businessRuleIds=[rule["id"]]))
        ok(old.engine_post(self.local, "module-map", modules=[{"name": "core"}]))
        self.active = old.until(old.offer(self.local, "arquiteto"), "active")
        repository = old.home / "repositories" / self.local["projectId"]
        self.commit = git("-C", repository, "commit-tree", "dev^{tree}", "-p", "dev", "-m", "Work")
        git("-C", repository, "update-ref", "refs/heads/dev", self.commit)
        old.decide("reject", old.offer(self.local, "qa"), note="Too early.\nAsk again.")

    def _adopt_a_hosted_repository(self):
        old, hosted = self.old, f"/projects/{self.hosted['projectId']}/git"
        ok(old.request("PUT", f"{hosted}/connections/github"))
        old.post(f"{hosted}/github/repository/adopt", {"externalId": "acme/shop"})

    def _close_a_session(self):
        old = self.old
        self.closed = old.post(f"/projects/{self.hosted['projectId']}/sessions")
        old.until(old.decide("accept", old.offer(self.closed, "staff")), "active")
        old.offer(self.closed, "ux-designer")
        old.post(f"{session_path(self.closed)}/close")

    def _fail_after_signals(self):
        """Were either `retry` in its history taken again, it would now start the agent."""
        old = self.old
        self._statuses["qa"] = 422
        self.failed = old.offer(self.hosted, "qa")
        old.until_a_worker_has(self.failed)
        old.signal(self.failed, "retry", {"note": "Refused: it has not failed yet."})
        old.signal(self.failed, "reject", {"userId": "bia", "proof": "wrong"})
        eventually(lambda: len(old.events(self.failed, "handoff.decision_refused")) == 2)
        old.until(old.decide("accept", self.failed, note="Go."), "failed")
        old.signal(self.failed, "retry", {"note": "Applied."})
        eventually(lambda: len(old.events(self.failed, "agent.activation_failed")) == 2)

    def _leave_offers_waiting(self):
        old = self.old
        self.waiting = old.offer(self.local, **KEYED_OFFER)
        self.with_deadline = old.offer(self.local, "qa", expiresInSeconds=86_400)
        self.through_temporal = self._start_through_temporal(self.local, "ux-designer")
        self.unlisted = old.offer(self.local, "secops")
        self.manual = old.post(f"{session_path(self.local)}/handoffs", {"toAgent": "infra"})
        self.to_withdraw, self.to_cancel = old.offer(self.moving, "staff"), old.offer(self.moving, "qa")
        for offer in (*self.offers, self.to_withdraw, self.to_cancel):
            old.until_a_worker_has(offer)

    @property
    def offers(self):
        return self.waiting, self.with_deadline, self.through_temporal, self.unlisted, self.manual

    def _leave_starts_under_way(self):
        old = self.old
        self._statuses |= dict.fromkeys(("dev-lead", "criativo", None), 503)
        self.undelivered = []
        old.receiver.answer = lambda call: self.undelivered.append(call) or 503
        self.activating = old.decide("accept", old.offer(self.local, "dev-lead", context=CONTEXT))
        old.post(f"{session_path(self.local)}/agents/criativo/start")
        execution = old.post(
            f"/projects/{self.local['projectId']}/execution/activate", {"taskBudgetMicros": 7}
        )
        self.execution = {"projectId": self.local["projectId"], "id": execution["sessionId"]}

        def have_all_failed_once():
            jobs = old.tables()[1]["jobs"].values()
            return sum(job["stage"] == "activating" and bool(job["last_error"]) for job in jobs) == 3

        eventually(have_all_failed_once)
        eventually(lambda: self.undelivered)

    def _readable(self):
        yield "/projects"
        for project in (f"/projects/{session['projectId']}" for session in (self.local, self.hosted)):
            yield from (project + part for part in ("", "/sessions", "/coverage"))
            yield from (f"{project}/git/{part}" for part in ("repository", "bootstrap"))
        for session in map(
            session_path, (self.local, self.hosted, self.closed, self.execution, self.working)
        ):
            yield from (session + part for part in ("", "/handoffs", "/events?limit=200"))
            yield from map(handoff_path, self.old.get(f"{session}/handoffs"))

    def _leave_work_for_the_next_worker(self):
        """All in the project `moving`, the only one that an upgrade changes by itself."""
        old = self.old
        self.to_expire = old.offer(self.moving, "infra", expiresInSeconds=10)
        old.until_a_worker_has(self.to_expire)
        old.kill_all_but_the_servers()
        old.signal(self.to_withdraw, "withdraw", {"note": "Sent before the upgrade."})
        old.workflow(self.to_cancel, lambda handle: handle.cancel())
        self.unseen = self._start_through_temporal(self.moving, "ux-designer")
