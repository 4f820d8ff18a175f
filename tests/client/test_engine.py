"""`Engine` under uvicorn, called by the real service. The stack's stand-in passes this project's calls on."""

import asyncio
import socket
import sys
from contextlib import ExitStack, contextmanager
from threading import Event, Thread
from uuid import uuid4

import httpx
import pytest
import uvicorn
from fastapi import FastAPI
from handoff_client import Engine, Offer, errors

from service.embedded.process import LOOPBACK
from tests.client.gateway import HANG_UP, LOSE_ANSWER, PASS
from tests.support.project import at_once, ok
from tests.support.waiting import PATIENCE_SECONDS, eventually


@contextmanager
def serving(app):
    server = uvicorn.Server(uvicorn.Config(app, loop="asyncio", ws="none", lifespan="on", log_config=None))
    with socket.create_server((LOOPBACK, 0)) as listening:
        thread = Thread(target=server.run, args=[[listening]], daemon=True)
        thread.start()
        try:
            yield f"http://{LOOPBACK}:{listening.getsockname()[1]}"
        finally:
            server.should_exit = True
            thread.join(PATIENCE_SECONDS)


class Bench:
    def __init__(self, project, url, key):
        self.project, self.exits = project, ExitStack()
        self.token = project.deployment.settings["service_token"]
        self._settings = {"url": url, "engine_key": key, "token": self.token, "shutdown_grace": 0}

    def engine(self, **options):
        return Engine(**self._settings | options)

    def serve(self, app, prefix=""):
        self.url = self.exits.enter_context(serving(app)) + prefix
        self.project.engine_answers(self._pass_on)
        self.project.engine_answers_stops(self._pass_on)

    def shut_down(self):
        self.project.engine_answers(202)
        self.project.engine_answers_stops(200)
        self.exits.close()

    def _pass_on(self, call):
        answer = self.project.deployment.http.post(
            self.url + call.path, content=call.raw, headers=call.headers
        )
        return answer.status_code, {}, answer.content

    def call(self, action, headers=None, **body):
        """As Handoff would, for what it does only after a crash or in a race."""
        return self.project.deployment.http.post(
            f"{self.url}/internal/sessions/{self.project.session_id}/agent/{action}",
            json={"projectId": self.project.id, "agent": "qa", **body},
            headers={"X-Service-Token": self.token} if headers is None else headers,
        )


@pytest.fixture
def bench(project, gateway, key):
    made = Bench(project, gateway.url, key)
    yield made
    made.shut_down()


@pytest.fixture
def run(session, user):
    return lambda agent="qa", **offer: user.accept(session.offer(agent, **offer), "Go", wait=False)


def test_a_function_gets_its_start_and_what_it_returns_is_the_output(bench, run, user, project):
    engine = bench.engine()

    @engine.agent
    def ux_designer(turn):
        turn.session.log("sketched")
        return turn.model_dump(include={"agent", "from_agent", "context", "task", "artifact_id", "approvals"})

    @engine.agent("QA", "infra")
    async def either(turn):
        return (await turn.session.log("checked")).actor.id

    engine.agent("staff")(lambda turn: asyncio.sleep(0, "from a wrapper"))
    bench.serve(engine)

    assert user.result(
        run("ux-designer", context=["図"], task="t", artifact_id="a"), timeout=PATIENCE_SECONDS
    ) == {
        **{"agent": "ux-designer", "from_agent": "po", "context": ["図"], "task": "t", "artifact_id": "a"},
        "approvals": [{"actor": {"kind": "user", "id": project.owner}, "note": "Go"}],
    }
    results = [user.result(run(agent), timeout=PATIENCE_SECONDS) for agent in ("qa", "infra", "staff")]
    assert results == ["qa", "infra", "from a wrapper"]
    with pytest.raises(errors.ConfigurationError, match="has a function already"):
        engine.agent("UX designer")(print)


