"""Handoff's own processes are killed."""

import threading
from functools import partial

from service.embedded.process import LOOPBACK, free_port
from tests.support.project import ASYNC, at_once, ok, refusal
from tests.support.waiting import PATIENCE_SECONDS, eventually
from tests.support.workflows import Workflow


def test_a_worker_killed_during_the_engine_call_is_replaced_under_the_same_key(deploy):
    deployment = deploy()
    deployment.start("api")
    worker = deployment.start("worker")
    project, released = deployment.project(), threading.Event()
    project.engine_answers(lambda call: released.wait(PATIENCE_SECONDS) and 200)
    offer = ok(project.decide("accept", project.offer("arquiteto"), headers=ASYNC))
    eventually(lambda: project.engine_calls)

    worker.crash()
    released.set()
    deployment.start("worker")

    project.until(offer, "active")
    first, second = project.engine_calls
    assert first.key == second.key
    assert project.event_types() == [
        "handoff.offered",
        "handoff.accepted",
        "repository.provisioned",
        "agent.activated",
    ]


def test_what_an_api_committed_and_never_delivered_is_delivered_after_its_death(deploy):
    deployment = deploy()
    cut_off = deployment.start("api", temporal_address=f"{LOOPBACK}:{free_port()}")
    project = deployment.project()
    offer = ok(project.decide("accept", project.offer(), headers=ASYNC))
    cut_off.crash()

    deployment.start("worker")

    assert Workflow.of(project, offer).result()["stage"] == "active"
    assert len(project.engine_calls) == 1


def test_a_workflow_terminated_while_no_worker_ran_is_settled_by_the_next(deploy):
    deployment = deploy()
    deployment.start("api")
    project = deployment.project()
    offer = project.offer()
    Workflow.of(project, offer).terminate()
    assert refusal(deployment.http.get("/readyz")) == (503, "not_ready")

    deployment.start("worker")

    project.until(offer, "withdrawn")


def test_two_apis_and_two_workers_agree_on_one_winner(deploy):
    deployment = deploy()
    urls = [deployment.start("api").url, deployment.start("api", port=free_port()).url]
    deployment.start("worker")
    deployment.start("worker")
    eventually(lambda: deployment.answers("/readyz"))

    for _ in range(5):
        project = deployment.project()
        users = [project.member("developer") for _ in range(4)]
        offers = [project.offer("arquiteto"), project.offer("dev-lead")]
        answers = at_once(
            *(
                partial(
                    project.post, f"{urls[n % 2]}{project.session}/handoffs/{offer['id']}/accept", user=user
                )
                for offer in offers
                for n, user in enumerate(users)
            )
        )

        assert sorted(answer.status_code for answer in answers) == [201] * 2 + [409] * 6
        for offer in offers:
            project.until(offer, "active")
        assert len(project.engine_calls) == len(project.events("agent.activated")) == 2
        assert len(project.events("repository.provisioned")) == 1
