from playwright.sync_api import expect

from domain.links import provisioning_page
from tests.console.browsing import (
    button,
    card,
    confirm,
    look_again,
    lose_the_answer,
    press,
    reaches,
    region,
    shows,
    until_held,
)
from tests.support.project import ASYNC, ok
from tests.support.waiting import eventually

EXECUTIONS = "SELECT stage FROM activations WHERE project_id = %s AND kind = 'execution'"


def test_activate_is_inert_until_the_repository_is_provisioned(visit, project):
    project.add_module_map("loans")
    page = visit(project.owner, project.path)
    execution = region(page, "Execution")
    activate = button(execution, "Activate")
    expect(activate).to_be_disabled()
    refusal = project.post(f"{project.path}/execution/activate").json()["message"]
    expect(execution).to_contain_text(refusal)
    activate.click(force=True)

    execution.get_by_role("link", name="Open the provisioning page").click()
    expect(page).to_have_url(provisioning_page(project.id))
    button(page, "Create repository").click()
    expect(region(page, "Bootstrap")).to_contain_text("Create the qa branch: done")
    assert project.repository_path.is_dir() and not project.engine_calls

    page.get_by_role("link", name="Overview").click()
    execution.get_by_label("Budget").fill("2.5")
    activate.click()
    expect(execution.get_by_role("alert")).to_contain_text("whole number")
    execution.get_by_label("Budget").fill(" 2,000,000 ")
    page.keyboard.press("Enter")
    expect(execution.get_by_text("Active", exact=True)).to_be_visible()
    expect(button(execution, "Activate again…")).to_be_enabled()
    page.keyboard.press("Enter")
    expect(button(page.get_by_role("dialog"), "Cancel")).to_be_focused()
    page.keyboard.press("Enter")
    expect(button(execution, "Activate again…")).to_be_enabled()
    assert len(project.deployment.sql(EXECUTIONS, project.id)) == 1
    assert [call.body["taskBudgetMicros"] for call in project.engine_calls] == [2_000_000]

    # What the engine has not taken is not shown as running, and a second start hides no outage.
    project.engine_answers(503)
    project.add_module_map("fines")
    look_again(page)
    shows(execution.get_by_role("group", name="Activating would send"), "fines")
    for budget in (5, 7):
        ok(project.post(f"{project.path}/execution/activate", {"taskBudgetMicros": budget}, headers=ASYNC))
    shows(execution.get_by_role("group", name="Being sent"), "fines", "5 micros", "HTTP 503")
    shows(execution, "Stuck", "7 micros")
    shows(execution.get_by_role("group", name="The engine runs"), "loans", "2,000,000 micros")
    project.engine_answers(202)


def test_the_same_key_activates_execution_once(project):
    project.add_module_map()
    ok(project.post(f"{project.path}/git/local/repository"))

    for _ in range(2):
        ok(project.post(f"{project.path}/execution/activate", headers={"Idempotency-Key": "once"}))
        eventually(lambda: project.deployment.sql(EXECUTIONS, project.id)[0]["stage"] == "active")

    assert len(project.deployment.sql(EXECUTIONS, project.id)) == 1


def test_a_lost_answer_opens_one_session_and_leaves_no_error_behind(visit, project):
    page = visit(project.owner, project.path)
    sessions = region(page, "Sessions")
    lose_the_answer(page, "**/sessions")
    page.get_by_label("Name of a new session").fill("Once")

    page.keyboard.press("Enter")
    shows(sessions, "Once")
    expect(button(page, "Open session")).to_be_enabled()
    expect(sessions.get_by_role("alert")).to_have_count(0)
    page.keyboard.press("Enter")

    expect(page.get_by_role("heading", name="Once")).to_be_visible()
    assert [each["name"] for each in project.get(f"{project.path}/sessions")["items"]] == [None, "Once"]


def test_not_known_yet_is_never_shown_as_none(visit, project):
    page, held = visit(project.owner), []
    page.route(f"**/console{project.path}?*", lambda route: held.append(route))
    page.goto(f"/#{project.path}")
    until_held(page, held)
    expect(page.get_by_role("main")).to_have_text("Loading…")

    held[0].abort()
    expect(page.get_by_role("main")).to_contain_text("Nothing is known yet.")
    expect(page.get_by_role("main")).not_to_contain_text("repository")

    page.unroute_all()
    button(page, "Try again now").click()
    expect(region(page, "Repository")).to_contain_text("no repository yet")


