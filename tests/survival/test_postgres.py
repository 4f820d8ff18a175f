"""Postgres is up, but a lock is held, connections go silent, or it takes no writes."""

import asyncio
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import replace
from uuid import UUID

import psycopg
import pytest
from psycopg.conninfo import conninfo_to_dict
from sqlalchemy import text
from temporalio.testing import ActivityEnvironment

from service import pipeline_file
from service.connections import open_database
from service.settings import Settings
from store import database as database_module
from store import outbox
from store.connecting import address
from store.database import Database, DatabaseUnavailable
from store.transaction import Tx
from tests.support.project import at_once, ok, refusal
from tests.support.races import project_held
from tests.support.relay import Relay
from tests.support.waiting import PATIENCE_SECONDS, eventually
from tests.support.workflows import Workflow
from tests.survival.mishaps import alter

UNAVAILABLE = (503, "database_unavailable")


LISTENERS = "SELECT pid FROM pg_stat_activity WHERE datname = current_database() AND query ~ '^SHOW tr'"


@pytest.fixture
def deployment(deploy):
    return deploy()


def timed(call):
    began = time.monotonic()
    return call(), time.monotonic() - began


def by_way_of(deployment, *ports):
    url, real = deployment.settings["database_url"], f"127.0.0.1:{deployment.servers.postgres.port}"
    return url.replace(real, ",".join(f"127.0.0.1:{port}" for port in ports))


def opened(url):
    return closing(Database(url, pipeline_file.load(None)))


def test_held_projects_get_503_and_store_nothing_while_another_goes_on(stack):
    *held, other = (stack.project() for _ in range(4))
    listening = eventually(lambda: stack.sql(LISTENERS))
    with ThreadPoolExecutor(18) as pool, ExitStack() as locks:
        lines = [locks.enter_context(project_held(each)) for each in held]
        blocked = [pool.submit(timed, each.try_offer) for each in held * 6]
        eventually(lambda: sum(map(len, lines)) >= 4)
        at_once(*[other.add_rule] * 6)
        other.offer()
        assert not any(each.done() for each in blocked)
        answers = [each.result() for each in blocked]
    assert {refusal(answer) for answer, _ in answers} == {UNAVAILABLE}
    assert min(seconds for _, seconds in answers) < 5
    assert stack.sql(LISTENERS) == listening  # Seconds with no news are not silence.
    for each in held:
        each.add_rule()  # Behind whatever still waited for the lock.
        assert each.event_types() == []


def test_a_held_projects_workflows_leave_the_worker_to_others_and_go_on_later(stack):
    held, other = stack.project(), stack.project()
    with project_held(held) as line:
        for number in range(40):  # More than the worker has slots for.
            Workflow.offer(held, f"agent-{number}")
        line.until(4)
        other.activate()
    eventually(lambda: len(held.events("handoff.offered")) == 40)


async def test_a_local_activity_gives_up_its_slot_and_does_not_queue_behind_a_held_lock(project):
    def write(*, is_local):
        activity = ActivityEnvironment()
        activity.info = replace(activity.info, is_local=is_local)
        return asyncio.create_task(activity.run(database.write, Tx.lock, UUID(project.id)))

    with closing(open_database(Settings(**project.deployment.settings))) as database:
        with project_held(project) as line:
            ordinary = [write(is_local=False) for _ in range(8)]
            await asyncio.to_thread(eventually, lambda: len(line) >= 4 and database._lines.lines)
            with pytest.raises(DatabaseUnavailable, match="holds a lock"):
                await write(is_local=True)
            assert not any(each.done() for each in ordinary)
        await asyncio.gather(*ordinary)


def test_more_writes_to_one_project_than_there_are_connections_all_succeed(project):
    at_once(*[project.add_rule] * 30)
    assert len(project.events()) == 30


async def test_work_that_ran_out_of_time_is_not_committed(deployment, monkeypatch):
    monkeypatch.setattr(database_module, "_WORK_SECONDS", 0.3)
    with opened(deployment.settings["database_url"]) as database, pytest.raises(DatabaseUnavailable):
        await database.write(lambda tx: tx.execute(text("CREATE TABLE late AS SELECT 1 FROM pg_sleep(0.4)")))
    assert deployment.sql("SELECT to_regclass('late') AS found") == [{"found": None}]


