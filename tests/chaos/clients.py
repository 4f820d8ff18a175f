"""Engines and people at work. They repeat a request until it is answered, and note what was acknowledged."""

import random
import time
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from uuid import uuid4

import httpx
from temporalio.service import RPCError

from tests.support.project import ASYNC, Project, at_once, ok
from tests.support.waiting import eventually
from tests.support.workflows import Workflow

PATIENCE_SECONDS = 180
REFUSED_ONCE = "ux-designer"


@dataclass
class Ledger:
    """For each acknowledged offer, the state that it must end in."""

    expected: dict = field(default_factory=dict)
    deciders: dict = field(default_factory=dict)
    # For each activation whose end was acknowledged: the stage, what it reported, and when.
    endings: dict = field(default_factory=dict)
    # For each workflow with `waitFor`: `wipes` at its start, and the output or the error's type that is due.
    awaited: dict = field(default_factory=dict)
    # Goes up before and after each deletion of Temporal's data.
    wipes: int = 0


class PersistentHttp:
    """Sends each request to any API, again and again, with one Idempotency-Key."""

    def __init__(self, http, urls, seed, over):
        self._http, self._urls, self._random, self._over = http, urls, random.Random(seed), over

    def request(self, method, path, headers, **options):
        headers = {"Idempotency-Key": str(uuid4())} | headers
        deadline = time.monotonic() + PATIENCE_SECONDS
        while time.monotonic() < deadline and not self._over.is_set():
            with suppress(httpx.TransportError):
                response = self._http.request(
                    method, self._random.choice(self._urls) + path, headers=headers, **options
                )
                if response.status_code != 503:
                    return response
            self._over.wait(0.2)
        raise AssertionError(f"{method} {path} was never answered")

    def get(self, path, **options):
        return self.request("GET", path, **options)

    def post(self, path, **options):
        return self.request("POST", path, **options)


class Team:
    """One project's worth of handoffs."""

    HANDOFFS = 8

    def __init__(self, deployment, ledger, seed):
        self.project, self.ledger, self.random = Project(deployment), ledger, random.Random(seed)

    def work(self):
        self.project.cover_backlog()
        stories = [
            self.both_doors,
            self.rivals,
            self.replaced,
            self.refused_then_retried,
            self.direct,
            self.left_alone,
        ]
        self.random.shuffle(stories)
        for story in stories:
            story()

    def offer(self, *args, ends, **more):
        handoff = self.project.offer(*args, headers=ASYNC, **more)
        self.ledger.expected[handoff["id"]] = ends
        return handoff

    def accept(self, handoff):
        ok(self.project.decide("accept", handoff, headers=ASYNC))
        self.ledger.deciders[handoff["id"]] = self.project.owner

    def both_doors(self):
        second = self.offer("dev-lead", ends="active")
        first, _ = at_once(partial(self.offer, "arquiteto", ends="active"), partial(self.accept, second))
        assert first["aceiteAutomatico"]["aceito"], first

    def rivals(self):
        handoff = self.offer("qa", ends=None)
        rivals = [
            (self.random.choice(["accept", "reject"]), self.project.member("developer")) for _ in range(2)
        ]
        answers = at_once(
            *(partial(self.project.decide, act, handoff, user=user, headers=ASYNC) for act, user in rivals)
        )
        assert sorted(answer.status_code for answer in answers) == [201, 409], [
            answer.text for answer in answers
        ]
        action, user = next(rival for rival, answer in zip(rivals, answers, strict=True) if answer.is_success)
        self.ledger.expected[handoff["id"]] = "active" if action == "accept" else "rejected"
        self.ledger.deciders[handoff["id"]] = user

    def replaced(self):
        self.offer("infra", ends="superseded")
        self.accept(self.offer("infra", artifactId="newer", ends="active"))

    def refused_then_retried(self):
        handoff = self.offer(REFUSED_ONCE, ends="active")
        self.accept(handoff)
        # Now and then only, since the wait for the refusal keeps this client from adding load.
        if self.random.random() < 0.2:
            self.project.until(handoff, "failed", PATIENCE_SECONDS)
            ok(self.project.decide("retry", handoff, headers=ASYNC))
        else:
            self.ledger.expected[handoff["id"]] = "failed"

    def left_alone(self):
        if self.random.random() < 0.5:
            self.offer("criativo", ends="offered")
        else:
            self.offer("criativo", expiresInSeconds=self.random.uniform(0.1, 5), ends="expired")

    def direct(self):
        """Through Temporal alone."""
        self._workflow = Workflow(self.project, f"handoff-{uuid4()}")
        self._wipes = self.ledger.wipes
        eventually(self._start_and_accept, PATIENCE_SECONDS)
        self.ledger.expected[self._workflow.handoff["id"]] = "active"
        self.ledger.deciders[self._workflow.handoff["id"]] = self.project.owner

    def resend_if_wiped(self):
        """What only Temporal had acknowledged goes with its data, unless a worker had recorded it."""
        if self._wipes != self.ledger.wipes or self._wipes % 2:
            stored = "SELECT FROM activations WHERE workflow_id = %s"
            if not self.project.deployment.sql(stored, self._workflow.id):
                eventually(self._start_and_accept, PATIENCE_SECONDS)

    def _start_and_accept(self):
        try:
            return self._workflow.start_with_signal("accept")
        except (RPCError, RuntimeError):
            time.sleep(0.2)
