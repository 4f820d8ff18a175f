"""Statements are compiled once, prepared, and held back until an answer is needed. None of that may show."""

import asyncio
from contextlib import closing
from uuid import uuid4

import psycopg
import pytest
from sqlalchemy import Text, bindparam, func, insert, literal, select, text

from domain.errors import NotFound
from service import pipeline_file
from store import connecting
from store.database import Database, DatabaseFault
from store.schema import workspaces
from store.transaction import Tx, is_among

ADD = insert(workspaces)
NAMES = select(workspaces.c.name).order_by(workspaces.c.position)
BACKEND = select(func.pg_backend_pid())


@pytest.fixture
def database(servers):
    with closing(Database(servers.new_migrated_database(), pipeline_file.load(None), size=2)) as database:
        yield database


def add(tx, *names):
    for name in names:
        tx.execute(ADD, id=uuid4(), name=name)


def names(tx):
    return [row.name for row in tx.all(NAMES)]


async def test_writes_are_seen_by_the_next_read_and_commit_without_one(database):
    def work(tx):
        add(tx, "a", "b")
        seen = names(tx)
        add(tx, "c")
        return seen

    assert await database.write(work) == ["a", "b"]
    assert await database.read(names) == ["a", "b", "c"]


@pytest.mark.parametrize("sent", [False, True])
async def test_a_refusal_leaves_no_write_for_the_next_transaction_to_commit(database, sent):
    def work(tx):
        add(tx, "refused")
        if sent:
            names(tx)
        raise NotFound("project")

    with pytest.raises(NotFound):
        await database.write(work)
    await database.write(add, "kept")

    assert await database.read(names) == ["kept"]


async def test_the_last_write_failing_undoes_all_and_the_connection_goes_on(database):
    backend = await database.read(Tx.scalar, BACKEND)

    def work(tx):
        add(tx, "first", None)
        tx.execute(NAMES)  # Postgres skips it, so it is never prepared.

    with pytest.raises(DatabaseFault, match="NotNullViolation"):
        await database.write(work)
    await database.write(add, "kept")

    assert await database.read(names) == ["kept"]
    assert await database.read(Tx.scalar, BACKEND) == backend


async def test_statements_of_one_shape_keep_their_own_values(database):
    await database.write(add, "a", "b", "c")

    for wanted in (["a"], ["b", "c"], []):
        query = NAMES.where(is_among(workspaces.c.name, wanted))
        assert [row.name for row in await database.read(Tx.all, query)] == wanted
    for number in (1, 2**15, 2**30, 2):
        assert await database.read(Tx.scalar, select(literal(number))) == number


async def test_a_trip_that_is_large_in_both_directions_does_not_block(database):
    echo, large = select(bindparam("said", type_=Text)), "é%s$1" * 200_000

    def work(tx):
        for _ in range(16):
            tx.execute(echo, said=large)
        return tx.scalar(echo, said=large)

    assert await database.write(work) == large


async def test_a_connection_keeps_only_so_many_prepared_statements(database, monkeypatch):
    monkeypatch.setattr(connecting, "_MOST_PREPARED", 5)
    for number in range(20):
        assert await database.read(Tx.scalar, text(f"SELECT {number}")) == number

    assert await database.read(Tx.scalar, text("SELECT count(*) FROM pg_prepared_statements")) <= 6


async def test_a_write_on_a_connection_that_the_server_has_ended_is_made_once_on_another(database):
    backend = await database.read(Tx.scalar, BACKEND)
    with psycopg.connect(database.url) as other:
        other.execute("SELECT pg_terminate_backend(%s, 10000)", [backend])

    await database.write(add, "once")

    assert await database.read(names) == ["once"]


@pytest.mark.parametrize("kind", ["rows", "writes"])
async def test_a_long_transaction_lets_others_have_the_event_loop(database, kind):
    done, seen = [], set()

    def work(tx):
        many = select(func.generate_series(1, 1000))
        for row in tx.each(many) if kind == "rows" else tx.all(many):
            done.append(row)
            add(tx, *["a"] * (kind == "writes"))

    working = asyncio.create_task(database.write(work))
    while not working.done():
        seen.add(len(done))
        await asyncio.sleep(0)

    assert (working.result(), len(done)) == (None, 1000) and len(seen) >= 40