def test_a_returned_offer_ends_the_turn_with_it_and_keeps_the_task(bench, run, user):
    engine = bench.engine()
    engine.agent("qa")(lambda turn: Offer("infra", {"n": 1}, output="passed", expires_in=600))
    bench.serve(engine)

    assert user.result(run(task="t-1"), timeout=PATIENCE_SECONDS) == "passed"

    [offer] = user.handoffs("offered")
    assert (offer.from_agent, offer.task, user.get(offer).context) == ("qa", "t-1", {"n": 1})


def test_whatever_goes_wrong_is_a_failure_that_says_what(bench, run, user, key, caplog):
    caplog.set_level("CRITICAL", "handoff_client")  # xdist dies of a captured log with half a surrogate pair.

    async def cancelled():
        raise asyncio.CancelledError

    def throw(error):
        raise error

    cases = {
        "KeyError: 'x'": lambda: {}["x"],
        "SystemExit: 3": lambda: sys.exit(3),
        "StopIteration": lambda: next(iter(())),
        "CancelledError": cancelled,
        "OSError: a\nKeyError: 'b'": lambda: throw(ExceptionGroup("two", [OSError("a"), KeyError("b")])),
        "OSError: \ufffd \ufffd [secret] xx": lambda: throw(OSError(f"\0 \ud83d {key} {'x' * 20_000}")),
        "output: must not be larger than 1 MiB": lambda: "x" * 1_100_000,
        "must not be larger than 2 MiB": lambda: "x" * 3_000_000,
        "output: cannot be sent as JSON": object,
        "Offer": lambda: [Offer("infra"), Offer("staff")],
        "its offer to qa was refused: toAgent: an agent cannot offer to itself": lambda: Offer("qa"),
    }
    engine = bench.engine()
    engine.agent("qa")(lambda turn: cases[turn.context]())
    bench.serve(engine)

    for said in cases:
        ended = user.wait(run(context=said), timeout=PATIENCE_SECONDS)
        assert ended.stage == "failed" and said in ended.last_error
    assert (
        "no function for infra. It has: qa." in user.wait(run("infra"), timeout=PATIENCE_SECONDS).last_error
    )


@pytest.mark.parametrize("result", ["done", Offer("infra", output="done")])
def test_a_report_gets_through_an_outage_and_acts_once(bench, run, user, gateway, project, result):
    engine, turns = bench.engine(), []

    @engine.agent
    def qa(turn):
        turns.append(turn)
        gateway.faults = [HANG_UP, 502, 404, LOSE_ANSWER]
        return result

    bench.serve(engine)

    assert user.result(run(), timeout=PATIENCE_SECONDS) == "done"
    eventually(lambda: not engine._working)
    assert len(turns) == len(project.events("agent.completed")) == 1
    assert len(list(user.handoffs())) == 1 + isinstance(result, Offer)


def test_an_offer_to_a_busy_agent_waits_for_it_but_not_for_ever(bench, run, user, gateway, project):
    busy = project.activate("infra")
    for patience in (0, 600):
        engine = bench.engine(wait_if_busy=patience)
        engine.agent("qa")(lambda turn: Offer("infra", output=(word for word in ["done"])))
        bench.serve(engine)
        before, handoff = len(gateway.sent("/handoffs")) + 1, run()
        if not patience:
            assert "its offer to infra was refused" in user.wait(handoff, timeout=PATIENCE_SECONDS).last_error

    eventually(lambda: len(gateway.sent("/handoffs")) >= before + 2)
    ok(project.report(busy, "complete"))

    assert user.result(handoff, timeout=PATIENCE_SECONDS) == ["done"]


