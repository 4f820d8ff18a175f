"""A web back end's part: deciding, signing signals and checking webhooks."""

import base64
import json
from datetime import UTC, datetime, timedelta
from uuid import uuid4

import pytest
from handoff_client import AsyncUserClient, Client, UserClient, errors, sign_signal, verify_webhook
from standardwebhooks import Webhook

from tests.client.gateway import LOSE_ANSWER, PASS
from tests.support.engine import RecordingServer
from tests.support.project import ADMIN
from tests.support.waiting import PATIENCE_SECONDS, eventually

SECRET, OTHER_SECRET = (f"whsec_{base64.b64encode(bytes([n]) * 32).decode()}" for n in (1, 2))


def test_a_person_sets_up_a_project_and_runs_an_agent_in_it(stack, user):
    admin = user.as_user(f"Bearer {stack.token(ADMIN)}")
    assert admin.me().may_create_workspaces
    with pytest.raises(errors.NotAnAdmin):
        user.create_workspace("Mine")
    project = admin.create_project(admin.create_workspace("Team").id, "Shop")
    made = admin.create_engine_key(project.id, "Engine")
    session = admin.open_session(project.id, "First")

    started = session.start("Criativo", context="An idea")
    eventually(lambda: next(session.activations()).stage == "active")
    with Client(stack.url, engine_key=made.key) as engine:
        engine.session(session.id).fail("No ideas", activation_id=started.activation_id)
    second = session.retry(started.activation_id)
    session.stop(second.id, "Enough")
    session.close()

    assert [each.stage for each in session.activations()] == ["failed", "stopped"]
    assert [event.type for event in session.events()][-1] == "session.closed"
    assert project in list(admin.projects()) and admin.repository(project.id) is None
    assert "qa" in [agent.id for agent in admin.agents()] and made.key not in repr(made)


def test_a_person_finds_decides_retries_and_stops_by_id(session, user, project):
    first, second = session.offer("qa", context={"n": 1}), session.offer("infra", task="needle")
    hour = timedelta(hours=1)

    def found(*state, **filters):
        return [each.id for each in user.handoffs(*state, **filters)]

    assert found("offered") == found(needs_attention=True) == [first.id, second.id]
    assert found(project_id=project.id, from_agent="po", newest_first=True) == [second.id, first.id]
    assert found(text="needle", since=first.created_at - hour, until=first.created_at + hour) == [second.id]
    with pytest.raises(errors.NotAccepted):
        user.retry(first.id)

    assert user.reject(second.id, "No").decided_by.id == project.owner
    assert found(decided_by=project.owner, session_id=session.id, to_agent="infra") == [second.id]
    with pytest.raises(errors.AlreadyDecided):
        user.accept(second)
    accepted = user.accept(first.id, "Go")
    eventually(lambda: user.get(first).stage == "active")
    session.fail("Broke", activation_id=accepted.activation_id)
    assert user.retry(first.id).activation_id != accepted.activation_id
    assert user.stop(first.id).stage == "stopped"
    with pytest.raises(errors.NotCompleted, match="is stopped"):
        user.result(first.id)
    with pytest.raises(errors.NotFound):
        user.get(uuid4())


def test_each_person_has_only_their_own_rights_and_a_missing_token_is_nobodys(
    stack, session, project, monkeypatch
):
    offer = session.offer("qa")
    monkeypatch.setenv("HANDOFF_TOKEN", stack.token(project.owner))

    with UserClient(stack.url) as back_end:
        with back_end.as_user(stack.token(project.member("viewer"))) as viewer:
            with pytest.raises(errors.InsufficientRole):
                viewer.accept(offer)
            assert viewer.get(offer).status == "offered"
        for missing in ("", None):
            with pytest.raises(errors.ConfigurationError):
                back_end.as_user(missing).accept(offer)

        assert back_end.reject(offer).status == "rejected"


