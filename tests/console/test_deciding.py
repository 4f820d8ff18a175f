import threading
from urllib.parse import quote

from playwright.sync_api import expect

from domain.links import handoff_page
from tests.console.browsing import button, card, confirm, press, reaches, region, shows, until_held
from tests.support.engine import in_turn
from tests.support.project import ok
from tests.support.waiting import PATIENCE_SECONDS

MARKUP = '<img src=x onerror="document.title=1"><b>bold</b> &amp;'


def test_an_accepted_offer_moves_to_active_with_no_reload(visit, project):
    project.add_rule()
    offer = project.offer("arquiteto", context={"goal": "Lend books", "id": 2**64}, expiresInSeconds=7200)
    released = threading.Event()
    project.engine_answers(lambda call: released.wait(PATIENCE_SECONDS) and 202)
    page = visit(project.owner)
    page.evaluate("window.sameDocument = true")
    shown = card(page, offer)
    for fact in (
        *("PO →", "Library loans", "Lend books", str(2**64), "Offered just now", "Expires in 2 hours"),
        "Accepting creates the repository, then starts Arquiteto.",
        "because some business rules are cited by no story.A rule",
    ):
        expect(shown).to_contain_text(fact)

    button(shown, "Accept").click()

    reaches(shown, "activating")
    expect(shown).to_contain_text("Repository: done")
    released.set()
    reaches(shown, "active")
    assert page.evaluate("window.sameDocument")
    button(shown, "Clear").click()
    expect(page.get_by_text("Nothing is waiting for you")).to_be_visible()


def test_of_two_tabs_that_accept_at_once_one_wins_and_the_other_is_told_who(visit, project):
    offer, users = project.offer(), [project.owner, project.member("developer")]
    pages, held = [visit(user, project.session) for user in users], []
    for page in pages:
        page.route("**/accept", lambda route: held.append(route))
        button(card(page, offer), "Accept").click()
    until_held(pages[0], held, 2)

    for route in held:
        route.continue_()

    for page in pages:
        reaches(card(page, offer), "active")
    [accepted] = project.events("handoff.accepted")
    winner = users.index(accepted["actor"]["id"])
    expect(pages[1 - winner].get_by_role("alert")).to_contain_text(f"accepted (by {users[winner]})")
    expect(pages[winner].get_by_role("alert")).to_have_count(0)
    assert len(project.engine_calls) == 1


