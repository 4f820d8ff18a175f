"""Graceful shutdown, and the rolling restarts that rotate the service token."""

import secrets
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import httpx
import psycopg
import pytest

from service.embedded.process import LOOPBACK, free_port
from tests.support.project import ASYNC, ok
from tests.support.waiting import PATIENCE_SECONDS, eventually


def held_call(project, release):
    """Accepts a handoff, and returns it once its call is in the engine's hands."""
    project.engine_answers(lambda call: release.wait(PATIENCE_SECONDS) and 202)
    handoff = ok(project.decide("accept", project.offer(), headers=ASYNC))
    eventually(lambda: project.engine_calls)
    return handoff


def stage(deployment):
    return deployment.sql("SELECT stage FROM activations")[0]["stage"]


@pytest.mark.parametrize("command", ["api", "up"])
def test_a_request_in_flight_is_answered_before_the_process_ends(deploy, command):
    deployment = deploy()
    process = deployment.start(command)
    project = deployment.project()
    with ThreadPoolExecutor() as pool:
        with psycopg.connect(deployment.settings["database_url"]) as holder:
            holder.execute("LOCK TABLE events")
            offering = pool.submit(project.try_offer)
            eventually(
                lambda: deployment.sql(
                    "SELECT pid FROM pg_locks WHERE NOT granted AND relation = 'events'::regclass"
                )
            )
            process.terminate()
            eventually(lambda: not deployment.answers("/healthz"))
        assert ok(offering.result())["status"] == "offered"
    assert process.wait(PATIENCE_SECONDS) == 0
    assert '"level": "error"' not in process.output


def test_a_waiting_accept_and_an_open_stream_do_not_hold_up_the_stop(deploy):
    deployment = deploy()
    api, project = deployment.start("api"), deployment.project()
    offer, headers = project.offer(), deployment.as_user(project.owner)
    with (
        ThreadPoolExecutor() as pool,
        deployment.http.stream("GET", f"{project.session}/events/stream", headers=headers) as stream,
    ):
        accepting = pool.submit(project.decide, "accept", offer)
        eventually(lambda: project.read(offer)["status"] == "accepted")
        api.terminate()
        assert ok(accepting.result())["stage"] == "activating"
        assert b"handoff.offered" in stream.read()  # Raises if it is cut rather than ended.
    assert api.wait(PATIENCE_SECONDS) == 0


@pytest.mark.parametrize(("command", "number"), [("worker", signal.SIGTERM), ("up", signal.SIGINT)])
def test_an_engine_call_in_flight_is_finished_and_recorded(deploy, command, number):
    deployment, release = deploy(metrics_port=free_port()), threading.Event()
    if command == "worker":
        deployment.start("api", metrics_port=None)
    process, project = deployment.start(command), deployment.project()
    held_call(project, release)
    process.send_signal(number)
    eventually(
        lambda: not deployment.answers(f"http://{LOOPBACK}:{deployment.settings['metrics_port']}/metrics")
    )
    release.set()
    assert process.wait(PATIENCE_SECONDS) == 0
    assert stage(deployment) == "active" and len(project.engine_calls) == 1


def test_a_call_that_outlasts_the_grace_is_made_again_by_the_next_worker_under_the_same_key(deploy):
    deployment, release = deploy(), threading.Event()
    deployment.start("api")
    worker, project = deployment.start("worker"), deployment.project()
    handoff = held_call(project, release)
    worker.terminate()
    assert worker.wait(PATIENCE_SECONDS) == 0 and stage(deployment) == "activating"
    release.set()
    deployment.start("worker")
    project.until(handoff, "active")
    first, second = project.engine_calls
    assert first.key == second.key and len(project.events("agent.activated")) == 1


def test_the_service_token_is_rotated_with_no_refused_request_in_either_direction(deploy):
    deployment = deploy()
    old, new = deployment.settings["service_token"], secrets.token_hex(16)
    engine = {"sends": old, "takes": {old}, "refused": 0}

    def answer(call):
        taken = call.headers["x-service-token"] in engine["takes"]
        engine["refused"] += not taken
        return 202 if taken else 401

    deployment.engine.answer = answer
    running = [deployment.start("api"), deployment.start("worker")]
    project, offers, done, routing = deployment.project(), [], threading.Event(), threading.Lock()

    def hand_off():
        for number in count():
            with routing:
                headers = {"X-Service-Token": engine["sends"]}
                offers.append(project.offer(f"agent-{number}", headers=headers))
                ok(project.decide("accept", offers[-1], headers=ASYNC))
            if done.wait(0.5):
                return

    def settle():
        so_far = len(offers)
        eventually(lambda: len(offers) > so_far or traffic.done())
        project.until(offers[-1], "active")

    def roll(**settings):
        """New processes first, then the load balancer, then the old ones go."""
        fresh = [
            deployment.start("worker", **settings),
            deployment.start("api", port=free_port(), **settings),
        ]
        with routing:
            deployment.http.base_url = httpx.URL(fresh[1].url)
        assert list(pool.map(lambda each: each.stop(), running)) == [0, 0]
        running[:] = fresh
        settle()

    with ThreadPoolExecutor() as pool:
        traffic = pool.submit(hand_off)
        try:
            settle()
            engine["takes"] = {old, new}
            roll(service_token=new, service_token_also_accepted=old)
            engine |= {"sends": new, "takes": {new}}
            settle()
            roll(service_token=new)
        finally:
            done.set()
        traffic.result()
    for offer in offers:
        project.until(offer, "active")
    assert engine["refused"] == 0
    assert project.try_offer(headers={"X-Service-Token": old}).status_code == 401
