"""From a first sign-in to a team's members, keys and audit feed."""

import pytest
from playwright.sync_api import expect

from tests.console.browsing import button, confirm, press, region, shows
from tests.support.deployment import Deployment
from tests.support.project import ADMIN


@pytest.fixture(scope="module")
def stack(servers, tmp_path_factory):
    """Its own, so that its admin is in no workspace yet."""
    with Deployment(tmp_path_factory.mktemp("teams"), servers) as deployment:
        deployment.start("up")
        yield deployment


def test_a_newcomer_is_led_to_a_project_and_runs_it_until_it_is_deleted(visit, stack):
    page = visit(ADMIN)

    def enter(label, text):
        page.get_by_label(label).fill(text)
        page.keyboard.press("Enter")

    def go(name):
        page.get_by_role("link", name=name, exact=True).press("Enter")

    for step, name in (
        ("Create a workspace", "Acme"),
        ("Create a project", "Shop & <b>"),
        ("Open a session", "First"),
    ):
        page.get_by_role("link", name=step).press("Enter")
        expect(page.get_by_role("heading", name="Inbox")).to_have_count(0)
        enter("Name", name)
        expect(page.get_by_role("heading", name=name, exact=True)).to_be_visible()
        go("Inbox")
    page.get_by_role("link", name="Hand work to an agent").press("Enter")
    press(button(page, "Close session…"))
    confirm(page, "Close the session")
    shows(page.get_by_role("main"), "This session is closed.")
    go("Shop & <b>")

    go("Members")
    enter("User id", " bo/ü ")
    page.get_by_label("Role of bo/ü").select_option("maintainer")
    press(button(page, "Save"))
    expect(button(page, "Save")).to_have_count(0)
    [project] = stack.http.get("/projects", headers=stack.as_user("bo/ü")).json()["items"]
    assert project["myRole"] == "maintainer"
    expect(button(page, f"Remove {ADMIN}")).to_be_disabled()
    press(button(page, "Remove bo/ü"))
    confirm(page, "Remove")
    shows(region(page, "Members"), "bo/üRemoved")

    go("Keys")
    enter("Name", "x" * 1001)
    shows(page.get_by_role("alert"), "The name is too long: it may have 1,000 characters.")
    enter("Name", "staging")
    key = {"X-Service-Token": region(page, "Engine keys").locator("code").inner_text()}

    def engine_gets_in():
        opened = stack.http.post(
            f"/internal/projects/{project['id']}/sessions", json={"key": "k"}, headers=key
        )
        if opened.is_success:
            assert stack.http.post(f"/internal/sessions/{opened.json()['id']}/close", headers=key).is_success
        return opened.is_success

    assert engine_gets_in()
    page.reload()
    press(button(page, "Revoke staging"))
    assert key["X-Service-Token"] not in page.content()
    confirm(page, "Revoke")
    shows(region(page, "Engine keys"), "Revoked")
    assert not engine_gets_in()

    go("Settings")
    page.get_by_label("To confirm").fill("Shop")
    expect(button(page, "Delete project")).to_be_disabled()
    enter("To confirm", "Shop & <b>")
    expect(page.get_by_text("No project yet")).to_be_visible()

    go("Members")
    page.get_by_label(f"Role of {ADMIN}").select_option("viewer")
    press(button(page, "Save"))
    shows(page.get_by_role("alert"), "A workspace needs an owner.")

    go("Audit")
    entries = region(page, "Audit").get_by_role("listitem")
    expect(entries).to_contain_text(
        [
            "admin deleted the project “Shop & <b>”.",
            "admin revoked the engine key “staging”.",
            "The engine opened a session on behalf of admin.",
            "admin gave bo/ü the role maintainer.It was developer.",
            "admin closed the session.",
            "admin created the workspace “Acme”.",
        ]
    )
    page.get_by_label("Type").select_option("member.removed")
    expect(entries).to_have_count(1)


def test_the_audit_feed_pages_both_ways_and_ends(project):
    for number in range(3):
        project.offer(f"agent-{number}")
    path = f"/console/workspaces/{project.workspace_id}/audit?type=handoff.offered&limit=1"
    pages = [project.get(path)]
    while cursor := pages[-1]["nextCursor"]:
        pages.append(project.get(f"{path}&cursor={cursor}"))

    assert [page["items"][0]["sentence"][-2] for page in pages] == ["2", "1", "0"]
    assert [page["previousCursor"] for page in pages] == [None, "", pages[0]["nextCursor"]]
