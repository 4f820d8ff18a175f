"""What a person types on a card reaches the server as typed, and is not lost on the way."""

from playwright.sync_api import expect

from domain.links import handoff_page
from tests.console.browsing import (
    button,
    card,
    login_link,
    look_again,
    lose_the_answer,
    press,
    reaches,
    region,
    shows,
)
from tests.support.project import ok

NOTE = "  Not yet:\n\n- the budget"


def test_a_note_outlives_escape_another_page_and_a_sign_in_that_ran_out(visit, stack, project):
    offer = project.offer()
    address = handoff_page(project.id, project.session_id, offer["id"])
    page = visit(project.owner, address)
    shown = card(page, offer)
    press(button(shown, "Reject…"))
    shown.get_by_label("Note").fill("🙂" * 4003)
    shows(shown.get_by_role("alert"), "The note may have 4,000 characters. Shorten it by 3.")
    expect(button(shown, "Reject")).to_be_disabled()
    shown.get_by_label("Note").fill(NOTE)

    page.keyboard.press("Escape")
    expect(button(shown, "Accept")).to_have_count(0)
    page.get_by_role("link", name="History").press("Enter")
    expect(page.get_by_role("heading", name="History")).to_be_visible()
    page.go_back()
    press(button(shown, "Reject…"))
    expect(shown.get_by_label("Note")).to_have_value(NOTE)
    page.context.clear_cookies()
    look_again(page)
    expect(page.get_by_text("handoff login")).to_be_visible()
    context = page.context
    page.close()

    (page := context.new_page()).goto(login_link(stack, project.owner))
    expect(page).to_have_url(address)
    press(button(shown := card(page, offer), "Reject"))

    reaches(shown, "rejected")
    assert project.read(offer)["note"] == NOTE and NOTE in shown.inner_text()
    shows(region(page, "Timeline"), "the budget")
    assert NOTE in region(page, "Timeline").inner_text()


def test_a_note_stays_when_someone_else_decides_and_an_error_goes_when_it_is_untrue(visit, project):
    beaten, unanswered = project.offer("qa"), project.offer()
    page = visit(project.owner, project.session)
    press(button(card(page, beaten), "Note or edit…"))
    page.keyboard.type("Mind the dates")
    ok(project.decide("reject", beaten, user=project.member("developer")))
    shows(card(page, beaten), "Your note was not sent: “Mind the dates”")

    page.route("**/console/projects/**", lambda route: route.abort())
    look_again(page)
    shows(region(page, "Timeline"), "Offline")
    lose_the_answer(page, "**/accept")
    press(button(card(page, unanswered), "Accept"))
    shows(card(page, unanswered).get_by_role("alert"), "No answer came")
    page.unroute_all()
    look_again(page)

    reaches(card(page, unanswered), "active")
    expect(page.get_by_role("alert")).to_have_count(0)
    shows(region(page, "Timeline"), "Live")


def test_any_context_is_read_edited_and_accepted_with_a_note_and_the_rest_stays_exact(visit, project):
    rows = [{"name": "a", "n": 1}, {"name": "b", "n": 2}]
    kept = {"2": 2**64, "1": "a\r\nb", "rows": rows}
    fields, text, items = (
        project.offer(agent, context=context)
        for agent, context in (
            ("qa", kept | {"amount": 900, "to": "Ann"}),
            ("infra", "Ship it"),
            ("staff", [1]),
        )
    )
    page = visit(project.owner)

    def edit(offer):
        press(button(shown := card(page, offer), "Note or edit…"))
        press(button(shown, "Edit the context"))
        return shown

    def accept(shown):
        press(button(shown, "Accept with changes"))

    expect(card(page, fields).get_by_role("row")).to_have_text(["namen", "a1", "b2"])
    shown = edit(fields)
    shown.get_by_label("amount").fill("9,5")
    shows(shown, "“amount” is not valid JSON")
    shown.get_by_label("amount").fill("95.50")
    shown.get_by_label("to", exact=True).fill('Bo "B"')
    shown.get_by_label("Note").fill("Less")
    shows(shown.get_by_role("list", name="Changes"), "amount was 900 is now 95.50")
    accept(shown)
    reaches(shown, "active")

    (shown := edit(text)).get_by_label("Text", exact=True).fill("Ship it later")
    accept(shown)
    reaches(shown, "active")

    (shown := edit(items)).get_by_label("Context as JSON").fill("null")
    accept(shown)
    shows(shown.get_by_role("alert"), "cannot be changed to null")
    shown.get_by_label("Context as JSON").fill("[1, false]")
    accept(shown)
    reaches(shown, "active")

    first, second, third = (call.body for call in project.engine_calls)
    assert list(first["context"].items()) == [*kept.items(), ("amount", 95.5), ("to", 'Bo "B"')]
    assert [each["note"] for each in first["approvals"]] == ["Less"]
    assert (second["context"], third["context"]) == ("Ship it later", [1, False])