async def test_an_amendment_and_a_retry_whose_answers_are_lost_act_once(stack, gateway, session, project):
    offer = session.offer("qa", context={"amount": 500})
    project.engine_answers(422)
    async with AsyncUserClient(gateway.url, token=stack.token(project.owner), retry_for=60) as user:
        with pytest.raises(errors.StaleRevision):
            await user.accept(offer, revision=2)
        gateway.faults = [LOSE_ANSWER]
        accepted = await user.accept(offer, context={"amount": 100})
        failed = await user.wait(accepted)
        gateway.faults = [PASS, LOSE_ANSWER]
        await user.wait(await user.retry(failed))

    assert (failed.revision, failed.context, failed.offered_context) == (2, {"amount": 100}, {"amount": 500})
    assert [each["stage"] for each in project.activations()] == ["failed", "failed"]


async def test_a_signed_signal_decides(stack, session, project, monkeypatch):
    monkeypatch.setenv("HANDOFF_SIGNAL_SECRET", stack.settings["signal_secret"])
    accepting, rejecting = session.offer("qa", context={"n": 1}), session.offer("infra")
    workflows = [accepting.workflow_id, rejecting.workflow_id]
    eventually(lambda: not stack.sql("SELECT 1 FROM outbox WHERE workflow_id = ANY(%s)", workflows))
    temporal = await stack.temporal()

    amending = sign_signal(accepting, "accept", project.owner, note="Sim, já", context={"n": 2})
    await temporal.get_workflow_handle(accepting.workflow_id).signal("accept", amending)
    refusing = sign_signal(rejecting.workflow_id, "reject", project.owner)
    await temporal.get_workflow_handle(rejecting.workflow_id).signal("reject", refusing)

    accepted = session.wait(accepting, "decided", timeout=PATIENCE_SECONDS)
    assert (accepted.status, accepted.note, accepted.context) == ("accepted", "Sim, já", {"n": 2})
    assert session.wait(rejecting, timeout=PATIENCE_SECONDS).decided_by.id == project.owner


def test_a_real_webhook_is_verified_and_read(deploy):
    receiver = RecordingServer().up()
    try:
        deployment = deploy(webhook_url=receiver.url, webhook_secret=f"{OTHER_SECRET},{SECRET}")
        deployment.start("up")
        offer = deployment.project().offer("qa")
        call = eventually(lambda: receiver.calls)[0]
    finally:
        receiver.down()

    notification = verify_webhook(call.raw, call.headers, SECRET)

    assert (notification.type, notification.id) == ("handoff.offered", call.headers["webhook-id"])
    assert (notification.handoff.id, notification.handoff.auto_accept.reason) == (offer["id"], "no_rule")
    assert "waits for a person" in notification.message and offer["id"] in notification.link


def signed(secret=SECRET, age=0):
    at = datetime.now(UTC) - timedelta(seconds=age)
    data = {"handoff": None, "message": "Olá", "link": "/", "agent": "qa"}
    body = json.dumps(
        {"type": "agent.completed", "timestamp": at.isoformat(), "data": data}, ensure_ascii=False
    )
    return body, {
        "Webhook-Id": "msg_1",
        "Webhook-Timestamp": str(int(at.timestamp())),
        "Webhook-Signature": Webhook(secret).sign("msg_1", at, body),
    }


def test_a_webhook_may_be_text_and_the_variable_may_list_several_secrets(monkeypatch):
    monkeypatch.setenv("HANDOFF_WEBHOOK_SECRET", f"{OTHER_SECRET}, {SECRET.rstrip('=')}")

    assert verify_webhook(*signed()).message == "Olá"


def test_a_webhook_that_is_forged_changed_or_old_is_refused():
    body, headers = signed()
    for request in (
        signed(OTHER_SECRET),
        signed(age=3600),
        signed(age=-3600),
        (body.replace("qa", "po"), headers),
        (body, headers | {"Webhook-Id": "msg_2"}),
        (body, headers | {"Webhook-Signature": "v1,é \ud83d"}),
        (body, {}),
    ):
        with pytest.raises(errors.InvalidWebhook):
            verify_webhook(*request, SECRET)

    for secret in ("whsec_", f"{SECRET},", "not base64!", None):
        with pytest.raises(errors.ConfigurationError):
            verify_webhook(body, headers, secret)
