"""Many at once: the sessions of one project, and callers that wait for a decision."""

import asyncio
import resource
import time
from statistics import median
from typing import Any

import aiohttp

from benchmarks import report, seeding
from benchmarks.driver import ACCEPT_TO_ENGINE, MEASURES, Driver, concurrently
from benchmarks.options import Options
from benchmarks.seeding import Place
from benchmarks.system import running, until

_PIPELINE = """
auto_accept = [{from = "po", to = "billing", requires = []}, {from = "po", to = "arquiteto", requires = []}]
needs_repository = ["arquiteto"]
agents = {po = {}, billing = {}, staff = {}, arquiteto = {}}
"""
_TURNS = 3


async def run(options: Options) -> None:
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most_files, 8192), most_files))
    async with running("handoff", pipeline_text=_PIPELINE) as [system]:
        driver = Driver(system)
        await _sessions(driver, options.sessions)
        await _waiters(driver, options)
        await driver.verify()


async def _sessions(driver: Driver, count: int) -> None:
    async def hand_off(place: Place) -> None:
        await driver.told(await driver.offer(place, "billing", "accepted"))

    await concurrently(hand_off, await driver.places(16))
    seconds = {"apart": 0.0, "together": 0.0}
    for turn in range(_TURNS):
        apart = await driver.places(count)
        together = await seeding.sessions(driver.system, [apart[0].project] * count, driver.user)
        for name, places in sorted({"apart": apart, "together": together}.items(), reverse=bool(turn % 2)):
            await driver.system.drain()
            began = time.monotonic()
            await asyncio.gather(*map(hand_off, places))
            seconds[name] += time.monotonic() - began
    report.section(
        "One project's sessions",
        f"{count} auto-accepted offers are sent at once and counted to `active`, {_TURNS} times over.",
    )
    report.table(
        ["", "Handoffs/s"],
        [
            [title, f"{_TURNS * count / seconds[name]:.1f}"]
            for title, name in ((f"{count} projects", "apart"), (f"{count} sessions of one", "together"))
        ],
    )
    report.targets([report.at_least("One project against many", seconds["apart"] / seconds["together"], 0.8)])


async def _waiters(driver: Driver, options: Options) -> None:
    system, offers = driver.system, []
    answered: dict[str, float] = {}

    async def offer(place: Place) -> None:
        offers.append(await driver.offer(place))

    async def wait(http: aiohttp.ClientSession, handoff: dict[str, Any]) -> None:
        path = "/internal/sessions/{sessionId}/handoffs/{id}?projectId={projectId}".format_map(handoff)
        while handoff["status"] == "offered":
            async with http.get(f"{path}&waitFor=decided&waitSeconds=60", raise_for_status=True) as response:
                handoff = await response.json()
        answered[handoff["id"]] = time.monotonic()

    async def delivered() -> bool:
        return await system.sql("SELECT count(*) FROM outbox") == [(0,)]

    async def sample() -> list[str]:
        driver.seconds.clear()
        await driver.sample(options.samples)
        return [*(report.latency(driver.seconds[each]) for each in MEASURES), f"{system.mebibytes()[0]:.0f}"]

    await concurrently(offer, await driver.places(options.waiters))
    await until(delivered, "the offers' workflows to start")
    rows, woken = [["Nobody waits", *await sample()]], []
    alone = median(driver.seconds[ACCEPT_TO_ENGINE])
    async with aiohttp.ClientSession(
        system.url, headers=driver.as_engine, connector=aiohttp.TCPConnector(limit=0)
    ) as http:
        waiting = [asyncio.create_task(wait(http, each)) for each in offers]
        await asyncio.sleep(2)
        rows.append([f"{options.waiters:,} wait", *await sample()])
        for handoff, its in zip(offers[: options.samples], waiting, strict=False):
            await system.drain()
            began = time.monotonic()
            await driver.accept(handoff)
            await its
            woken.append(answered[handoff["id"]] - began)
        for each in waiting:
            each.cancel()
        await asyncio.wait(waiting)
    report.section(
        "Long polls",
        f"Each caller waits on an offer of its own. p50 / p99 in ms, of {options.samples} samples. "
        f"From sending an accept to its waiter's answer: {report.latency(woken)}.",
    )
    report.table(["", *MEASURES, "MiB"], rows)
    crowded = median(driver.seconds[ACCEPT_TO_ENGINE])
    report.targets([report.at_most(f"{ACCEPT_TO_ENGINE}, with waiters against none", crowded / alone, 1.2)])