def test_a_stop_cancels_an_async_function_and_drops_what_it_then_returns(bench, run, user, gateway):
    engine, began, cancelled = bench.engine(), Event(), Event()

    @engine.agent
    async def qa(turn):
        try:
            began.set()
            await asyncio.sleep(600)
        except asyncio.CancelledError:
            cancelled.set()
        return "too late"

    bench.serve(engine)
    handoff = run()
    assert began.wait(PATIENCE_SECONDS)

    user.stop(handoff)

    assert cancelled.wait(PATIENCE_SECONDS)
    eventually(lambda: not engine._working)
    assert gateway.sent("/complete") == []


def test_a_stopped_thread_is_told_cannot_offer_and_keeps_its_place_until_it_returns(bench, run, user):
    engine, began, release, seen = bench.engine(max_turns=1), Event(), Event(), []

    @engine.agent
    def qa(turn):
        began.set()
        turn.stopped.wait(PATIENCE_SECONDS)
        try:
            turn.session.offer("staff")
        except errors.ActivationEnded:
            seen.append(turn.stopped.is_set())
        release.wait(PATIENCE_SECONDS)

    engine.agent("infra")(lambda turn: "my turn")
    bench.serve(engine)
    handoff = run()
    assert began.wait(PATIENCE_SECONDS)
    user.stop(handoff)
    assert eventually(lambda: seen) == [True]

    waiting = run("infra")
    eventually(lambda: "HTTP 429" in (user.get(waiting).last_error or ""))
    release.set()

    assert user.result(waiting, timeout=PATIENCE_SECONDS) == "my turn"


def test_an_id_starts_once_and_never_after_its_stop_within_what_is_remembered(bench, run, user):
    engine, ran = bench.engine(remembered=3), []
    engine.agent("qa")(lambda turn: ran.append(turn.activation_id))
    bench.serve(engine)
    raced, overtaken = str(uuid4()), str(uuid4())

    answers = at_once(*[lambda: bench.call("start", activationId=raced)] * 4)
    real = user.wait(run(), timeout=PATIENCE_SECONDS).activation_id
    eventually(lambda: not engine._working)
    assert bench.call("stop", activationId=overtaken).status_code == 200
    repeats = [bench.call("start", activationId=id) for id in (raced, real, overtaken)]

    assert sorted(each.json()["started"] for each in answers) == [False, False, False, True]
    assert [(each.status_code, each.json()["started"]) for each in repeats] == [(202, False)] * 3
    assert sorted(ran) == sorted([raced, real])
    for _ in range(3):
        bench.call("stop", activationId=str(uuid4()))
    assert bench.call("start", activationId=real).json()["started"]


def test_only_handoff_is_served_and_a_bad_call_says_what_is_wrong(bench, key):
    engine, ran, id = bench.engine(), [], str(uuid4())
    engine.agent("qa")(ran.append)
    bench.serve(engine)

    for action in ("start", "stop"):
        for headers in ({}, {"X-Service-Token": ""}, {"X-Service-Token": key}):
            assert bench.call(action, headers, activationId=id).status_code == 401
        refused = bench.call(action)
        assert refused.status_code == 400 and "activationId" in refused.text
    assert bench.call("pause").status_code == 404
    assert "must be a UUID" in bench.call("start", activationId="../x").text

    assert ran == []
    with pytest.raises(errors.ConfigurationError, match="Set HANDOFF_ENGINE_TOKEN"):
        Engine(engine_key=key)


def test_no_work_begins_whose_end_could_not_be_reported(bench, run, user, stack, gateway, project):
    other, ran = stack.project(), []
    foreign = bench.engine(engine_key=ok(other.post(f"{other.path}/engine-keys", {"name": "Other"}))["key"])
    own = bench.engine()
    for engine in (foreign, own):
        engine.agent("qa")(lambda turn: ran.append(turn.agent))

    bench.serve(foreign)
    handoff = run()
    assert "key does not open the project" in user.wait(handoff, timeout=PATIENCE_SECONDS).last_error
    bench.serve(own)
    gateway.fault = HANG_UP
    user.retry(handoff, wait=False)
    eventually(lambda: "HTTP 503" in (user.get(handoff).last_error or ""))
    assert ran == []

    gateway.fault = PASS
    assert user.wait(handoff, timeout=PATIENCE_SECONDS).stage == "completed"


