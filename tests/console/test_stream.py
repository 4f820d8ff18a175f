import asyncio
import json
import time
from contextlib import AsyncExitStack, contextmanager
from itertools import islice

import aiohttp
import psycopg
from playwright.sync_api import expect

from service.embedded.process import free_port
from store.events import CHANNEL
from tests.console.browsing import region, visitors
from tests.support import servers
from tests.support.browser import chromium
from tests.support.project import at_once, ok, refusal
from tests.support.waiting import PATIENCE_SECONDS, eventually

# Less than the 20 s after which a stream looks of its own accord, so that only a notice can pass a test.
PROMPTLY = 12


@contextmanager
def stream(project, *, url="", query="", headers=None):
    deployment = project.deployment
    headers = deployment.as_user(project.owner) | (headers or {})
    address = f"{url}{project.session}/events/stream{query}"
    with deployment.http.stream("GET", address, headers=headers, timeout=PROMPTLY) as answer:
        assert answer.headers["content-type"].startswith("text/event-stream")
        yield _events(answer.iter_lines())


def _events(lines):
    fields = {}
    for line in lines:
        name, _, value = line.partition(": ")
        fields[name] = value
        if not line:
            if "data" in fields:
                event = json.loads(fields["data"])
                assert fields["id"] == str(event["seq"])
                yield event
            fields = {}


def test_a_stream_gives_the_past_and_then_the_news_as_the_pages_do(project):
    project.add_rule("Two\nlines,\r\n\ndata: and more")
    with stream(project) as events:
        first = next(events)
        project.offer()
        assert [first, next(events)] == project.events()


def test_large_events_come_in_short_pages_and_none_is_missed(project):
    event = {"type": "chat.message", "actorKind": "agent", "actorId": "po"}
    for size in [250_000] * 7 + [1]:
        ok(project.engine_post("events", **event, payload={"text": "x" * size}))

    first = project.get(f"{project.session}/events")
    rest = ok(project.engine_get("events", afterSeq=first["nextCursor"]))

    assert [[each["seq"] for each in page["items"]] for page in (first, rest)] == [[1, 2, 3, 4, 5], [6, 7, 8]]
    with stream(project) as events:
        assert list(islice(events, 8)) == first["items"] + rest["items"]


def test_last_event_id_outranks_the_query_and_must_be_a_seq(project):
    for _ in range(3):
        project.add_rule()
    with stream(project, query="?afterSeq=1") as events:
        assert next(events)["seq"] == 2
    with stream(project, query="?afterSeq=1", headers={"Last-Event-ID": "2"}) as events:
        assert next(events)["seq"] == 3
    answer = project.request("GET", f"{project.session}/events/stream", headers={"Last-Event-ID": "x"})
    assert refusal(answer) == (400, "invalid_input")


def test_hopping_between_two_api_processes_under_writes_misses_and_repeats_nothing(deploy):
    deployment = deploy()
    urls = [deployment.start("api").url, deployment.start("api", port=free_port()).url]
    project, seen = deployment.project(), []

    def write():
        for _ in range(40):
            project.add_rule()

    def read():
        for hop in range(12):
            resume = {"Last-Event-ID": str(seen[-1]["seq"])} if seen else None
            with stream(project, url=urls[hop % 2], headers=resume) as events:
                seen.extend(islice(events, 10))

    at_once(write, write, write, read)

    assert seen == project.events()
    with stream(project, url=urls[1]) as events:
        assert list(islice(events, 120)) == seen
        project.offer()
        assert next(events)["seq"] == 121


def test_a_viewer_who_loses_their_role_loses_the_stream(project):
    project.add_rule()
    for members in (f"{project.path}/members", f"/workspaces/{project.workspace_id}/members"):
        ok(project.request("PUT", f"{members}/watcher", {"role": "viewer"}))
        with stream(project, headers=project.deployment.as_user("watcher")) as events:
            assert next(events)["seq"] == 1
            ok(project.request("DELETE", f"{members}/watcher"))
            assert list(events) == []
        assert project.request("GET", f"{project.session}/events/stream", user="watcher").status_code == 404


def test_a_stream_ends_with_its_token(project):
    token = project.deployment.token(project.owner, exp=int(time.time()) + 3)
    with stream(project, headers={"Authorization": f"Bearer {token}"}) as events:
        assert list(events) == []


def test_500_streams_all_get_an_event_and_hold_few_database_connections(deploy):
    deployment = deploy()
    deployment.start("api")
    project = deployment.project()

    def connections():
        query = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database()"
        return deployment.sql(f"{query} AND backend_type = 'client backend'")[0]["count"]

    async def watch():
        options = {"connector": aiohttp.TCPConnector(limit=0), "headers": deployment.as_user(project.owner)}
        async with aiohttp.ClientSession(deployment.url, **options) as client, AsyncExitStack() as opened:
            streams = []
            for _ in range(10):
                batch = (client.get(f"{project.session}/events/stream") for _ in range(50))
                streams += await asyncio.gather(*map(opened.enter_async_context, batch))
            rule = project.add_rule()
            for each in streams:
                await each.content.readuntil(rule.encode())
            return len(streams), connections()

    streams, held = asyncio.run(asyncio.wait_for(watch(), PATIENCE_SECONDS))

    # The pool of 8, the listener, and the one that counts.
    assert streams == 500 and held <= 10


def test_an_open_stream_outlives_a_stall_and_a_restart_of_postgres(expendable):
    expendable.start("api")
    project, postgres = expendable.project(), expendable.servers.postgres
    project.add_rule()
    with stream(project) as events, stream(project, query="?afterSeq=1") as others:
        assert next(events)["seq"] == 1
        with psycopg.connect(expendable.settings["database_url"]) as stalling:
            stalling.execute("LOCK TABLE events")
            expendable.sql("SELECT pg_notify(%s, %s)", CHANNEL, f"{project.session_id} wake")
            assert project.request("GET", f"{project.session}/events").status_code == 503
        asyncio.run(postgres.stop())
        eventually(lambda: project.request("GET", project.session).status_code == 503)
        servers.start(postgres)
        eventually(lambda: project.request("GET", project.session).is_success)

        project.add_rule()

        assert next(events)["seq"] == next(others)["seq"] == 2


def test_the_page_catches_up_by_itself_after_its_api_was_killed(deploy):
    deployment = deploy()
    api = deployment.start("api")
    project = deployment.project()
    project.add_rule("Rule 1")
    with chromium() as browser, visitors(browser, deployment) as visit:
        page = visit(project.owner, project.session)
        timeline = region(page, "Timeline")
        expect(timeline).to_contain_text("Live")

        api.crash()
        expect(page.get_by_text("What you see may be out of date.")).to_be_visible()
        deployment.start("api")
        for number in (2, 3):
            project.add_rule(f"Rule {number}")

        expect(timeline).to_contain_text("Live")
        expect(timeline.locator("li bdi")).to_have_text(["Rule 3", "Rule 2", "Rule 1"])
        expect(page.get_by_text("out of date")).to_have_count(0)
