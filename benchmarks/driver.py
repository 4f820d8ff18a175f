"""The load generator: an engine that offers and a person who accepts, over HTTP."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterable
from typing import Any

from benchmarks import seeding
from benchmarks.seeding import Place
from benchmarks.system import USER, System, until
from service import tokens
from service.failure import Failure

IN_FLIGHT = 16

OFFER_TO_ENGINE = "Offer → engine told"
ACCEPT_TO_ENGINE = "Accept → engine told"
OFFER_ANSWER = "Answer to an offer that waits"
ACCEPT_ANSWER = "Answer to an async accept"
MEASURES = (OFFER_TO_ENGINE, ACCEPT_TO_ENGINE, OFFER_ANSWER, ACCEPT_ANSWER)

_ASYNC = {"Prefer": "respond-async"}
_ACTIVE = """
SELECT count(*) FROM activations WHERE handoff_id = ANY(%(ids)s::uuid[]) AND stage IN ('active', 'completed')
"""
_REPOSITORIES = "SELECT count(*) FROM project_repositories"


class Driver:
    def __init__(self, system: System, user: str = USER) -> None:
        self.system = system
        self.user = user
        self.as_user = {"Authorization": f"Bearer {tokens.issue(system.settings, user, 86_400)}"}
        self.as_engine = {"X-Service-Token": system.settings.required("service_token")}
        self.seconds: defaultdict[str, list[float]] = defaultdict(list)
        self._accepted: list[str] = []
        self._provisioned = 0

    async def places(self, count: int) -> list[Place]:
        workspace = await seeding.workspace(self.system, self.user)
        return await seeding.projects(self.system, workspace, self.user, count)

    async def sample(self, count: int) -> None:
        """Takes each measure `count` times, with nothing else in flight."""
        places = await self.places(3 * count)
        for _ in range(count):
            await self._alone(OFFER_TO_ENGINE, self.auto_accept(places.pop()))
            for measure, waits in ((ACCEPT_TO_ENGINE, True), (ACCEPT_ANSWER, False)):
                await self.system.drain()
                began = time.monotonic()
                handoff = await self.offer(places.pop())
                self.seconds[OFFER_ANSWER].append(time.monotonic() - began)
                await self._alone(measure, self.accept(handoff, waits))

    async def _alone(self, measure: str, act: Awaitable[float]) -> None:
        await self.system.drain()
        began = time.monotonic()
        self.seconds[measure].append(await act - began)

    async def auto_accept(self, place: Place) -> float:
        """Returns, once the agent is active, the moment at which the engine was told."""
        handoff = await self.offer(place, "arquiteto", "accepted")
        self._provisioned += 1
        return await self.told(handoff)

    async def hand_over(self, place: Place) -> dict[str, Any]:
        """As `auto_accept`, but it does not wait for the agent."""
        self._provisioned += 1
        return await self.offer(place, "arquiteto", "accepted", waits=False)

    async def offer(
        self, place: Place, to: str = "staff", expected: str = "offered", waits: bool = True, **more: object
    ) -> dict[str, Any]:
        body = {"projectId": str(place.project), "fromAgent": "po", "toAgent": to, **more}
        headers = self.as_engine if waits else self.as_engine | _ASYNC
        return await self._post(f"/internal/sessions/{place.session}/handoffs", headers, body, expected)

    async def judged(self, place: Place, to: str, context: object) -> float:
        """Returns, once the agent is active, how long it took to be told of the automatic accept."""
        began = time.monotonic()
        handoff = await self.offer(place, to, "accepted", waits=False, context=context)
        took = time.monotonic() - began
        await self.told(handoff)
        return took

    async def accept(self, handoff: dict[str, Any], waits: bool = True) -> float:
        """Returns, once the agent is active, when the engine was told or, if not `waits`, when we were."""
        path = "/projects/{projectId}/sessions/{sessionId}/handoffs/{id}/accept".format_map(handoff)
        headers = self.as_user if waits else self.as_user | _ASYNC
        handoff = await self._post(path, headers, None, "accepted")
        answered = time.monotonic()
        told = await self.told(handoff)
        return told if waits else answered

    async def complete(self, handoff: dict[str, Any], output: object) -> None:
        path = "/internal/sessions/{sessionId}/activations/{activationId}/complete".format_map(handoff)
        body = {"projectId": handoff["projectId"], "output": output}
        async with self.system.http.post(path, json=body, headers=self.as_engine, raise_for_status=True):
            pass

    async def verify(self) -> None:
        """Each accepted handoff is active after one engine call, and each automatic one has a repository."""
        calls = {len(self.system.engine.told[each]) for each in self._accepted}
        [(active,)] = await self.system.sql(_ACTIVE, ids=self._accepted)
        [(repositories,)] = await self.system.sql(_REPOSITORIES)
        if calls - {1} or (active, repositories) != (len(self._accepted), self._provisioned):
            raise Failure(
                f"{self.system.contender.title}: {active} of {len(self._accepted)} are active, after "
                f"{sorted(calls)} engine calls each, with {repositories} of {self._provisioned} repositories."
            )

    async def told(self, handoff: dict[str, Any]) -> float:
        async def is_active() -> bool:
            return await self.system.sql(_ACTIVE, ids=[handoff["id"]]) == [(1,)]

        if handoff["stage"] != "active":
            await until(is_active, f"{self.system.contender.title} to activate {handoff['id']}")
        self._accepted.append(handoff["id"])
        return self.system.engine.told[handoff["id"]][0]

    async def _post(self, path: str, headers: dict[str, str], body: object, status: str) -> dict[str, Any]:
        async with self.system.http.post(path, json=body, headers=headers) as response:
            handoff: dict[str, Any] = await response.json() if response.status == 201 else {}
            if handoff.get("status") != status:
                raise Failure(f"{path} answered {await response.text()}\n{self.system.last_words()}")
            return handoff


class FloorDriver(Driver):
    """The end of an empty workflow stands for the call to the engine. There is nothing to accept."""

    async def sample(self, count: int) -> None:
        for place in await self.places(count):
            await self._alone(OFFER_TO_ENGINE, self.auto_accept(place))

    async def auto_accept(self, place: Place) -> float:
        async with self.system.http.post("/empty", headers=self.as_engine, raise_for_status=True):
            return time.monotonic()


async def concurrently(act: Callable[[Place], Awaitable[object]], places: Iterable[Place]) -> None:
    left = iter(places)

    async def lane() -> None:
        for place in left:
            await act(place)

    async with asyncio.TaskGroup() as lanes:
        for _ in range(IN_FLIGHT):
            lanes.create_task(lane())