def test_an_offer_is_rejected_by_keyboard_and_the_note_survives_a_refresh(visit, project):
    offer = project.offer()
    page = visit(project.owner, handoff_page(project.id, project.session_id, offer["id"]))
    expect(card(page, offer)).to_be_focused()
    for key in ("Tab", "Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    page.keyboard.type("Not before ")
    reaches(card(page, project.offer("qa")), "offered")
    page.keyboard.type("Monday")
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")

    reaches(card(page, offer), "rejected")
    expect(card(page, offer)).to_be_focused()
    expect(region(page, "Timeline")).to_contain_text(f"{project.owner} rejected the handoff to Staff.")
    assert project.read(offer)["note"] == "Not before Monday"


def test_a_failed_handoff_is_in_the_inbox_with_its_error_and_can_be_retried(visit, project):
    project.engine_answers(in_turn(422, 202))
    offer = project.offer()
    ok(project.decide("accept", offer))
    error = project.until(offer, "failed")["lastError"]
    page = visit(project.owner)
    expect(region(page, "Needs attention")).to_contain_text(error.rstrip("."))

    button(card(page, offer), "Retry").click()

    reaches(card(page, offer), "active")


def test_a_manual_handoff_to_staff_is_previewed_and_then_waits_like_any_other(visit, project):
    project.activate("po", source="criativo")
    page = visit(project.owner, project.session)
    picker = region(page, "Hand off to an agent")
    names = [agent["name"] for agent in project.get("/agents")]
    expect(picker.get_by_role("option")).to_contain_text(["Choose", *names])
    picker.get_by_role("combobox").select_option("po")
    expect(button(picker, "Offer to PO")).to_be_disabled()
    picker.get_by_role("combobox").select_option("staff")
    expect(picker).to_contain_text("from PO to Staff. It then waits for a person. Accepting starts Staff.")

    picker.get_by_label("Brief").fill("Review the design\n")
    button(picker, "Offer to Staff").click()

    shown = page.get_by_role("article", name="PO to Staff")
    expect(shown).to_contain_text("only a person can accept it")
    press(button(shown, "Accept"))
    reaches(shown, "active")
    assert project.engine_calls[-1].body["context"] == {"brief": "Review the design"}


def test_the_session_shows_an_automatic_accepts_grounds_and_a_card_for_every_target(visit, stack, project):
    project.add_story(*(project.add_rule() for _ in range(4)))
    ok(project.post(f"{project.path}/git/local/repository"))
    page = visit(project.owner, project.session)
    expect(region(page, "Timeline")).to_contain_text("Live")

    automatic = project.offer("arquiteto")

    grounds = (
        f"On behalf of {project.owner}, because the backlog covers all 4 business rules "
        "and the repository is local."
    )
    expect(region(page, "Timeline")).to_contain_text(grounds)
    expect(card(page, automatic)).to_contain_text(grounds)
    workflows = (
        f"{stack.settings['temporal_ui_url']}/namespaces/{stack.settings['temporal_namespace']}/workflows"
    )
    link = card(page, automatic).get_by_role("link", name="Temporal")
    expect(link).to_have_attribute("href", f"{workflows}/{automatic['workflowId']}")
    for target in ("infra", "qa", "not-in-the-catalogue"):
        expect(button(card(page, project.offer(target)), "Accept")).to_be_visible()


def test_a_viewer_sees_the_same_facts_and_is_told_why_there_are_no_controls(visit, project):
    project.add_module_map()
    offer = project.offer("dev-lead", context={"goal": "Lend books"})
    page = visit(project.member("viewer"))
    for path, facts in {
        "/": ["Lend books", "Deciding needs the role developer, and yours is viewer."],
        project.session: ["then starts Dev Lead.", "Acting in it needs the role developer."],
        f"{project.path}/provisioning": ["A maintainer can create or adopt one."],
        f"{project.path}/members": [project.owner, "Changing roles needs the role owner."],
        f"{project.path}/keys": ["Engine keys are for maintainers"],
        project.path: [
            "Opening a session needs the role developer.",
            "Accept the pending handoff to Dev Lead",
        ],
    }.items():
        page.goto(f"/#{path}")
        shows(page.get_by_role("main"), *facts)
        expect(page.locator("main :is(button, input, select, textarea):not(search *, .box)")).to_have_count(0)

    page.get_by_role("link", name="Open that handoff").click()

    expect(card(page, offer)).to_be_focused()


def test_someone_who_loses_their_role_loses_the_page(visit, project):
    offer, viewer = project.offer(), project.member("viewer")
    page = visit(viewer, project.session)
    reaches(card(page, offer), "offered")

    ok(project.request("DELETE", f"{project.path}/members/{viewer}"))

    expect(page.get_by_text("No such project.")).to_be_visible()
    expect(card(page, offer)).to_have_count(0)


def test_markup_stays_text_and_long_words_fit_a_phone(visit, stack):
    project = stack.project()
    project.session_id = ok(project.post(f"{project.path}/sessions", {"name": MARKUP + "n" * 200}))["id"]
    project.add_rule(MARKUP + "r" * 300)
    project.add_module_map(MARKUP)
    project.offer(MARKUP, source="s" * 100, context={MARKUP: MARKUP, "k" * 200: ["\0" + "v" * 300]})
    project.activate("arquiteto", source="staff")
    page = visit(project.owner, viewport={"width": 320, "height": 700}, color_scheme="dark")
    ok(project.post(f"{project.path}/engine-keys", {"name": MARKUP + "k" * 200}))
    ok(project.request("PUT", f"{project.path}/members/{quote(MARKUP, '')}{'m' * 150}", {"role": "viewer"}))
    for path, letter in {
        **{"/": "n", "/history": "n", project.session: "r", project.path: "r"},
        **{f"{project.path}/keys": "k", f"{project.path}/members": "m"},
        f"/workspaces/{project.workspace_id}/audit": "m",
    }.items():
        page.goto(f"/#{path}")
        expect(page.get_by_role("main")).to_contain_text(MARKUP + letter)
        expect(page.locator("main :is(img, b)")).to_have_count(0)
        assert page.evaluate("document.documentElement.scrollWidth") <= 320, path


def test_a_session_is_opened_started_and_closed(visit, project):
    page = visit(project.owner, project.path)
    page.get_by_label("Name of a new session").fill(" Second try ")
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", name="Second try")).to_be_visible()

    button(page, "Start Criativo").click()
    expect(region(page, "Timeline")).to_contain_text(f"{project.owner} started Criativo.")
    reaches(page.get_by_role("article", name=f"{project.owner} to Criativo"), "active")

    page.goto(f"/#{project.session}")
    shows(page.get_by_role("main"), "Criativo is already active in another session.")
    expect(button(page, "Start Criativo")).to_be_disabled()
    page.get_by_role("link", name="Show it").click()
    expect(page.get_by_role("article")).to_be_focused()
    press(button(page, "Close session…"))
    confirm(page, "Close the session")

    shows(page.get_by_role("main"), "This session is closed.", f"Closed by {project.owner}")
    shows(region(page, "Timeline"), f"{project.owner} closed the session.")
    expect(page.locator("main :is(button, select):not(.box)")).to_have_count(0)
    project.deployment.sql("UPDATE sessions SET erased_at = now() WHERE project_id = %s", project.id)
    page.reload()
    shows(
        page.get_by_role("main"),
        "contexts and outputs were erased just now",
        "context and output were erased",
    )
