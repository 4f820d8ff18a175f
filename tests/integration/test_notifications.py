"""What a webhook's receiver is sent, checked with the Standard Webhooks library."""

import base64
import json
import secrets
import threading
import time
from datetime import datetime

import pytest
from standardwebhooks import Webhook, WebhookVerificationError

from tests.support.deployment import Deployment
from tests.support.engine import RESET, RecordingServer, in_turn
from tests.support.project import at_once, ok
from tests.support.waiting import PATIENCE_SECONDS, eventually
from tests.support.workflows import Workflow

SECRET, NEXT_SECRET = ("whsec_" + base64.b64encode(secrets.token_bytes(size)).decode() for size in (32, 24))
OFFERED, ACCEPTED, ACTIVATED = "handoff.offered", "handoff.accepted", "agent.activated"


@pytest.fixture(scope="module")
def listening():
    server = RecordingServer().up()
    yield server
    server.down()


@pytest.fixture
def receiver(listening):
    listening.calls.clear()
    yield listening
    listening.answer = lambda call: 202


@pytest.fixture
def hang(receiver):
    """The receiver takes each request and does not answer, until this is set."""
    release = threading.Event()
    receiver.answer = lambda call: release.wait(PATIENCE_SECONDS) and 202
    yield release
    release.set()


@pytest.fixture(scope="module")
def stack(servers, tmp_path_factory, listening):
    settings = {
        "webhook_url": f"{listening.url}/hook?from=handoff",
        "webhook_secret": f"{NEXT_SECRET}, {SECRET}",
    }
    with Deployment(
        tmp_path_factory.mktemp("notifying"), servers, url="https://console.invalid/team/", **settings
    ) as deployment:
        deployment.start("up")
        yield deployment


def attempts(receiver, handoff):
    return [
        call for call in receiver.calls if (call.body["data"]["handoff"] or {}).get("id") == handoff["id"]
    ]


def received(receiver, project, handoff):
    """All that was sent about a handoff, verified, in the order in which it happened."""
    eventually(lambda: not project.deployment.sql("SELECT id FROM notifications"))
    bodies = [Webhook(SECRET).verify(call.raw, call.headers) for call in attempts(receiver, handoff)]
    return sorted(bodies, key=lambda body: datetime.fromisoformat(body["timestamp"]))


def types(receiver, project, handoff):
    return [body["type"] for body in received(receiver, project, handoff)]


def test_a_notification_has_the_handoff_a_sentence_and_a_link_under_a_signature(receiver, project):
    offer = project.offer(context={"secret": "plans"})

    [body] = received(receiver, project, offer)

    assert body.keys() == {"type", "timestamp", "data"} and body["type"] == OFFERED
    assert body["data"] == {
        "handoff": project.get(f"{project.session}/handoffs")[0],
        "message": "The offer to Staff waits for a person, because no automatic accept applies to it.",
        "link": f"https://console.invalid/team/#{project.session}?handoff={offer['id']}",
    }
    [call] = attempts(receiver, offer)
    assert (call.path, call.headers["content-type"]) == ("/hook?from=handoff", "application/json")
    assert "x-service-token" not in call.headers
    assert Webhook(NEXT_SECRET).verify(call.raw, call.headers) == body
    with pytest.raises(WebhookVerificationError):
        Webhook(SECRET).verify(call.raw.replace(b"Staff", b"Stuff"), call.headers)


def test_repeats_and_racing_accepts_notify_of_each_step_once(receiver, project):
    offer = project.offer("dev-lead")
    project.offer("dev-lead")
    at_once(*[lambda: ok(project.decide("accept", offer))] * 4)
    project.until(offer, "active")

    bodies = received(receiver, project, offer)

    assert [(body["type"], body["data"]["handoff"]["stage"]) for body in bodies] == [
        (OFFERED, None),
        (ACCEPTED, "provisioning"),
        (ACTIVATED, "active"),
    ]
    assert len({call.headers["webhook-id"] for call in attempts(receiver, offer)}) == 3


@pytest.mark.parametrize("through_temporal", [False, True])
def test_an_offer_accepted_at_once_never_waited(receiver, project, through_temporal):
    project.cover_backlog()
    offer = Workflow.offer(project, "arquiteto").result() if through_temporal else project.offer("arquiteto")
    project.until(offer, "active")

    assert types(receiver, project, offer) == [ACCEPTED, ACTIVATED]


def test_an_offer_that_is_judged_again_started_waiting_once(receiver, project):
    offer = project.offer("arquiteto")
    rule = project.add_rule()
    project.offer("arquiteto")
    project.add_story(rule)
    project.offer("arquiteto")
    project.until(offer, "active")

    bodies = received(receiver, project, offer)

    assert [body["type"] for body in bodies] == [OFFERED, ACCEPTED, ACTIVATED]
    assert "no business rules yet" in bodies[0]["data"]["message"]
    assert "accepted automatically" in bodies[1]["data"]["message"]


