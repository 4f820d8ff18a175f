"""Backups of a database that holds more than Handoff, or is not of the embedded version."""

import asyncio
import os
import subprocess
from pathlib import Path
from uuid import uuid4

import psycopg
import pytest
from alembic import command

import migrations
from service.embedded.postgres import Postgres
from store.connecting import connect
from tests.operations.test_backup import fails, succeeds
from tests.support import servers as support
from tests.support.deployment import handoff

OLDER = sorted(Path("/usr/lib/postgresql").glob("1[4-7]/bin/initdb"))
NEIGHBOURS = "CREATE EXTENSION citext SCHEMA public; CREATE SCHEMA shop; CREATE TABLE shop.orders AS SELECT 1"


def sql(url, statement):
    with psycopg.connect(url, autocommit=True) as connection:
        cursor = connection.execute(statement)
        return cursor.fetchall() if cursor.description else None


def filled(url, revision="head"):
    engine = connect(url)
    with engine.begin() as connection:
        command.upgrade(migrations.configure(connection), revision)
    engine.dispose()
    sql(url, "INSERT INTO workspaces (id, name) VALUES (gen_random_uuid(), 'Ours')")
    return url


@pytest.fixture
def run(tmp_path):
    return lambda verb, url: handoff(verb, tmp_path / "backup", home=tmp_path / "home", database_url=url)


@pytest.mark.parametrize(("revision", "theirs"), [("head", "jobs"), ("0001", "invoices")])
def test_only_handoffs_tables_move_and_the_neighbours_stay(servers, run, revision, theirs):
    source, target = filled(servers.new_database(), revision), servers.new_database()
    sql(source, f"{NEIGHBOURS}; CREATE TABLE {theirs} AS SELECT 1")
    sql(target, f"{NEIGHBOURS}; CREATE TABLE zones AS SELECT 1; ALTER EXTENSION citext ADD TABLE zones")

    succeeds(run("backup", source))
    succeeds(run("restore", target))

    found = f"SELECT name, to_regclass('{theirs}') FROM workspaces, shop.orders, zones"
    assert sql(target, found) == [("Ours", None)]


def test_tables_in_a_schema_of_their_own_go_back_into_it(servers, run):
    own = "?options=-csearch_path%3D%22Hand.off%22"
    source, target = servers.new_database(), servers.new_database()
    sql(source, 'CREATE SCHEMA "Hand.off"')
    succeeds(run("backup", filled(source + own)))

    fails(run("restore", target), "belong in the schema 'Hand.off'")
    succeeds(run("restore", target + own))

    assert sql(target, 'SELECT name FROM "Hand.off".workspaces') == [("Ours",)]


def test_a_database_with_tables_that_this_version_may_not_know_is_not_backed_up(servers, run):
    source = filled(servers.new_database())
    sql(source, "UPDATE alembic_version SET version_num = '9999'")
    fails(run("backup", source), "Upgrade it")


@pytest.mark.skipif(not OLDER, reason="needs Debian's package of an older PostgreSQL")
def test_an_older_servers_own_tools_can_read_its_backup(run, tmp_path, monkeypatch):
    programs = OLDER[0].parent
    monkeypatch.setenv("PATH", f"{programs}{os.pathsep}{os.environ['PATH']}")
    server = Postgres(programs, tmp_path / "postgres", uuid4().hex)
    try:
        support.start(server)
        target = support.Servers(server, None).new_database()
        succeeds(run("backup", filled(server.url)))
        listing = [programs / "pg_restore", "--list", tmp_path / "backup" / "database.dump"]
        assert b"workspaces" in subprocess.check_output(listing)
        succeeds(run("restore", target))
        assert sql(target, "SELECT name FROM workspaces") == [("Ours",)]
    finally:
        asyncio.run(server.stop())
