"""A deployment of its own, so that the other tests do not wade through these rows."""

import pytest
from playwright.sync_api import expect

from tests.console.browsing import button, look_again, press, region, visitors
from tests.support.browser import chromium
from tests.support.deployment import Deployment

_ROWS = """
WITH made AS (
    INSERT INTO projects (id, workspace_id, name)
    SELECT gen_random_uuid(), '{workspace}', 'Orçamento ' || n FROM generate_series(1, 499) n
    RETURNING id, name
), opened AS (
    INSERT INTO sessions (id, project_id, kind, created_by)
    SELECT gen_random_uuid(), id, 'chat', 'someone' FROM made RETURNING id, project_id
)
INSERT INTO handoffs (
    id, workflow_id, project_id, session_id, from_agent, to_agent, manual, outcome, context, search_text
)
SELECT opened.id, 'handoff-' || opened.id, project_id, opened.id, 'po', 'staff', true, 'criado',
       json_build_object('text', repeat('x', 50000)), replace(name, 'Orçamento ', 'orçamento-')
FROM opened JOIN made ON made.id = project_id;
INSERT INTO sessions (id, project_id, kind, created_by)
SELECT gen_random_uuid(), '{project}', 'chat', 'someone' FROM generate_series(1, 199);
INSERT INTO business_rules (id, project_id, title)
SELECT gen_random_uuid(), '{project}', 'Rule ' || n FROM generate_series(1, 5000) n;
INSERT INTO events (session_id, seq, id, type, actor, payload)
SELECT '{session}', n, gen_random_uuid(), 'note.' || n, json_build_object('kind', 'agent', 'id', 'po'),
       json_build_object('n', n) FROM generate_series(1, 100000) n;
ANALYZE
"""


@pytest.fixture(scope="module")
def large(servers, tmp_path_factory):
    with Deployment(tmp_path_factory.mktemp("large"), servers) as deployment:
        deployment.start("api")
        project = deployment.project()
        ids = {"workspace": project.workspace_id, "project": project.id, "session": project.session_id}
        deployment.sql(_ROWS.format(**ids))
        with chromium() as browser, visitors(browser, deployment) as visit:
            yield project, visit


def test_every_page_reads_little_however_large_the_project(large):
    project, _ = large
    lists = "/inbox?limit=25", "/history", "/projects"
    for path in (*lists, project.path, project.session, f"{project.session}/timeline"):
        answer = project.request("GET", f"/console{path}")
        assert answer.is_success and len(answer.content) < 40_000, path


def test_the_terminals_inbox_has_every_offer_in_the_order_of_the_pages(large):
    project, _ = large
    paged, cursor = [], ""
    while cursor is not None:
        page = project.get(f"/console/inbox?limit=200&cursor={cursor}")
        paged, cursor = paged + page["items"], page["nextCursor"]

    entries = project.get("/console/inbox/entries")

    assert len(entries) == 499
    assert all(entry.items() <= card.items() for entry, card in zip(entries, paged, strict=True))


def test_a_long_session_shows_its_latest_events_and_earlier_ones_on_request(large):
    project, visit = large
    timeline = region(visit(project.owner, project.session), "Timeline")
    lines = timeline.get_by_role("listitem")
    expect(lines).to_have_count(100)
    expect(lines.first).to_contain_text("PO logged note.100000.")

    button(timeline, "Show earlier (99,900 left)").click()

    expect(lines).to_have_count(200)
    expect(lines.last).to_contain_text("PO logged note.99801.")


def test_long_lists_are_paged_and_can_be_searched(large):
    project, visit = large
    page = visit(project.owner)
    expect(page.get_by_text("499 offers wait for a decision.")).to_be_visible()
    first = page.get_by_role("article").first.get_attribute("id")
    page.get_by_role("link", name="Next").click()
    for _ in ("turned", "reloaded"):
        expect(page.get_by_text("26–50 of 499")).to_be_attached()
        expect(page.get_by_role("article").first).to_be_in_viewport()
        expect(page.locator(f"#{first}")).to_have_count(0)
        page.reload()
    page.get_by_role("link", name="Previous").click()
    expect(page.locator(f"#{first}")).to_be_visible()

    page.get_by_label("Search the inbox").fill(" ORÇAMENTO 377")
    expect(page.get_by_role("article")).to_have_count(1)
    page.reload()
    expect(page.get_by_role("article")).to_contain_text(["Orçamento 377"])
    expect(page.get_by_label("Search the inbox")).to_have_value(" ORÇAMENTO 377")
    page.go_back()
    expect(page.get_by_role("article")).to_have_count(25)

    page.get_by_role("link", name="Projects").click()
    page.get_by_label("Find a project").fill(" ORCAMENTO 499")
    expect(page.get_by_role("listitem")).to_have_count(1)
    page.get_by_label("Find a project").fill("library")
    page.get_by_role("link", name="Library loans").click()

    for name, left in (("Backlog", "4,990"), ("Sessions", "190")):
        button(region(page, name), f"Show more ({left} left)").click()
        expect(region(page, name).get_by_role("listitem")).to_have_count(50)


def test_the_history_pages_both_ways_with_nothing_missed(large):
    project, _ = large
    pages = [project.get("/console/history?limit=200")]
    while cursor := pages[-1]["nextCursor"]:
        pages.append(project.get(f"/console/history?limit=200&cursor={cursor}"))

    assert len({each["id"] for page in pages for each in page["items"]}) == 499
    assert [page["previousCursor"] for page in pages] == [None, "", pages[0]["nextCursor"]]


def test_a_timeline_that_missed_many_events_keeps_what_it_had(large):
    project, visit = large
    project = project.in_new_session()

    def log(first, last):
        project.deployment.sql(
            """INSERT INTO events (session_id, seq, id, type, actor, payload)
            SELECT %s, n, gen_random_uuid(), 'note.' || n, '{"kind": "agent", "id": "po"}', '{}'
            FROM generate_series(%s::int, %s::int) n""",
            *(project.session_id, first, last),
        )

    log(1, 1)
    page = visit(project.owner, project.session)
    lines = region(page, "Timeline").locator("li:has(time)")
    expect(lines).to_have_count(1)
    log(2, 150)
    look_again(page)
    expect(lines).to_have_count(150)

    log(151, 700)
    look_again(page)
    press(button(page, "Show 450 missed events"))

    expect(button(page, "Show 350 missed events")).to_be_visible()
    expect(lines.last).to_contain_text("PO logged note.1.")
