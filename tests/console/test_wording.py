import json
import threading
from urllib.parse import urlencode

from tests.support.project import ASYNC, ok
from tests.support.waiting import PATIENCE_SECONDS, eventually


def test_whatever_the_engine_logs_is_a_line_of_the_timeline(project):
    event = {"type": "chat.message", "actorKind": "agent", "actorId": "dev-lead"}
    for payload in ({}, {"text": "a\0b", "nested": {"ç": [1]}}, {"text": "x" * 500_000}):
        ok(project.engine_post("events", **event, payload=payload))

    lines = project.get(f"/console{project.session}/timeline")

    assert {line["sentence"] for line in lines} == {"Dev Lead logged chat.message."}
    large, small, empty = (line["payload"] for line in lines)
    assert (large, json.loads(small), empty) == (None, {"text": "a\0b", "nested": {"ç": [1]}}, "")


def test_the_inbox_holds_only_what_the_user_may_see_and_could_still_resume(stack, project):
    foreign = stack.project().offer()
    assert project.get(f"/console/cards?id={foreign['id']}") == []
    assert project.get(f"/console/cards?prefix={foreign['id'][:8]}") == []
    assert project.get(f"/console{project.session}?keep={foreign['id']}")["cards"] == []
    assert project.get(f"/console/inbox?projectId={foreign['projectId']}")["items"] == []

    def failed_in(session, agent):
        offer = session.offer(agent)
        ok(session.decide("accept", offer))
        return session.until(offer, "failed")["id"]

    project.engine_answers(422)
    closed = project.in_new_session()
    resumable, _, _ = failed_in(project, "qa"), failed_in(project, "staff"), failed_in(closed, "infra")
    ok(closed.post(f"{closed.session}/close"))
    project.engine_answers(202)
    project.activate("staff")

    inbox = project.get("/console/inbox?state=failed")
    assert ([each["handoff"]["id"] for each in inbox["items"]], inbox["total"]) == ([resumable], 1)


def card_of(project, handoff):
    return project.get(f"/console{project.session}/handoffs/{handoff['id']}")


def test_the_reason_that_an_offer_waits_follows_the_project(project):
    offer = project.offer("arquiteto")
    assert card_of(project, offer)["standing"].endswith("the project has no business rules yet.")

    rule = project.add_rule("Loans last 21 days")
    assert card_of(project, offer)["uncovered"] == {"count": 1, "titles": ["Loans last 21 days"]}

    project.add_story(rule)
    ok(project.request("PUT", connection := f"{project.path}/git/connections/github"))
    assert card_of(project, offer)["standing"].endswith("the project has a git credential.")

    ok(project.request("DELETE", connection))
    shown = card_of(project, offer)
    assert "That is no longer so" in shown["standing"] and shown["uncovered"] is None


def test_a_start_that_a_close_cuts_short_is_not_said_to_have_been_impossible(project):
    released, offer = threading.Event(), project.offer()
    project.engine_answers(lambda call: released.wait(PATIENCE_SECONDS) and 202)
    ok(project.decide("accept", offer, headers=ASYNC))
    eventually(lambda: project.engine_calls)

    ok(project.post(f"{project.session}/close"))
    released.set()

    lines = project.get(f"/console{project.session}/timeline")
    for told in (
        card_of(project, offer)["standing"],
        " ".join(f"{each['sentence']} {each['detail']}" for each in lines),
    ):
        assert "may already have had the call" in told and "could not be started" not in told


def test_a_bootstrap_stops_retrying_when_its_session_closes(project):
    project.repository_path.parent.mkdir(exist_ok=True)
    project.repository_path.write_text("A file is in the way.")
    ok(project.decide("accept", project.offer("arquiteto"), headers=ASYNC))
    eventually(lambda: project.get(f"{project.path}/git/bootstrap")["lastError"])

    ok(project.post(f"{project.session}/close"))

    assert project.get(f"{project.path}/git/bootstrap")["status"] == "failed"


def test_the_inbox_is_searched_in_contexts_too(project):
    offer = project.offer(context={"to": 'João "Jo" Silva', "odd": "\0 \\u0000", "share": "5%"})
    project.offer("qa", context="5 of them")

    for typed in ("joão", 'O "JO"', "5%"):
        found = project.get(f"/console/inbox?{urlencode({'q': typed})}")["items"]
        assert [each["handoff"]["id"] for each in found] == [offer["id"]], typed
