"""Two agents that hand back and forth: a full round, against the libraries."""

import asyncio
from statistics import median

from benchmarks import report
from benchmarks.compare import turns
from benchmarks.driver import Driver
from benchmarks.options import Options
from benchmarks.system import CONTENDERS, running

_PIPELINE = """
auto_accept = [
    {from = "writer", to = "reviewer", max_in_a_row = 0},
    {from = "reviewer", to = "writer", max_in_a_row = 0},
]
agents = {writer = {}, reviewer = {}}
"""
_ROUND = "Round"
_DRAFT = {"draft": "All work and no play. " * 100}


async def run(options: Options) -> None:
    names = options.who("handoff", "dbos", "langgraph", also=CONTENDERS.keys() - {"floor"})
    async with running(*names, pipeline_text=_PIPELINE) as systems:
        drivers = [Driver(system) for system in systems]
        for driver in drivers:
            await _loop(driver, 2)
            driver.seconds.clear()
        for driver in turns(drivers, options.rounds, "rounds"):
            await driver.system.drain()
            await _loop(driver, options.samples)
        await asyncio.gather(*(driver.verify() for driver in drivers))

    report.section(
        "A full round",
        "From one start at the engine to the next, with no pause: the answer to the offer, the report of a "
        "2 kB output, the next offer with that as its context, and its automatic accept. "
        f"p50 / p99 in ms, of {options.rounds * options.samples} rounds.",
    )
    best = min(median(driver.seconds[_ROUND]) for driver in drivers)
    report.table(
        ["", _ROUND, "Against the best"],
        (
            [CONTENDERS[each.system.name].title, report.latency(took), f"{median(took) / best:.2f}×"]
            for each in drivers
            for took in [each.seconds[_ROUND]]
        ),
    )


async def _loop(driver: Driver, rounds: int) -> None:
    [place], source, target, before = await driver.places(1), "reviewer", "writer", None
    for _ in range(rounds + 1):
        handoff = await driver.offer(place, target, "accepted", fromAgent=source, context=_DRAFT)
        told = await driver.told(handoff)
        if before:
            driver.seconds[_ROUND].append(told - before)
        await driver.complete(handoff, _DRAFT)
        source, target, before = target, source, told
