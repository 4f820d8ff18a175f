"""The Temporal UI, in Chromium, as an operator uses it."""

import re
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

import pytest
from playwright.sync_api import expect

from tests.support.browser import chromium, new_context
from tests.support.project import ASYNC, ok
from tests.support.waiting import eventually
from tests.support.workflows import Workflow

HOSTILE = "**b** [x](/y) ![i](/z) <b>h</b> `c` &amp; ~~s~~ http://a.invalid a@b.invalid $m$ (c) 1/2 -- \\"


class Ui:
    def __init__(self, page, deployment):
        self.page = page
        root = deployment.settings["temporal_ui_url"]
        self.workflows = f"{root}/namespaces/{deployment.settings['temporal_namespace']}/workflows"
        self._list = f"{root}/api/v1/namespaces/{deployment.settings['temporal_namespace']}/workflows"
        self._http = deployment.http

    def until_listed(self, query, rows):
        """The list lags, and does not refresh itself. Loading a page costs seconds, so this asks its API."""

        def listed():
            return self._http.get(self._list, params={"query": query}).json().get("executions", [])

        eventually(lambda: len(listed()) == rows)

    def filtered(self, query, rows):
        self.until_listed(query, rows)
        self.page.goto(f"{self.workflows}?query={quote(query)}")
        found = self.page.get_by_role("row").filter(has_text="handoff-")
        expect(found).to_have_count(rows)
        return found

    def show_columns(self):
        self.page.get_by_test_id("workflows-summary-table-configuration-button").click()
        for action in ("Remove Run ID", "Remove Type", "Remove End", "Add HandoffTo", "Add HandoffState"):
            self.page.get_by_role("button", name=f"{action} column").click()
        self.page.reload()

    def open(self, handoff, tab):
        self.page.goto(f"{self.workflows}/{handoff['workflowId']}")
        self.page.get_by_role("tab", name=tab).click()

    def labels(self, handoff):
        """The summary and the current details, which the UI renders as Markdown, each in a frame."""
        self.open(handoff, "User Metadata")
        frames = self.page.locator("iframe")
        expect(frames).to_have_count(2)
        return [frame.content_frame.locator("main") for frame in frames.all()]

    def details(self, handoff):
        """A workflow that the engine started has no summary, unless the engine gave one."""
        self.open(handoff, "User Metadata")
        return self.page.locator("iframe").last.content_frame.locator("main")


@pytest.fixture(scope="module")
def context(stack):
    """One for all tests, so that the UI's scripts are fetched and compiled once."""
    with chromium() as browser:
        yield new_context(browser, reduced_motion="reduce")


@pytest.fixture
def ui(context, stack):
    with context.new_page() as page:
        yield Ui(page, stack)


def test_the_list_shows_target_and_state_and_is_filtered_by_each_search_attribute(ui, project):
    waiting, active = project.offer("arquiteto"), project.activate("staff")
    ours = f'HandoffProject="{project.id}"'
    expect(ui.filtered(f'{ours} AND HandoffState="active"', 1)).to_contain_text(active["workflowId"])
    ui.filtered(ours, 2)
    ui.show_columns()
    row = ui.filtered(f'{ours} AND HandoffTo="arquiteto"', 1)
    expect(row).to_contain_text(re.compile(f"{waiting['workflowId']}.*arquiteto.*offered", re.DOTALL))


def test_a_waiting_offer_says_what_it_waits_for(ui, project):
    project.add_rule()
    offer = project.offer("arquiteto")
    ui.until_listed(f'HandoffProject="{project.id}"', 1)
    summary, details = ui.labels(offer)
    expect(summary).to_have_text("PO → Arquiteto")
    expect(details).to_contain_text("Waits for a person, because some business rules are cited by no story.")