def test_dev_leads_card_has_the_shortcut_only_while_it_can_work(visit, project):
    page = visit(project.owner, project.session)
    shown = card(page, project.offer("dev-lead"))
    expect(shown).to_contain_text("Accepting creates the repository, then starts Dev Lead.")
    expect(button(shown, "Activate execution")).to_have_count(0)

    button(shown, "Accept").dblclick()
    reaches(shown, "active")
    shows(shown, "once an agent has written the module map")
    expect(button(shown, "Activate execution")).to_have_count(0)
    project.add_module_map()
    look_again(page)
    button(shown, "Activate execution").click()

    expect(region(page, "Execution").get_by_text("Active", exact=True)).to_be_visible()
    assert [call.path.split("/")[-2] for call in project.engine_calls] == ["agent", "execution"]


def test_a_failed_bootstrap_is_shown_and_adopting_is_the_way_out(visit, project):
    project.repository_path.parent.mkdir(exist_ok=True)
    project.repository_path.write_text("A file is in the way.")
    offer = project.offer("arquiteto")
    ok(project.decide("accept", offer, headers={"Prefer": "respond-async"}))
    error = eventually(lambda: project.get(f"{project.path}/git/bootstrap")["lastError"])
    page = visit(project.owner, provisioning_page(project.id))
    shows(region(page, "Bootstrap"), f"Last failure: {error}", str(project.repository_path))
    assert (
        project.get(f"/console{project.path}/provisioning", user=project.member("developer"))["folder"]
        is None
    )

    page.get_by_label("Provider").select_option("github")
    page.get_by_label("Name").fill("no slash")
    button(page, "Adopt").click()
    expect(region(page, "Adopt one that exists")).to_contain_text("must be owner/name")
    page.get_by_label("Name").fill("library/loans ")
    button(page, "Adopt").click()

    expect(region(page, "Repository")).to_contain_text("github.com/library/loans.git")
    expect(region(page, "Repository")).to_contain_text("BranchNot given")


def test_only_an_adopted_repository_is_forgotten_and_another_can_then_be_adopted(visit, project):
    ok(project.post(f"{project.path}/git/github/repository/adopt", {"externalId": "library/wrong"}))
    page = visit(project.owner, provisioning_page(project.id))

    button(page, "Forget…").click()
    confirm(page, "Forget it")
    page.get_by_label("Provider").select_option("gitlab")
    page.get_by_label("owner/name or address").fill("https://gitlab.com/library/loans")
    page.get_by_label("Default branch").fill(" trunk ")
    page.keyboard.press("Enter")

    shows(region(page, "Repository"), "gitlab.com/library/loans.git", "Branchtrunk")
    press(button(page, "Forget…"))
    confirm(page, "Forget it")
    press(button(page, "Create repository"))
    expect(region(page, "Repository")).to_contain_text("Branchmain")
    shows(region(page, "Repository"), f"Clone{project.deployment.url}/git/{project.id}.git")
    expect(button(page, "Forget…")).to_have_count(0)


def test_the_backlog_names_the_rules_that_no_story_cites(visit, project):
    project.add_story(project.add_rule("Covered"))
    project.add_rule("Loans last 21 days")

    backlog = region(visit(project.owner, project.path), "Backlog")

    expect(backlog).to_contain_text("Stories cover 1 of 2 business rules.")
    expect(backlog.get_by_role("listitem")).to_have_text(["Loans last 21 days"])


def test_a_large_context_is_loaded_only_on_request(visit, project):
    offer = project.offer(context={"text": "word " * 100_000 + "the end"})
    assert len(project.request("GET", "/console/inbox").content) < 3000
    shown = card(visit(project.owner), offer)

    button(shown, "Load the large context").click()

    expect(shown).to_contain_text("the end")


def test_more_tabs_than_a_browser_has_connections_all_stay_current(visit, project):
    tabs = [visit(project.owner, project.session)]
    for _ in range(6):
        expect(region(tabs[-1], "Timeline")).to_contain_text("Live")
        tabs.append(tabs[0].context.new_page())
        tabs[-1].goto(f"/#{project.session}")

    offer = project.offer()

    for tab in tabs:
        reaches(card(tab, offer), "offered")
