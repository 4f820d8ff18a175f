"""An engine's calls, against the real service."""

import pickle
import socket
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from uuid import uuid4

import pytest
from handoff_client import AsyncClient, Client, Handoff, errors
from pydantic import BaseModel

from service.embedded.process import LOOPBACK
from tests.client.gateway import HANG_UP, LOSE_ANSWER, PASS
from tests.support.project import ok
from tests.support.waiting import PATIENCE_SECONDS, eventually


def test_the_variables_are_enough_and_a_key_gives_the_same_session_until_it_is_closed(
    stack, project, key, monkeypatch
):
    monkeypatch.setenv("HANDOFF_URL", f"{stack.url}/")
    monkeypatch.setenv("HANDOFF_ENGINE_KEY", f"{key}\r\n")
    with Client() as client:
        first = client.open_session("ticket-1", "A ticket")
    monkeypatch.setenv("HANDOFF_PROJECT_ID", project.id)

    with Client() as client:
        again = client.open_session("ticket-1")
        again.close()
        with pytest.raises(errors.SessionClosed) as refused:
            again.offer("qa", from_agent="po")
        assert client.open_session("ticket-1").id != first.id

    assert (again.id, first.project_id, refused.value.reason) == (first.id, project.id, "session_closed")
    assert project.get(f"{project.path}/sessions/{first.id}")["name"] == "A ticket"


def test_the_service_token_works_with_a_project_but_opens_no_session(stack, project, monkeypatch):
    monkeypatch.setenv("HANDOFF_SERVICE_TOKEN", stack.settings["service_token"])
    with Client(stack.url, project_id=project.id) as client:
        assert client.session(project.session_id).offer("qa", from_agent="po").status == "offered"
        with pytest.raises(errors.EngineKeyRequired):
            client.open_session("ticket-1")


def test_a_backlog_is_written_and_judged_in_english(session, project):
    waiting = session.offer("arquiteto")
    assert (waiting.outcome, waiting.auto_accept.reason) == ("created", "no_business_rules")
    rule = session.add_business_rule("Loans last a week")
    again = session.offer("arquiteto")
    assert (again.outcome, again.auto_accept.reason) == ("already_offered", "uncovered_rules")

    story = session.add_story("Borrow a book", [rule])
    accepted = session.offer("arquiteto")

    assert (accepted.id, accepted.auto_accept.criterion.repository) == (waiting.id, "to_be_made")
    assert session.coverage().rules[0].covered_by_story_ids == [story.id]
    assert session.add_module_map([{"name": "core", "language": "Go"}]).version == 1
    project.until(project.read({"sessionId": session.id, "id": accepted.id}), "active")
    assert session.repository().provider == "local"
    [payload] = [event.payload for event in session.events() if event.type == "handoff.accepted"]
    assert (payload["automatic"], payload["onBehalfOf"]) == (True, project.owner)
    assert payload["criterion"] == {"rules": 1, "covered": 1, "repository": "to_be_made"}
    assert Handoff.model_validate_json(accepted.model_dump_json()).auto_accept == accepted.auto_accept


def test_what_the_engine_wrote_is_not_translated(session):
    own = {"motivo": "falhou", "reason": "criado"}

    assert session.log("note", own).payload == own
    assert session.get(session.offer("qa", context=own)).context == own


def test_every_field_of_an_offer_arrives_and_python_values_become_json(session):
    class Line(BaseModel):
        due: date

    @dataclass
    class Order:
        lines: tuple

    context = {"order": Order((Line(due=date(2030, 1, 2)),)), "cut": "Done \ud83d", "text": "図書館"}
    offer = session.offer(
        "UX Designer", context=context, task="t-1", artifact_id="a-1", expires_in=timedelta(hours=1)
    )

    read = session.get(offer.id)
    assert read.context == {
        "order": {"lines": [{"due": "2030-01-02"}]},
        "cut": "Done \ufffd",
        "text": "図書館",
    }
    assert (read.to_agent, read.task, read.artifact_id) == ("ux-designer", "t-1", "a-1")
    assert read.expires_at - read.created_at == timedelta(hours=1) and read.created_at.tzinfo
    assert session.offer("ux-designer", context="other", only_if_absent=True).id == offer.id
    replacing = session.offer("ux-designer", context=0)
    assert (replacing.outcome, session.get(replacing).context) == ("replaced", 0)
    assert session.withdraw(replacing, "No need").note == "No need"
    assert "po" not in (ids := [agent.id for agent in session.agents()]) and "qa" in ids


