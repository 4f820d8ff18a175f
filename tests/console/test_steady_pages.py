"""Nothing that acts moves under the pointer by itself. The mouse here goes by coordinates, as a hand does."""

import pytest
from playwright.sync_api import expect

from tests.console.browsing import button, card, reaches, region
from tests.support.engine import in_turn
from tests.support.project import ok

DESK = {"viewport": {"width": 1280, "height": 2200}}
PHONE = {"viewport": {"width": 360, "height": 3000}}


def rest_on(page, control):
    box = control.bounding_box()
    spot = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
    page.mouse.move(*spot)
    return spot


def control_at(page, spot):
    find = "([x, y]) => document.elementFromPoint(x, y).closest('a, button, summary')?.textContent"
    return page.evaluate(find, list(spot))


def place(locator):
    return pytest.approx(locator.bounding_box(), abs=1)


@pytest.mark.parametrize("screen", [DESK, PHONE], ids=["desk", "phone"])
@pytest.mark.parametrize("where", ["inbox", "session"])
def test_a_card_stays_in_place_and_says_who_ended_it(visit, project, where, screen):
    agents = ("staff", "qa", "infra", "secops")
    offers = [project.offer(agent, context={"goal": "Lend books"}) for agent in agents]
    rejected, accepted, _, withdrawn = offers
    other = project.member("developer")
    page = visit(project.owner, project.session if where == "session" else "/", **screen)
    spots = [rest_on(page, button(card(page, offer), "Accept")) for offer in offers]
    places = [place(card(page, offer)) for offer in offers]

    ok(project.decide("accept", accepted, {"note": "A long note. " * 30}, user=other))
    ok(project.decide("reject", rejected, user=other))
    newer = project.offer("infra", context={"goal": "Sell books"})
    ok(project.engine_post(f"handoffs/{withdrawn['id']}/withdraw"))

    outcomes = (
        f"Rejected by {other}",
        f"Accepted by {other}",
        "Replaced by a newer offer from PO",
        "Withdrawn by",
    )
    for offer, outcome in zip(offers, outcomes, strict=True):
        expect(card(page, offer)).to_contain_text(outcome)
    reaches(card(page, newer), "offered")
    assert [card(page, offer).bounding_box() for offer in offers] == places
    for spot in spots:
        assert control_at(page, spot) is None
        page.mouse.click(*spot)
    assert project.read(newer)["status"] == "offered"


def test_an_expiry_a_failure_and_a_lost_role_move_nothing_in_the_inbox(visit, stack, project):
    elsewhere = stack.project()
    ok(elsewhere.request("PUT", f"{elsewhere.path}/members/{project.owner}", {"role": "developer"}))
    lost, expiring, last = elsewhere.offer(), project.offer("qa", expiresInSeconds=3600), project.offer()
    page = visit(project.owner, **DESK)
    before = place(button(card(page, last), "Accept"))

    ok(elsewhere.request("DELETE", f"{elsewhere.path}/members/{project.owner}"))
    stack.sql(f"UPDATE handoffs SET expires_at = now() WHERE id = '{expiring['id']}'")
    assert project.decide("accept", expiring).status_code == 409
    project.engine_answers(422)
    failed = project.offer("infra")
    ok(project.decide("accept", failed))

    reaches(card(page, failed), "failed")
    expect(card(page, expiring)).to_contain_text("Expired at its deadline")
    expect(card(page, lost)).to_have_text("You no longer have a role in this handoff’s project.✕")
    assert button(card(page, last), "Accept").bounding_box() == before
    button(page, "Clear the decided").click()
    expect(page.get_by_role("article")).to_have_count(2)