async def test_a_wait_for_a_whole_table_does_not_hold_up_the_writers_behind_it(deployment):
    url, write = deployment.settings["database_url"], "LOCK outbox IN ROW EXCLUSIVE MODE"
    with opened(url) as database, psycopg.connect(url) as frozen:
        frozen.execute(write)
        mending = asyncio.create_task(database.write(outbox.put_missing, {"a": True}))
        waiting = "SELECT FROM pg_locks WHERE NOT granted AND relation = 'outbox'::regclass"
        await asyncio.to_thread(eventually, lambda: frozen.execute(waiting).rowcount, 3)
        await asyncio.to_thread(deployment.sql, f"BEGIN; SET lock_timeout = '1s'; {write}; COMMIT")
        frozen.rollback()
        await mending
    assert len(deployment.sql("SELECT FROM outbox")) == 1


def test_silent_connections_are_left_for_the_next_host_and_do_not_hold_up_an_exit(deployment, servers):
    with Relay(servers.postgres.port) as first, Relay(servers.postgres.port) as second:
        api = deployment.start("api", database_url=by_way_of(deployment, first.port, second.port))
        project = deployment.project()
        at_once(*[project.add_rule] * 8)

        first.go_silent()
        began = time.monotonic()
        assert UNAVAILABLE[0] in {each.status_code for each in at_once(*[project.try_offer] * 8)}
        eventually(lambda: project.try_offer().is_success and len(deployment.sql(LISTENERS)) == 2, 15)
        assert time.monotonic() - began < 15

        second.go_silent()
        code, seconds = timed(api.stop)
        assert code == 0 and seconds < 15


async def test_a_host_that_takes_longer_to_reach_than_a_request_waits_is_used_by_later_ones(
    deployment, servers
):
    with ExitStack() as exits:
        silent = [exits.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(3)]
        url = by_way_of(deployment, *(each.getsockname()[1] for each in silent), servers.postgres.port)
        database = exits.enter_context(opened(url))
        with pytest.raises(DatabaseUnavailable):
            await database.read(Tx.scalar, text("SELECT 1"))
        connected = "SELECT FROM pg_stat_activity WHERE datname = current_database() AND state = 'idle'"
        await asyncio.to_thread(eventually, lambda: deployment.sql(connected + " AND query = 'SELECT 1'"), 15)

        assert await database.read(Tx.scalar, text("SELECT 2")) == 2


def test_a_read_only_spell_and_a_full_disk_give_503_and_work_resumes(deployment):
    running = deployment.start("up")
    project = deployment.project()
    offer = project.offer()

    def obstacle():
        return deployment.http.get("/readyz").json().get("message")

    alter(deployment, "SET default_transaction_read_only = on")
    eventually(lambda: obstacle() == "The database is read-only.")
    assert refusal(project.decide("accept", offer)) == UNAVAILABLE
    assert project.read(offer)["status"] == "offered"

    alter(deployment, "RESET default_transaction_read_only", end_sessions=False)
    eventually(lambda: obstacle() is None)
    ok(project.decide("accept", offer))
    project.until(offer, "active")

    deployment.sql(
        "CREATE FUNCTION no_room() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE disk_full; END';"
        "CREATE TRIGGER no_room BEFORE INSERT ON events EXECUTE FUNCTION no_room()"
    )
    assert refusal(project.try_offer("qa")) == UNAVAILABLE
    assert obstacle() == "The database's disk is full."
    assert running.poll() is None


def test_a_schema_that_could_not_be_checked_at_the_start_is_checked_before_any_work(deployment):
    deployment.sql("UPDATE alembic_version SET version_num = '9999'")
    alter(deployment, "ALLOW_CONNECTIONS false")
    worker, api = deployment.start("worker"), deployment.start("api")
    eventually(lambda: "worker.waiting" in worker.output)

    alter(deployment, "ALLOW_CONNECTIONS true")

    for process in (api, worker):
        assert process.wait(PATIENCE_SECONDS) == 1 and "Upgrade it" in process.output
    assert "service.started" not in worker.output


def test_what_the_url_says_is_kept_and_several_hosts_mean_the_writable_one():
    def chosen(url):
        options = conninfo_to_dict(address(url))
        return options["connect_timeout"], options["target_session_attrs"]

    assert chosen("postgresql://a/db") == ("2", "primary")
    assert chosen("postgresql://a,b/db?connect_timeout=9") == ("9", "read-write")
    assert chosen("postgresql://a,b/db?target_session_attrs=primary") == ("2", "primary")