def test_events_come_whole_over_several_pages(session):
    for number in range(3):
        session.log("large", {"number": number, "text": "x" * 600_000})

    assert [event.payload["number"] for event in session.events()] == [0, 1, 2]
    assert [event.seq for event in session.events(after_seq=2)] == [3]


def test_a_result_is_the_output_and_any_other_end_says_why(session, user):
    def run(agent):
        handoff = user.accept(session.offer(agent))
        eventually(lambda: session.get(handoff).stage == "active")
        return handoff, session.as_agent(agent, handoff.activation_id)

    completing, qa = run("qa")
    assert session.wait(completing, "decided").stage == "active"
    with pytest.raises(errors.WaitTimeout, match="still active") as late:
        session.result(completing, timeout=0.05)
    assert late.value.handoff.id == completing.id
    qa.complete([False])
    assert session.result(completing) == [False]
    with pytest.raises(errors.ActivationEnded):
        qa.fail("Too late")

    failing, infra = run("infra")
    infra.fail("No disk")
    with pytest.raises(errors.NotCompleted, match="is failed: No disk"):
        session.result(failing)
    with pytest.raises(errors.NotCompleted, match="is rejected: Too early"):
        session.result(user.reject(session.offer("staff"), "Too early").id)


def test_a_wait_outlasts_an_outage_and_a_proxys_own_answers(stack, gateway, key, project, user):
    with Client(gateway.url, engine_key=key, retry_for=0) as client, ThreadPoolExecutor() as pool:
        session = client.session(project.session_id)
        offer = session.offer("qa", from_agent="po")
        gateway.faults = [HANG_UP, 502, 404]
        waiting = pool.submit(session.wait, offer, "decided")
        eventually(lambda: len(gateway.sent(offer.id)) >= 4 or waiting.done())
        user.reject(offer)

        assert waiting.result(PATIENCE_SECONDS).status == "rejected"


@pytest.mark.parametrize("fault", [LOSE_ANSWER, HANG_UP, 503, 429])
def test_a_write_is_retried_under_one_key_and_acts_once(session, gateway, project, fault):
    gateway.faults = [fault, fault]

    event = session.log("note")

    assert [each["id"] for each in project.events()] == [event.id]
    keys = [headers["Idempotency-Key"] for headers in gateway.sent("/events")]
    assert len(keys) == 3 and len(set(keys)) == 1
    assert session.log("note").id != event.id


def test_when_retries_run_out_the_error_has_the_key_that_makes_a_repeat_safe(gateway, key, project):
    with Client(gateway.url.replace("//", "//ana:hunter2@"), engine_key=key, retry_for=0) as client:
        session = client.session(project.session_id).as_agent("po")
        for given in (None, "passo 1: 図 100%"):
            gateway.faults = [LOSE_ANSWER]
            with pytest.raises(errors.Unavailable, match="does not answer") as lost:
                session.log("note", idempotency_key=given)
            session.log("note", idempotency_key=lost.value.idempotency_key)

        with pytest.raises(errors.IdempotencyKeyReused):
            session.log("other", idempotency_key=given)
    assert len(project.events()) == 2
    assert "hunter2" not in str(lost.value) and gateway.sent("/events")[0]["Authorization"].startswith(
        "Basic"
    )
    assert key not in repr(session) + repr(client)


@pytest.mark.parametrize(
    ("status", "kind"), [(404, errors.Unavailable), (307, errors.Unavailable), (413, errors.TooLarge)]
)
def test_another_servers_answer_is_neither_retried_nor_followed(session, gateway, status, kind):
    gateway.faults = [status, PASS]

    with pytest.raises(kind):
        session.offer("qa")

    assert len(gateway.requests) == 1


