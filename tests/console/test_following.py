"""Following work: what needs attention, a session's picture, and the history."""

import threading

from playwright.sync_api import expect

from tests.console.browsing import button, card, look_again, press, reaches, region, shows, until_held
from tests.support.project import ASYNC, ok
from tests.support.waiting import PATIENCE_SECONDS, eventually


def test_one_list_has_waiting_offers_failed_direct_starts_and_stuck_starts(visit, project):
    released, answers = threading.Event(), {"criativo": 422, "qa": 503}
    project.engine_answers(
        lambda call: answers.get(call.body["agent"]) or (released.wait(PATIENCE_SECONDS) and 202)
    )
    waiting, refused, hanging = project.offer("infra"), project.offer("qa"), project.offer("staff")
    start = {"id": ok(project.start("criativo"))["activationId"]}
    for offer in (refused, hanging):
        ok(project.decide("accept", offer, headers=ASYNC))
    eventually(lambda: len({call.body["agent"] for call in project.engine_calls}) == 3)
    aged = "UPDATE activations SET updated_at = now() - interval '1 minute' WHERE handoff_id = %s"
    project.deployment.sql(aged, hanging["id"])

    page = visit(project.owner)

    shows(page.get_by_role("main"), "1 offer waits for a decision; 1 failed; 2 starts are stuck.")
    shows(card(page, refused), "Stuck", "HTTP 503", "Try now")
    shows(card(page, hanging), "Stuck", "Handoff keeps trying.")
    shows(card(page, start), "Criativo could not be started", f"Started by {project.owner}")
    [session] = project.get(f"/console{project.path}")["sessions"]
    assert (session["agents"], session["troubled"], session["waiting"]) == ([], 3, 1)
    assert [each["handoff"]["id"] for each in project.get("/console/inbox?q=CRIAT")["items"]] == [start["id"]]
    page.get_by_label("Kind").select_option("failed")
    expect(card(page, waiting)).to_have_count(0)
    expect(page).to_have_url("/#/?state=failed")

    released.set()
    answers.clear()
    press(button(card(page, start), "Retry"))
    reaches(card(page, start), "active")


def test_a_retry_says_that_it_replaces_an_offer_even_one_that_the_page_has_not_seen(visit, project):
    failed, other, held = project.activate(), project.in_new_session(), []
    ok(project.report(failed, "fail", error="Out of memory"))
    page = visit(project.owner)
    reaches(shown := card(page, failed), "failed")
    page.route("**/console/inbox?*", lambda route: held.append(route), times=1)
    look_again(page)
    until_held(page, held)
    newer = other.offer()

    press(button(shown, "Retry"))
    held[0].continue_()

    shows(shown, "An offer to Staff from PO waits in another session. Retrying replaces it")
    assert project.read(newer)["status"] == "offered"
    ok(other.decide("accept", newer))
    look_again(page)
    shows(shown, "Staff has been started again since")
    expect(shown.get_by_role("button", name="Retry")).to_have_count(0)


def test_the_picture_shows_a_loop_and_leads_to_handing_on_with_the_output_and_the_artifact(visit, project):
    def accepted(answer):
        ok(project.decide("accept", offer := ok(answer)))
        return project.until(offer, "active")

    review = accepted(project.hand_on(project.activate("staff"), "qa", output="First"))
    rewrite = accepted(project.hand_on(review, "staff", output="Shorter, please"))
    ok(
        project.decide(
            "reject", ok(project.hand_on(rewrite, "qa", output={"id": 2**64}, artifactId="draft-2"))
        )
    )
    page = visit(project.owner, project.session)
    flow = region(page, "Flow")
    shows(flow.get_by_role("button", name="QA Completed"), "Shorter, please", "From Staff")
    shows(staff := flow.get_by_role("button", name="Staff Round 2"), "Completed · ", "From PO, QA")
    expect(flow.locator("g.back")).to_have_count(1)

    staff.click()
    expect(card(page, rewrite)).to_be_focused()
    shows(card(page, rewrite), str(2**64))
    picker = region(page, "Hand off to an agent")
    picker.get_by_label("Hand off to", exact=True).select_option("infra")
    picker.get_by_label("Task").fill("Deploy")
    press(button(picker, "Offer to Infra"))
    press(button(shown := page.get_by_role("article", name="Staff to Infra"), "Accept"))

    reaches(shown, "active")
    sent = project.engine_calls[-1].body
    assert (sent["artifactId"], sent["context"], sent["task"]) == (
        "draft-2",
        {"output": {"id": 2**64}},
        "Deploy",
    )
    press(button(card(page, review), "Hand on…"))
    expect(picker.get_by_label("Carry along")).to_have_value(review["id"])


def test_the_history_is_searched_and_filtered_and_its_address_keeps_that(visit, project):
    rejected, other = project.offer("qa", task="Chapter 2"), project.member("developer")
    ok(project.decide("reject", rejected, {"note": "Too long"}, user=other))
    project.activate()
    project.offer("infra")
    page = visit(project.owner, "/history")
    rows = region(page, "Handoffs").get_by_role("listitem")
    expect(rows).to_contain_text(["Infra", "Staff", "QA"])

    page.get_by_label("State").select_option("active")
    expect(rows).to_contain_text(["Staff"])
    expect(rows).to_have_count(1)
    page.get_by_label("Search the history").fill("too LONG")
    expect(page.get_by_text("No handoff matches")).to_be_visible()
    page.go_back()
    expect(rows).to_have_count(1)
    expect(page.get_by_label("State")).to_have_value("active")

    page.goto(f"/#/history?q=chapter+2&decidedBy={other}&since=2020-01-01&until=2020-01-02")
    expect(page.get_by_text("No handoff matches")).to_be_visible()
    page.get_by_label("Until").fill("")
    shows(rows, f"Rejected by {other}", "“Too long”")
    rows.get_by_role("link").press("Enter")
    expect(card(page, rejected)).to_be_focused()
