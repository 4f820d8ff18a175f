from playwright.sync_api import expect

from domain.links import provisioning_page
from tests.console.browsing import button, card, reaches, region, until_held
from tests.support.project import ok
from tests.support.waiting import eventually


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

    page.get_by_role("link", name="Back to the project").click()
    execution.get_by_label("Budget").fill("2.5")
    activate.click()
    expect(execution.get_by_role("alert")).to_contain_text("whole number")
    execution.get_by_label("Budget").fill(" 2,000,000 ")
    activate.click()
    expect(execution.get_by_text("Active", exact=True)).to_be_visible()
    assert [call.body["taskBudgetMicros"] for call in project.engine_calls] == [2_000_000]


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


def test_dev_leads_card_has_the_shortcut_only_once_there_is_a_repository(visit, project):
    project.add_module_map()
    page = visit(project.owner, project.session)
    shown = card(page, project.offer("dev-lead"))
    expect(shown).to_contain_text("Accepting creates the repository, then starts Dev Lead.")
    expect(button(shown, "Activate execution")).to_have_count(0)

    button(shown, "Accept").dblclick()
    reaches(shown, "active")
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
    expect(region(page, "Bootstrap")).to_contain_text(f"Last failure: {error}")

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
    page.on("dialog", lambda question: question.accept())

    button(page, "Forget…").click()
    page.get_by_label("Provider").select_option("gitlab")
    page.get_by_label("owner/name or address").fill("https://gitlab.com/library/loans")
    page.get_by_label("Default branch").fill(" trunk ")
    page.keyboard.press("Enter")

    expect(region(page, "Repository")).to_contain_text("gitlab.com/library/loans.gitBranchtrunk")
    button(page, "Forget…").press("Enter")
    button(page, "Create repository").press("Enter")
    expect(region(page, "Repository")).to_contain_text("Branchmain")
    expect(button(page, "Forget…")).to_have_count(0)


def test_the_backlog_names_the_rules_that_no_story_cites(visit, project):
    project.add_story(project.add_rule("Covered"))
    project.add_rule("Loans last 21 days")

    backlog = region(visit(project.owner, project.path), "Backlog")

    expect(backlog).to_contain_text("Stories cover 1 of 2 business rules.")
    expect(backlog.get_by_role("listitem")).to_have_text(["Loans last 21 days"])


def test_a_large_context_is_loaded_only_on_request(visit, project):
    offer = project.offer(context={"text": "word " * 100_000 + "the end"})
    assert len(project.request("GET", "/console/inbox").content) < 2000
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