def test_a_shutdown_fails_what_is_unfinished_also_when_mounted(bench, run, user, monkeypatch):
    monkeypatch.setattr("handoff_client.engine._LAST_WORDS_SECONDS", 50)
    engine, release = bench.engine(), Event()
    engine.agent("qa")(lambda turn: release.wait(PATIENCE_SECONDS))

    @engine.agent
    async def infra(turn):
        await asyncio.sleep(600)

    app = FastAPI(lifespan=engine.lifespan)
    app.mount("/agents", engine)
    bench.serve(app, "/agents")
    handoffs = [run("qa"), run("infra")]
    eventually(lambda: all(user.get(each).stage == "active" for each in handoffs))

    bench.shut_down()

    release.set()
    assert all("engine was shut down" in user.get(each).last_error for each in handoffs)


def test_an_engine_can_be_served_again_after_a_shutdown(bench, run, user):
    engine = bench.engine()
    engine.agent("qa")(lambda turn: turn.session.log("ran").type)
    bench.serve(engine)
    bench.shut_down()

    bench.serve(engine)

    assert bench.call("start", activationId=str(uuid4())).status_code == 202
    assert user.result(run(), timeout=PATIENCE_SECONDS) == "ran"


def test_a_revoked_key_loses_one_report_and_then_no_more_work_begins(bench, run, user, project, key):
    [made] = project.get(f"{project.path}/engine-keys")["items"]
    engine, began, release = bench.engine(), Event(), Event()
    engine.agent("qa", "infra")(lambda turn: began.set() or release.wait(PATIENCE_SECONDS))
    bench.serve(engine)
    first, second = run("qa"), project.offer("infra")
    assert began.wait(PATIENCE_SECONDS)

    ok(project.request("DELETE", f"{project.path}/engine-keys/{made['id']}"))
    release.set()
    eventually(lambda: not engine._working)

    assert "key does not open" in user.wait(user.accept(second["id"]), timeout=PATIENCE_SECONDS).last_error
    assert not user.get(first).ended


async def test_a_shutdown_lets_a_turn_finish_and_takes_no_new_one(bench, user, project, gateway):
    active = project.activate("qa")
    engine, release = bench.engine(shutdown_grace=60), asyncio.Event()

    @engine.agent
    async def qa(turn):
        await release.wait()
        return Offer("infra", output="in time")

    trace = f"00-{uuid4().hex}-{uuid4().hex[:16]}-01"
    call, headers = project.engine_calls[0], {"X-Service-Token": bench.token, "traceparent": trace}
    async with httpx.AsyncClient(transport=httpx.ASGITransport(engine), base_url="http://engine") as http:
        assert (await http.post(call.path, json=call.body, headers=headers)).status_code == 202
        closing = asyncio.create_task(engine.aclose())
        await asyncio.sleep(0)
        late = await http.post(call.path, json=call.body | {"activationId": str(uuid4())}, headers=headers)
    release.set()
    await closing

    assert (late.status_code, user.get(active["id"]).output) == (503, "in time")
    assert gateway.sent("/handoffs")[0]["traceparent"] == trace


def test_execution_is_refused_for_good_until_a_function_takes_it(bench, project):
    engine, ran = bench.engine(), []
    bench.serve(engine)
    project.add_module_map("core")
    ok(project.post(f"{project.path}/git/local/repository"))

    def activate():
        return ok(project.post(f"{project.path}/execution/activate", {"taskBudgetMicros": 7}))

    assert "no function for execution" in eventually(lambda: activate()["lastError"])
    engine.execution(ran.append)
    activate()

    [execution] = eventually(lambda: ran)
    assert (execution.modules, execution.task_budget_micros) == (["core"], 7)
    assert bench._pass_on(project.engine_calls[-1])[2] == b'{"started": false}'
