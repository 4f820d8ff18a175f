"""Engines and people at work. They repeat a request until it is answered, and note what was acknowledged."""

import random
import time
from collections import deque
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass, field
from functools import partial
from threading import Condition
from uuid import uuid4

import httpx
from temporalio.service import RPCError

from tests.support.project import ASYNC, Project, at_once, ok
from tests.support.waiting import PATIENCE_SECONDS, eventually
from tests.support.workflows import Workflow

REFUSED_ONCE = "ux-designer"


class Past:
    """What Postgres acknowledges after a copy is lost when it is set back to that. So clients wait."""

    def __init__(self):
        self._changed, self._writers, self._closed = Condition(), 0, False
        # Each stretch of time that was undone, as [from, to].
        self.undone = []

    @contextmanager
    def writing(self):
        with self._changed:
            self._changed.wait_for(lambda: not self._closed)
            self._writers += 1
        try:
            yield
        finally:
            with self._changed:
                self._writers -= 1
                self._changed.notify_all()

    @contextmanager
    def undoing(self):
        with self._changed:
            self._closed = True
            self._changed.wait_for(lambda: not self._writers)
        self.undone.append(stretch := [time.monotonic(), float("inf")])
        try:
            yield
        finally:
            stretch[1] = time.monotonic()
            with self._changed:
                self._closed = False
                self._changed.notify_all()

    def touches(self, began, ended):
        return any(since <= ended and began <= until for since, until in self.undone)


@dataclass
class Ledger:
    """For each acknowledged offer, the state that it must end in."""

    expected: dict = field(default_factory=dict)
    deciders: dict = field(default_factory=dict)
    # For each activation whose end was acknowledged: the stage, what it reported, and when.
    endings: dict = field(default_factory=dict)
    # For each workflow with `waitFor`: `wipes` at its start, and the output or the error's type that is due.
    awaited: dict = field(default_factory=dict)
    # For each offer that needs two people, those whose approval was acknowledged.
    approvers: dict = field(default_factory=dict)
    # The activations that direct starts were answered with.
    direct: set = field(default_factory=set)
    # Goes up before and after each time that Temporal loses data, all of it or the latest.
    wipes: int = 0
    past: Past = field(default_factory=Past)


class PersistentHttp:
    """Sends each request to any API, again and again, with one Idempotency-Key."""

    def __init__(self, urls, past, seed, over):
        self._urls, self._past, self._random, self._over = urls, past, random.Random(seed), over
        # One client's pool takes time by the square of its connections.
        self._idle = deque()

    def request(self, method, path, headers, **options):
        headers = {"Idempotency-Key": str(uuid4())} | headers
        deadline = time.monotonic() + PATIENCE_SECONDS
        while (began := time.monotonic()) < deadline and not self._over.is_set():
            reads, url = method == "GET", self._random.choice(self._urls) + path
            with suppress(httpx.TransportError), nullcontext() if reads else self._past.writing():
                response = self._send(method, url, headers=headers, **options)
                is_undone = reads and self._past.touches(began, time.monotonic())
                if response.status_code != 503 and not is_undone:
                    return response
            self._over.wait(0.3)
        raise AssertionError(f"{method} {path} was never answered")

    def _send(self, *request, **options):
        try:
            client = self._idle.pop()
        except IndexError:
            client = httpx.Client(timeout=30, trust_env=False, verify=False)
        try:
            return client.request(*request, **options)
        finally:
            self._idle.append(client)

    def close(self):
        for client in self._idle:
            client.close()

    def get(self, path, **options):
        return self.request("GET", path, **options)

    def post(self, path, **options):
        return self.request("POST", path, **options)


def accept_through_temporal(project, ledger, to, **more):
    """Returns the workflow, and `wipes` when it was sent.

    What only Temporal has acknowledged goes with its data, so after such a loss alone it is sent again.
    """
    workflow, sent_at = Workflow(project, f"handoff-{uuid4()}"), None
    signal = {"start_signal": "accept", "start_signal_args": [workflow.signed("accept")]}

    def is_stored():
        nonlocal sent_at
        if sent_at != (wipes := ledger.wipes):
            with suppress(RPCError, RuntimeError):
                workflow.start(workflow.argument(to) | more, **signal)
                sent_at = wipes
        time.sleep(0.3)
        found = project.request("GET", f"{project.session}/handoffs/{workflow.handoff['id']}")
        return found.json().get("status") == "accepted"

    with ledger.past.writing():
        eventually(is_stored)
    ledger.expected[workflow.handoff["id"]] = "active"
    ledger.deciders[workflow.handoff["id"]] = project.owner
    return workflow, sent_at


class Team:
    """One project's worth of handoffs."""

    HANDOFFS = 8

    def __init__(self, deployment, ledger, seed, leaves_work_open):
        self.project, self.ledger, self.random = Project(deployment), ledger, random.Random(seed)
        self._leaves_work_open = leaves_work_open

    def work(self):
        self.project.cover_backlog()
        stories = [
            self.both_doors,
            self.rivals,
            self.replaced,
            self.refused_then_retried,
            self.through_temporal,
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
        if not self._leaves_work_open or self.random.random() < 0.2:
            self.project.until(handoff, "failed")
            ok(self.project.decide("retry", handoff, headers=ASYNC))
        else:
            self.ledger.expected[handoff["id"]] = "failed"

    def left_alone(self):
        if self._leaves_work_open and self.random.random() < 0.5:
            self.offer("criativo", ends="offered")
        else:
            self.offer("criativo", expiresInSeconds=self.random.uniform(0.1, 5), ends="expired")

    def through_temporal(self):
        accept_through_temporal(self.project, self.ledger, "staff")