def test_each_cause_has_its_class(session, project, stack):
    project.activate("staff")
    for kind, call in (
        (errors.AgentBusy, lambda: session.offer("staff")),
        (errors.InvalidTarget, lambda: session.offer("po")),
        (errors.InvalidTarget, lambda: session.offer("dev-backend")),
        (errors.UnknownActivation, lambda: session.as_agent("po", uuid4()).offer("qa")),
        (errors.UnknownBusinessRule, lambda: session.add_story("A story", [uuid4()])),
        (errors.ReservedEventType, lambda: session.log("handoff.accepted")),
        (errors.InvalidInput, lambda: session.offer("qa", context="x" * 1_100_000)),
        (errors.NotFound, lambda: session.get(uuid4())),
    ):
        with pytest.raises(errors.Refused) as refused:
            call()
        assert type(refused.value) is kind
        copy = pickle.loads(pickle.dumps(refused.value))
        assert (type(copy), str(copy), vars(copy)) == (kind, refused.value.message, vars(refused.value))

    with (
        Client(stack.url, engine_key="not-a-key-of-any-project") as client,
        pytest.raises(errors.Unauthenticated),
    ):
        client.session(project.session_id).coverage()


def test_what_cannot_be_sent_is_refused_here_by_name(session, client, gateway):
    for field, call in (
        ("context", lambda: session.offer("qa", context={"at": object()})),
        ("context", lambda: session.offer("qa", context=float("nan"))),
        ("handoff", lambda: session.get("../events")),
        ("session_id", lambda: client.session("x/../..")),
        ("from_agent", lambda: client.session(session.id).offer("qa")),
        ("activation_id", lambda: session.complete()),
        (None, lambda: session.offer("qa", context="x" * 3_000_000)),
    ):
        with pytest.raises(errors.InvalidInput) as refused:
            call()
        assert refused.value.field == field

    assert gateway.requests == []


@pytest.mark.parametrize(
    ("given", "said"),
    [
        ({}, "Set HANDOFF_ENGINE_KEY"),
        ({"engine_key": " "}, "`engine_key` is empty"),
        ({"engine_key": "top\nsecret"}, "a character that no token has"),
        ({"engine_key": "secret", "url": "localhost:8400"}, "an address such as"),
    ],
)
def test_a_bad_setting_is_named_and_not_quoted(given, said):
    with pytest.raises(errors.ConfigurationError, match=said) as refused:
        Client(**given)

    assert "secret" not in str(refused.value)


def test_loopback_is_not_sent_through_a_proxy(stack, project, key, monkeypatch):
    with socket.socket() as closed:
        closed.bind((LOOPBACK, 0))
        monkeypatch.setenv("http_proxy", f"http://{LOOPBACK}:{closed.getsockname()[1]}")
        monkeypatch.setenv("no_proxy", "nothing.invalid")

        with Client(stack.url, engine_key=key, retry_for=0) as client:
            assert client.session(project.session_id).repository() is None


async def test_the_async_client_does_the_same_and_the_blocking_one_runs_inside_a_loop(
    gateway, key, project, session
):
    trace = f"00-{uuid4().hex}-{uuid4().hex[:16]}-01"
    async with AsyncClient(gateway.url, engine_key=key, retry_for=60) as client:
        opened = (await client.open_session("ticket-1")).as_agent("po")
        gateway.faults = [LOSE_ANSWER]
        offer = await opened.offer("qa", context=[datetime(2030, 1, 1, tzinfo=UTC)], traceparent=trace)
        ok(project.decide("reject", {"sessionId": opened.id, "id": offer.id}))

        ended = await opened.wait(offer)
        types = [event.type async for event in opened.events()]

    assert (offer.outcome, ended.ended, ended.context) == ("created", True, ["2030-01-01T00:00:00Z"])
    assert types[-2:] == ["handoff.offered", "handoff.rejected"]
    assert gateway.sent("/handoffs")[0]["traceparent"] == trace
    assert session.log("note").id == next(session.events()).id