def test_an_awaited_handoff_says_that_it_waits_for_its_agent_and_then_how_that_ended(ui, project):
    with ThreadPoolExecutor() as thread:  # This one runs the browser's event loop.
        offer = thread.submit(lambda: Workflow.offer(project, waitFor="completed").state()).result()
    handoff = ok(project.decide("accept", offer))
    ours = f'HandoffProject="{project.id}"'
    ui.until_listed(f'{ours} AND HandoffState="active" AND ExecutionStatus="Running"', 1)
    details = ui.details(handoff)
    expect(details).to_contain_text("PO → Staff")
    expect(details).to_contain_text(re.compile("Waits for the agent.s report. Signal stop to end it."))

    ok(project.report(project.read(handoff), "complete", output="Done"))

    ui.until_listed(f'{ours} AND HandoffState="completed" AND ExecutionStatus="Completed"', 1)
    expect(ui.details(handoff)).to_contain_text("and Staff has completed.")


def test_a_failing_step_shows_its_attempts_and_last_error(ui, project):
    project.engine_answers(503)
    handoff = ok(project.decide("accept", project.offer(), headers=ASYNC))
    try:
        ui.until_listed(f'HandoffProject="{project.id}" AND HandoffState="activating"', 1)
        expect(ui.labels(handoff)[1]).to_contain_text("Waits for the engine.")
        ui.page.get_by_role("tab", name="Pending Activities").click()
        expect(ui.page.get_by_text("The engine answered HTTP 503.").first).to_be_visible()
        expect(ui.page.get_by_text(re.compile(r"\b([2-9]|\d\d+) of Unlimited"))).to_be_visible()
    finally:
        project.engine_answers(202)


def test_markdown_in_an_agent_s_id_or_a_note_stays_text(ui, project):
    offer = project.offer(HOSTILE, "- # 1. x")
    ok(project.decide("reject", offer, {"note": f"{HOSTILE}\n\n# h\n- l\n| a |\n|---|"}))
    ui.until_listed(f'HandoffProject="{project.id}" AND HandoffState="rejected"', 1)
    summary, details = ui.labels(offer)
    expect(summary).to_have_text(f"- # 1. x → {HOSTILE}"[:80] + "…")
    expect(details).to_contain_text(f"The offer to {HOSTILE}, an agent that the pipeline does not list, was")
    expect(details).to_contain_text(f"{HOSTILE} # h - l | a | |---|")
    tags = "main => [...main.querySelectorAll('*')].map(each => each.localName)"
    assert (summary.evaluate(tags), details.evaluate(tags)) == (["p"], ["p", "strong", "p"])


@pytest.mark.parametrize("character", ["\\", "😀", '"', "1/"])
def test_temporal_takes_the_summary_of_the_longest_names(ui, project, character):
    project.offer((character * 100)[:100], (character * 99)[:99])
    ui.until_listed(f'HandoffProject="{project.id}"', 1)


def test_a_link_from_another_site_opens_a_workflow_to_signal_or_terminate(ui, project):
    signalled, terminated = project.offer("staff"), project.offer("qa")
    ui.until_listed(f'HandoffProject="{project.id}"', 2)
    page = ui.page

    def act_on(offer, action, host):
        page.goto(f"{project.deployment.url}/healthz")
        link = f"{ui.workflows.replace('127.0.0.1', host)}/{offer['workflowId']}"
        page.evaluate("link => { location = link }", link)
        page.get_by_role("button", name="More Actions").click()
        page.get_by_role("menuitem", name=action).click()
        return page.get_by_role("dialog")

    dialog = act_on(signalled, "Send a Signal", "127.0.0.1")
    dialog.locator("button:has(#signal-select)").click()
    dialog.get_by_role("option", name="withdraw").click()
    dialog.get_by_role("button", name="Submit").click()
    project.until(signalled, "withdrawn")
    act_on(terminated, "Terminate", "localhost").get_by_role("button", name="Terminate").click()
    assert "terminated" in project.until(terminated, "withdrawn")["note"]


def test_a_page_of_another_site_reads_nothing(ui, project):
    url = f"{project.deployment.settings['temporal_ui_url']}/api/v1/namespaces"
    page = ui.page
    page.goto(f"{project.deployment.url}/healthz")
    with page.expect_response(url) as answer:
        page.evaluate("url => { new Image().src = url }", url)
    assert answer.value.status == 403