def test_a_rejections_note_reaches_the_receiver(receiver, project):
    note = 'Faltam as "regras" — 再考して'
    offer = ok(project.post(f"{project.session}/handoffs", {"toAgent": "staff"}))
    ok(project.decide("reject", offer, {"note": note}))

    offered, rejected = received(receiver, project, offer)

    assert (offered["type"], rejected["type"]) == (OFFERED, "handoff.rejected")
    assert rejected["data"]["handoff"]["note"] == note and note in rejected["data"]["message"]
    assert rejected["data"]["handoff"]["decidedBy"] == {"kind": "user", "id": project.owner}


@pytest.mark.parametrize(
    ("status", "end"),
    [
        ("withdrawn", lambda project, offer: project.engine_post(f"handoffs/{offer['id']}/withdraw")),
        ("withdrawn", lambda project, offer: project.post(f"{project.session}/close")),
        ("superseded", lambda project, offer: project.offer(artifactId="other")),
        ("expired", lambda project, offer: None),
    ],
)
def test_every_other_end_of_an_offer_is_sent(receiver, project, status, end):
    offer = project.offer(expiresInSeconds=0.5 if status == "expired" else None)
    end(project, offer)
    project.until(offer, status)

    assert types(receiver, project, offer) == [OFFERED, f"handoff.{status}"]


def test_a_failure_is_sent_and_so_is_the_start_after_a_retry(receiver, project):
    project.engine_answers(in_turn(422, 202))
    offer = project.offer()
    ok(project.decide("accept", offer))
    project.until(offer, "failed")
    ok(project.decide("retry", offer))
    project.until(offer, "active")

    bodies = received(receiver, project, offer)

    assert [body["type"] for body in bodies] == [OFFERED, ACCEPTED, "agent.activation_failed", ACTIVATED]
    assert "could not be started" in bodies[2]["data"]["message"]


def test_an_engine_that_quotes_the_context_shows_it_to_neither_receivers_nor_temporal(receiver, project):
    project.engine_answers(lambda call: (422, {}, json.dumps(call.body["context"]).encode()))
    offer = project.offer(context={"secret": "plans"})

    assert "plans" in ok(project.decide("accept", offer))["lastError"]

    workflow = Workflow.of(project, offer)
    eventually(lambda: workflow.state()["stage"] == "failed")
    outside = json.dumps([received(receiver, project, offer), workflow.state()])
    assert "HTTP 422." in outside and "plans" not in outside


ENDS = {
    "completed": lambda project, started: project.report(started, "complete", output={"secret": "plans"}),
    "failed": lambda project, started: project.report(started, "fail", error="Out of memory"),
    "stopped": lambda project, started: project.act_on(started, "stop"),
}


@pytest.mark.parametrize("stage", ENDS)
@pytest.mark.parametrize("direct", [False, True], ids=["handoff", "direct"])
def test_an_agents_end_is_sent_once_with_no_context_or_output(receiver, project, stage, direct):
    context = {"context": {"secret": "plans"}}
    started = ok(project.start("criativo", context)) if direct else project.activate("criativo", **context)
    for _ in range(2):
        ok(ENDS[stage](project, started))
    eventually(lambda: not project.deployment.sql("SELECT id FROM notifications"))

    calls = [call for call in receiver.calls if call.body["data"].get("projectId") == project.id]

    [end] = [call for call in calls if call.body["type"] == f"agent.{stage}"]
    data = Webhook(SECRET).verify(end.raw, end.headers)["data"]
    assert (data["agent"], data["activationId"]) == ("criativo", started["activationId"])
    assert data["sessionId"] == project.session_id and stage in data["message"]
    page = f"https://console.invalid/team/#{project.session}"
    if direct:
        assert (data["handoff"], data["link"], calls) == (None, page, [end])
    else:
        assert (data["handoff"]["stage"], data["link"]) == (stage, f"{page}?handoff={started['id']}")
    assert not any(b"plans" in call.raw for call in receiver.calls)


@pytest.mark.parametrize("target", ["staff", "arquiteto"])
def test_an_offer_straight_through_temporal_is_sent_once_even_after_a_reset(receiver, project, target):
    workflow = Workflow.offer(project, target)
    eventually(lambda: attempts(receiver, workflow.handoff))
    assert Workflow.offer(project, target).result()["desfecho"] == "ja_oferecido"
    workflow.reset()
    workflow.decide("reject", note="Not yet")
    workflow.result()

    offered, rejected = received(receiver, project, workflow.handoff)

    assert (offered["type"], rejected["type"]) == (OFFERED, "handoff.rejected")
    assert rejected["data"]["handoff"]["note"] == "Not yet"


