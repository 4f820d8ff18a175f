"""Agents that complete, fail and are stopped, as the console shows them."""

from playwright.sync_api import expect

from tests.console.browsing import button, card, reaches, region, shows
from tests.support.project import ok
from tests.support.waiting import eventually

MARKUP = "<b>bold</b> &amp;"


def actions(project, handoff):
    return project.get(f"/console{project.session}/handoffs/{handoff['id']}")["actions"]


def test_a_completed_agent_has_its_task_and_on_request_its_output(visit, project):
    handoff = project.activate(task=MARKUP)
    page = visit(project.owner, project.session)
    shown = card(page, handoff)
    expect(shown).to_contain_text(f"Task: {MARKUP}")

    ok(project.report(handoff, "complete", output={"id": 2**64, "text": "word " * 20_000 + MARKUP}))

    expect(shown).to_contain_text("Completed: done")
    expect(region(page, "Timeline")).to_contain_text(f"Staff completed.Task: {MARKUP}")
    assert "word" not in project.request("GET", f"/console{project.session}").text
    shown.get_by_text("Output").click()
    shows(shown, str(2**64), f"word {MARKUP}")
    expect(shown.locator("b")).to_have_count(0)


def test_stop_asks_first_and_then_reaches_the_engine(visit, project):
    handoff = project.activate()
    page = visit(project.owner, project.session)
    shown = card(page, handoff)
    button(shown, "Stop…").click()
    shown.get_by_label("Note").fill("Wrong brief")
    assert project.read(handoff)["stage"] == "active"

    button(shown, "Stop Staff").click()

    reaches(shown, "stopped")
    expect(region(page, "Timeline")).to_contain_text(f"{project.owner} stopped Staff.“Wrong brief”")
    expect(shown.get_by_role("button")).to_have_count(0)
    assert eventually(lambda: project.stops)[0].body["activationId"] == handoff["activationId"]


def test_dismiss_does_not_stop_a_run_that_began_since_the_page_was_drawn(visit, project):
    failed = project.activate()
    ok(project.report(failed, "fail", error="No"))
    page = visit(project.owner, project.session)

    def after_a_retry(route):
        ok(project.decide("retry", failed))
        route.continue_()

    page.route("**/stop", after_a_retry)
    with page.expect_response("**/stop"):
        button(card(page, failed), "Dismiss").click()

    assert project.read(failed)["stage"] == "active"


def test_a_failed_agent_and_a_dead_end_need_attention_until_they_are_dismissed(visit, project):
    failed = project.activate("qa")
    ok(project.report(failed, "fail", error="Traceback\n" * 100 + "The cause"))
    dead_end = ok(project.hand_on(project.activate("staff"), "infra"))
    ok(project.decide("reject", dead_end))
    page = visit(project.owner)
    expect(region(page, "Needs attention").get_by_role("article")).to_have_count(2)
    expect(card(page, failed)).to_contain_text("Start: doneWork: failed")
    card(page, failed).get_by_text("Whole error").click()
    expect(card(page, failed).get_by_text("The cause")).to_be_visible()
    expect(card(page, dead_end)).to_contain_text("That left nobody at work.")
    expect(button(card(page, dead_end), "Retry")).to_have_count(0)

    for handoff in (dead_end, failed):
        button(card(page, handoff), "Dismiss").click()
        expect(button(card(page, handoff), "Clear")).to_be_visible()

    assert project.attention() == []
    expect(card(page, dead_end)).not_to_contain_text("nobody at work")


def test_retry_is_offered_only_while_it_can_work(project):
    handoff = project.activate()
    ok(project.report(handoff, "fail", error="Out of memory"))
    assert actions(project, handoff) == ["retry", "dismiss"]
    ok(project.decide("stop", handoff))
    assert actions(project, handoff) == ["retry"]

    ok(project.report(project.activate(), "complete"))

    assert actions(project, handoff) == []
    assert project.decide("retry", handoff).status_code == 409


def test_finished_rounds_do_not_push_open_work_off_the_session_page(project):
    waiting, failed, active = project.offer("qa"), project.activate("infra"), project.activate("secops")
    ok(project.report(failed, "fail", error="Out of memory"))
    ok(project.report(project.activate(), "complete"))

    for limit, expected in ((1, [failed, waiting]), (3, [active, failed, waiting])):
        cards = project.get(f"/console{project.session}?limit={limit}")["cards"]
        assert [each["handoff"]["id"] for each in cards] == [each["id"] for each in expected]


def test_an_event_that_the_engine_once_wrote_under_a_name_of_ours_stays_its_own(visit, project):
    handoff = project.activate()
    event = {"type": "chat.message", "actorKind": "agent", "actorId": "staff"}
    logged = ok(project.engine_post("events", **event, payload={"handoffId": "theirs", "toAgent": "qa"}))
    project.deployment.sql("UPDATE events SET type = 'agent.completed' WHERE id = %s", logged["id"])

    page = visit(project.owner, project.session)

    line = region(page, "Timeline").get_by_role("listitem").first
    expect(line).to_contain_text("Staff logged agent.completed.Payload")
    expect(line).to_have_class("plain")
    reaches(card(page, handoff), "active")
