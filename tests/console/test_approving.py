"""Several approvers and amendments, in the console and the terminal."""

import json

import pytest
from playwright.sync_api import expect

from tests.console.browsing import button, card, reaches, region, shows
from tests.support.deployment import Deployment, handoff
from tests.support.project import ok

PIPELINE = """
auto_accept = [{from = "builder", to = "deploy", when = "context.version == 0"}]
[agents.builder]
[agents.deploy]
description = "Ships <b>it</b>."
approval = {count = 2, role = "maintainer", exclude_requester = true}
"""


@pytest.fixture(scope="module")
def stack(servers, tmp_path_factory):
    (path := tmp_path_factory.mktemp("approving") / "pipeline.toml").write_text(PIPELINE)
    with Deployment(path.parent, servers, pipeline=path) as deployment:
        deployment.start("up")
        yield deployment


@pytest.fixture
def offer(project):
    return project.offer("deploy", "builder", context={"version": 1})


def test_a_card_has_the_controls_that_the_approval_allows(project, offer):
    def actions(user):
        return ok(project.request("GET", f"/console{project.session}/handoffs/{offer['id']}", user=user))

    ann, bob = project.member("maintainer"), project.member("maintainer")
    ok(project.decide("accept", offer, user=ann))

    people = project.member("developer"), project.owner, ann, bob
    cards = [actions(each) for each in people]
    assert [each["actions"] for each in cards] == [[], ["reject"], ["reject"], ["accept", "reject"]]
    for each, why in zip(
        cards, ["needs the role maintainer", "You asked for work", "You have approved"], strict=False
    ):
        assert why in each["obstacle"]["text"]


def test_a_context_that_changes_on_the_page_is_not_accepted_by_the_next_click(visit, project, offer):
    ann, bob = project.member("maintainer"), project.member("maintainer")
    page = visit(bob, project.session)
    shown = card(page, offer)
    shows(shown, "Ships <b>it</b>.", "context.version == 0 is not true", "0 of 2 approvals")
    shows(shown, "2 needed, from a maintainer or above who did not ask for work in this session")

    ok(project.decide("accept", offer, {"context": {"version": "two"}, "note": "Newer"}, user=ann))

    shows(shown, "1 of 2 approvals", f"Approved by {ann}“Newer”", f"{ann} amended it. This is revision 2.")
    shows(shown, "version was 1 is now “two”", "the condition context.version == 0 was not true")
    for words in ("not accepted automatically", f"{ann} amended", f"{ann} approved"):
        expect(region(page, "Timeline")).to_contain_text(words)
    button(shown, "Accept").press("Enter")
    expect(shown).to_contain_text("Read it again")
    expect(button(shown, "Accept")).to_be_enabled()
    assert project.read(offer)["status"] == "offered"

    button(shown, "Accept").press("Enter")

    reaches(shown, "active")
    assert project.engine_calls[0].body["context"] == {"version": "two"}


def test_the_terminal_amends_shows_the_approvals_and_accepts_only_a_named_revision(
    stack, project, offer, tmp_path
):
    def terminal(user, *arguments):
        return handoff(*arguments, home=tmp_path, url=stack.url, token=stack.token(user))

    ann, bob, id = project.member("maintainer"), project.member("maintainer"), offer["id"]
    amended = {"version": 2**64, "né": 0.1}
    assert "--context: Invalid JSON" in terminal(ann, "accept", id, "--context", "{version: 2}").stderr

    first = terminal(ann, "accept", id, "--context", json.dumps(amended), "--note", "Newer")

    assert "waits for 1 more person" in first.stdout
    for command in (["inbox"], ["show", id]):
        listed = " ".join(terminal(bob, *command).stdout.split())
        assert f"Approved by {ann}" in listed and "`--revision 2`" in listed
    assert "stale_revision" in terminal(bob, "accept", id).stderr
    assert "is active" in terminal(bob, "accept", id, "--revision", "2").stdout
    assert project.engine_calls[0].body["context"] == amended
