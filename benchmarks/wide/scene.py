"""A project of some size, its user, and a stopwatch."""

import time
from collections import defaultdict
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any, NamedTuple, Self
from uuid import UUID, uuid4

from benchmarks import seeding
from benchmarks.driver import Driver, concurrently
from benchmarks.seeding import Place
from benchmarks.system import System, until


class Size(NamedTuple):
    rules: int
    sessions: int
    events: int
    projects: int

    def scaled(self, percent: int) -> Size:
        return Size(*(max(1, each * percent // 100) for each in self))

    def describe(self) -> str:
        return (
            f"{self.rules:,} rules and as many stories, {self.sessions:,} sessions, {self.events:,} more "
            f"events in one of them, and a user in {self.projects:,} projects, each with an offer waiting"
        )


SMALL = Size(rules=10, sessions=2, events=50, projects=2)
LARGE = Size(rules=5000, sessions=200, events=100_000, projects=500)


class Scene:
    def __init__(self, driver: Driver, size: Size, workspace: UUID, place: Place) -> None:
        self.driver = driver
        self.system = driver.system
        self.size = size
        self.workspace = workspace
        # The project, and its longest session.
        self.place = place
        self.seconds: defaultdict[str, list[float]] = defaultdict(list)

    @classmethod
    async def seeded(cls, system: System, size: Size) -> Self:
        driver = Driver(system)
        workspace = await seeding.workspace(system, driver.user)
        [place] = await seeding.projects(system, workspace, driver.user, 1, size.rules)
        await seeding.sessions(system, [place.project] * (size.sessions - 1), driver.user)
        await seeding.events(system, [place], size.events)
        others = await seeding.projects(system, workspace, driver.user, size.projects - 1)
        await concurrently(lambda each: driver.offer(each, "infra"), [place, *others])

        async def delivered() -> bool:
            return not await system.sql("SELECT 1 FROM outbox LIMIT 1")

        await until(delivered, "the offers' workflows to start")
        await seeding.settle(system)
        return cls(driver, size, workspace, place)

    @asynccontextmanager
    async def timing(self, name: str) -> AsyncIterator[None]:
        await self.system.drain()
        began = time.monotonic()
        yield
        self.seconds[name].append(time.monotonic() - began)

    async def waiting(self) -> dict[str, Any]:
        return await self.driver.offer(self.place, new_agent())

    async def active(self) -> dict[str, Any]:
        return await self._accepted(await self.waiting(), "active")

    async def failed(self) -> dict[str, Any]:
        handoff = await self.waiting()
        self.system.engine.refuses.add(handoff["id"])
        handoff = await self._accepted(handoff, "failed")
        self.system.engine.refuses.remove(handoff["id"])
        return handoff

    async def _accepted(self, handoff: dict[str, Any], stage: str) -> dict[str, Any]:
        path = "/projects/{projectId}/sessions/{sessionId}/handoffs/{id}/accept".format_map(handoff)
        async with self.system.http.post(path, headers=self.driver.as_user, raise_for_status=True) as answer:
            accepted: dict[str, Any] = await answer.json()

        async def has_got_there() -> object:
            query = "SELECT 1 FROM activations WHERE handoff_id = %(id)s AND stage = %(stage)s"
            return await self.system.sql(query, id=handoff["id"], stage=stage)

        await until(has_got_there, f"an accepted handoff to be {stage}")
        return accepted


def new_agent() -> str:
    """An agent that is active in a project takes no more offers there."""
    return f"agent-{uuid4().hex[:8]}"