@pytest.mark.parametrize("screen", [DESK, PHONE], ids=["desk", "phone"])
def test_a_slow_double_click_on_accept_neither_retries_nor_accepts_the_next(visit, project, screen):
    project.engine_answers(422)
    below, offer = (project.offer(agent, context={"text": "line\n" * 8}) for agent in ("qa", "staff"))
    page = visit(project.owner, project.session, **screen)
    spot = rest_on(page, button(card(page, offer), "Accept"))
    before = place(card(page, below))

    page.mouse.click(*spot)
    expect(button(card(page, offer), "Retry")).to_be_enabled()

    assert control_at(page, spot) is None
    assert card(page, below).bounding_box() == before


def test_a_control_that_a_click_brings_under_the_pointer_takes_no_click_until_it_is_aimed_at(visit, project):
    first, second = project.offer("qa"), project.offer("staff")
    page = visit(project.owner, **DESK)
    reaches(card(page, second), "offered")
    spot = rest_on(page, button(card(page, first), "Accept"))
    ok(project.decide("reject", first))

    button(card(page, first), "Clear").press("Enter")
    expect(card(page, first)).to_have_count(0)
    assert control_at(page, spot) == "Accept"
    page.mouse.click(spot[0] + 2, spot[1] + 1)
    page.mouse.click(*spot)

    expect(page.get_by_text("that click did nothing")).to_be_visible()
    assert project.read(second)["status"] == "offered"
    page.mouse.move(spot[0], spot[1] + 100)
    page.mouse.click(*spot)
    reaches(card(page, second), "active")


def test_a_banner_and_a_form_that_come_and_go_leave_the_control_under_the_pointer(visit, project):
    offer, user = project.offer(), project.member("developer")
    page = visit(user, project.session, **DESK)
    link = card(page, offer).get_by_role("link", name="Temporal")
    rest_on(page, link)
    before = place(link)

    for role, picker in (("viewer", 0), ("developer", 1)):
        ok(project.request("PUT", f"{project.path}/members/{user}", {"role": role}))
        expect(region(page, "Hand off to an agent")).to_have_count(picker)
        assert link.bounding_box() == before
    ok(project.post(f"{project.session}/close"))

    expect(page.get_by_text("This session is closed.")).to_be_visible()
    assert link.bounding_box() == before


def test_sessions_and_projects_keep_their_rows(visit, project):
    newer = project.in_new_session()
    page = visit(project.owner, project.path, **DESK)
    rows = region(page, "Sessions").get_by_role("listitem")
    expect(rows).to_have_count(2)
    controls = [page.locator(f"a[href$='{each.session_id}']") for each in (project, newer)]
    controls.append(button(page, "Open session"))
    before = [place(control) for control in controls]

    ok(newer.post(f"{newer.session}/close"))
    project.in_new_session()

    expect(rows).to_have_count(3)
    assert [control.bounding_box() for control in controls] == before

    page.goto("/#/projects")
    expect(page.get_by_text("You have a role in 1 project.")).to_be_visible()
    row = page.get_by_role("link", name="Library loans")
    top = row.bounding_box()["y"]
    ok(project.post(f"/workspaces/{project.workspace_id}/projects", {"name": "Newer"}))
    page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")
    expect(page.get_by_role("link", name="Newer")).to_be_visible()
    assert row.bounding_box()["y"] == top


@pytest.mark.parametrize("screen", [DESK, PHONE], ids=["desk", "phone"])
def test_stop_is_never_where_accept_or_retry_was_and_an_agents_end_moves_nothing(visit, project, screen):
    project.engine_answers(in_turn(422, 202))
    below, offer = project.offer("qa"), project.offer("staff")
    page = visit(project.owner, project.session, **screen)
    shown, spots, before = card(page, offer), [], place(card(page, below))

    for label in ("Accept", "Retry"):
        expect(button(shown, label)).to_be_enabled()
        spots.append(rest_on(page, button(shown, label)))
        page.mouse.click(*spots[-1])
    reaches(shown, "active")

    expect(button(shown, "Stop…")).to_be_visible()
    assert [control_at(page, spot) for spot in spots] == [None, None]
    ok(project.report(project.read(offer), "complete", output="line\n" * 50))
    reaches(shown, "completed")
    assert card(page, below).bounding_box() == before