def test_it_is_tried_again_under_one_id_until_the_receiver_takes_it(receiver, project):
    receiver.answer = in_turn(RESET, (307, {"Location": "/elsewhere"}), 204)

    offer = project.offer()

    assert types(receiver, project, offer) == [OFFERED] * 3
    calls = attempts(receiver, offer)
    assert len({(call.path, call.headers["webhook-id"], call.raw) for call in calls}) == 1
    assert len({call.headers["webhook-timestamp"] for call in calls}) == 3


def test_what_is_refused_for_a_week_is_given_up_and_logged(receiver, project, stack):
    receiver.answer = lambda call: 500
    offer = project.offer()
    stack.sql("UPDATE notifications SET created_at = now() - interval '8 days'")

    assert received(receiver, project, offer)
    assert "webhook.abandoned" in stack.processes[0].output


def test_what_the_receiver_calls_gone_is_not_sent_again(receiver, project):
    receiver.answer = in_turn(410, 204)

    assert types(receiver, project, project.offer()) == [OFFERED]


def test_a_receiver_that_asks_for_a_pause_is_sent_nothing_until_it_is_over(receiver, project, stack):
    receiver.answer = in_turn((429, {"Retry-After": "3"}), 204)
    first = project.offer("staff")
    eventually(lambda: stack.sql("SELECT 1 FROM notifications WHERE last_error = 'HTTP 429'"))

    second = project.offer("qa")

    assert (types(receiver, project, first), types(receiver, project, second)) == ([OFFERED] * 2, [OFFERED])
    refused, *later = receiver.calls
    assert min(call.at for call in later) - refused.at >= 3


def test_a_hanging_receiver_delays_no_handoff(receiver, hang, project):
    others = [project.offer(f"agent-{number}") for number in range(20)]
    eventually(lambda: len(receiver.calls) >= 16)

    began = time.monotonic()
    handoff = project.activate("dev-lead")

    # Under one attempt's timeout, so no slot came free on the way.
    assert time.monotonic() - began < 10
    hang.set()
    assert types(receiver, project, handoff) == [OFFERED, ACCEPTED, ACTIVATED]
    assert all(attempts(receiver, other) for other in others)


def test_a_worker_killed_in_mid_attempt_loses_nothing_and_keeps_the_id(deploy, receiver, hang):
    deployment = deploy(webhook_url=receiver.url, webhook_secret=SECRET, webhook_timeout_seconds=3)
    deployment.start("api")
    worker = deployment.start("worker")
    project = deployment.project()
    offer = project.offer()
    eventually(lambda: attempts(receiver, offer))

    worker.crash()
    hang.set()
    ok(project.decide("reject", offer))
    deployment.start("worker")

    assert types(receiver, project, offer) == [OFFERED, OFFERED, "handoff.rejected"]
    first, second = (call for call in attempts(receiver, offer) if call.body["type"] == OFFERED)
    assert (first.headers["webhook-id"], first.raw) == (second.headers["webhook-id"], second.raw)


def test_a_url_that_cannot_be_called_stops_no_handoff_and_stays_out_of_the_log(deploy):
    deployment = deploy(
        webhook_url=RecordingServer().url.replace("//", "//user:пароль-hunter2@"), webhook_secret=SECRET
    )
    process = deployment.start("up")
    project = deployment.project()
    project.offer("qa")
    eventually(lambda: "webhook.failed" in process.output)

    assert project.activate()["stage"] == "active"
    assert "hunter2" not in process.output


def test_an_offer_that_waits_past_the_interval_gets_one_reminder(deploy, receiver, tmp_path):
    pipeline = tmp_path / "pipeline.toml"
    names = ("po", "editor", "decided", "over-http", "through-temporal")
    agents = "".join(f"[agents.{name}]\n" for name in names)
    pipeline.write_text(f"[offers]\nremind_after_seconds = 2\nexpires_in_seconds = 6\n{agents}")
    deployment = deploy(webhook_url=receiver.url, webhook_secret=SECRET, pipeline=pipeline)
    deployment.start("up")
    project = deployment.project()
    decided = project.offer("decided")
    ok(project.decide("reject", decided))
    manual = ok(project.post(f"{project.session}/handoffs", {"toAgent": "editor"}))
    waiting = [manual, project.offer("over-http"), Workflow.offer(project, "through-temporal").state()]

    for offer in waiting:
        project.until(offer, "expired")
        offered, reminder, expired = received(receiver, project, offer)
        assert (offered["type"], reminder["type"]) == (OFFERED, "handoff.reminder")
        assert expired["type"] == "handoff.expired"
        waited = datetime.fromisoformat(reminder["timestamp"]) - datetime.fromisoformat(offer["createdAt"])
        assert waited.total_seconds() > 1.99
    assert types(receiver, project, decided) == [OFFERED, "handoff.rejected"]
