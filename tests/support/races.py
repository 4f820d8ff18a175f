"""Forcing the order of a race: hold a lock in Postgres, see each writer queue for it, and let go.

Postgres grants a lock in the order of asking. A request gives up after 5 s, so wait for nothing else
while one is in line.
"""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from uuid import UUID

import psycopg

from tests.support.waiting import eventually

_BEHIND = """
    WITH RECURSIVE behind(pid) AS (
        SELECT %s::int UNION
        SELECT l.pid FROM pg_locks l, behind
         WHERE NOT l.granted AND behind.pid = ANY(pg_blocking_pids(l.pid)))
    SELECT count(*) - 1 FROM behind"""


class Line:
    """Those who wait for a lock that the test holds, or behind one who does."""

    def __init__(self, pool, watcher, connect, lock):
        self._pool, self._watcher, self._connect, self._lock = pool, watcher, connect, lock
        self._holder = connect()
        self._holder.execute(*lock)

    def __len__(self):
        return self._watcher.execute(_BEHIND, [self._holder.info.backend_pid]).fetchone()[0]

    def until(self, length):
        """For writers that the test does not call: a worker's step, or a request's second transaction."""
        eventually(lambda: len(self) >= length)

    def join(self, call, *args, **options):
        """Makes the call in a thread, and returns its future once it is in line."""
        before, future = len(self), self._pool.submit(call, *args, **options)
        eventually(lambda: future.done() or len(self) > before)
        assert len(self) > before, f"It did not wait for the lock, and gave {future.result()!r}."
        return future

    def advance(self):
        """Lets those now in line commit one transaction each, and holds the lock again."""
        successor = self._connect()
        holding = self.join(successor.execute, *self._lock)
        self._holder.close()
        self._holder = successor
        holding.result()


@contextmanager
def holding(project, statement, *values):
    """Yields the Line for the lock that this takes. At the end it lets go, and waits for the calls."""
    url = project.deployment.settings["database_url"]
    with ThreadPoolExecutor(32) as pool, ExitStack() as exits:
        watcher = exits.enter_context(psycopg.connect(url, autocommit=True))
        yield Line(pool, watcher, lambda: exits.enter_context(psycopg.connect(url)), (statement, values))


def project_held(project):
    """Every write to a project takes this lock first."""
    key = int.from_bytes(UUID(project.id).bytes[8:], signed=True)
    return holding(project, "SELECT pg_advisory_xact_lock(%s)", key)


def in_order(project, *calls):
    """The results of calls that all begin before any has written, and then write in this order."""
    with project_held(project) as line:
        futures = [line.join(call) for call in calls]
    return [future.result() for future in futures]
