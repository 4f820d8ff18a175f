"""Handoff and its peers, side by side."""

import asyncio
import math
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import median

from benchmarks import report
from benchmarks.driver import (
    ACCEPT_ANSWER,
    ACCEPT_TO_ENGINE,
    IN_FLIGHT,
    MEASURES,
    OFFER_ANSWER,
    OFFER_TO_ENGINE,
    Driver,
    FloorDriver,
    concurrently,
)
from benchmarks.options import Options
from benchmarks.system import CONTENDERS, running

MOST_MEBIBYTES = 250
# Longer than any contender puts off its housekeeping, so that none of it falls in the next one's turn.
_BETWEEN_TURNS_SECONDS = 0.3
# Few, so that a slow spell of the machine falls on all contenders alike.
_SAMPLES_IN_A_TURN = 3


@dataclass
class Load:
    """What a contender's bursts add up to."""

    handoffs: int = 0
    seconds: float = 0
    own_cpu: float = 0
    servers_cpu: float = 0
    own_memory: float = 0
    temporal_memory: float = 0

    @property
    def rate(self) -> float:
        return self.handoffs / self.seconds

    async def add_burst(self, driver: Driver, count: int) -> None:
        system, places = driver.system, await driver.places(count)
        await system.drain()
        before, began = system.cpu_seconds(), time.monotonic()
        await concurrently(driver.auto_accept, places)
        self.seconds += time.monotonic() - began
        self.handoffs += count
        own, temporal = system.mebibytes()
        self.own_memory, self.temporal_memory = max(self.own_memory, own), max(self.temporal_memory, temporal)
        await system.drain()
        after = system.cpu_seconds()
        self.own_cpu += after[0] - before[0]
        self.servers_cpu += after[1] - before[1]

    def cells(self) -> list[str]:
        cpu = (self.own_cpu, self.own_cpu + self.servers_cpu)
        return [
            f"{self.rate:.1f}",
            *(f"{seconds / self.handoffs * 1000:.1f}" for seconds in cpu),
            f"{self.own_memory:.0f}",
            f"{self.temporal_memory:.0f}" if self.temporal_memory else "",
        ]


def turns(drivers: Sequence[Driver], rounds: int, what: str) -> Iterator[Driver]:
    """Each round begins with another contender."""
    for number in range(rounds):
        report.progress(f"{what}, round {number + 1} of {rounds}")
        first = number % len(drivers)
        yield from (*drivers[first:], *drivers[:first])


async def sample_latencies(drivers: Sequence[Driver], options: Options) -> None:
    for driver in turns(drivers, 1, "warming up"):
        await concurrently(driver.auto_accept, await driver.places(options.warm_up))
        await driver.sample(1)
        driver.seconds.clear()
    wanted = options.rounds * options.samples
    for driver in turns(drivers, math.ceil(wanted / _SAMPLES_IN_A_TURN), "latency"):
        await asyncio.sleep(_BETWEEN_TURNS_SECONDS)
        await driver.sample(min(_SAMPLES_IN_A_TURN, wanted - len(driver.seconds[OFFER_TO_ENGINE])))


async def run(options: Options) -> None:
    async with running(*options.only or CONTENDERS) as systems:
        drivers = {each.name: (FloorDriver if each.name == "floor" else Driver)(each) for each in systems}
        await sample_latencies(list(drivers.values()), options)
        loads = {name: Load() for name in drivers if options.burst}
        for driver in turns(list(drivers.values()), options.rounds if loads else 0, "rate"):
            await asyncio.sleep(_BETWEEN_TURNS_SECONDS)
            await loads[driver.system.name].add_burst(driver, options.burst)
        for driver in drivers.values():
            await driver.verify()

    report.section(
        "Comparison",
        f"Latencies are p50 / p99 in ms, of {options.rounds * options.samples} samples taken one at a time. "
        f"Rate, CPU and memory are of {options.rounds * options.burst} auto-accepted handoffs at {IN_FLIGHT} "
        "in flight. Every handoff ended active, after one call to the engine.",
    )
    report.table(
        ["", *MEASURES],
        (
            [CONTENDERS[name].title, *(report.latency(driver.seconds[each]) for each in MEASURES)]
            for name, driver in drivers.items()
        ),
    )
    report.table(
        ["", "Handoffs/s", "CPU ms each, own", "With its servers", "MiB, own", "MiB, Temporal"],
        ([CONTENDERS[name].title, *load.cells()] for name, load in loads.items()),
    )
    report.targets(
        row for ours in ("handoff", "split") if ours in drivers for row in _targets(ours, drivers, loads)
    )
    if {"handoff", "floor"} <= loads.keys():
        print(f"\nHandoff's rate is {loads['handoff'].rate / loads['floor'].rate:.0%} of the floor's.")


def _targets(ours: str, drivers: dict[str, Driver], loads: dict[str, Load]) -> Iterator[list[str]]:
    """Those whose contenders ran."""
    title, libraries = CONTENDERS[ours].title, ("dbos", "langgraph")
    for measure, rivals, quicker, within in (
        (OFFER_TO_ENGINE, ("stock",), 8, 0),
        (OFFER_TO_ENGINE, ("tuned",), 2.5, 0),
        (OFFER_TO_ENGINE, libraries, 0, 0.9),
        (ACCEPT_TO_ENGINE, ("tuned",), 2, 0),
        (ACCEPT_TO_ENGINE, libraries, 0, 1),
        (OFFER_ANSWER, libraries, 2.5, 0),
        (ACCEPT_ANSWER, libraries, 2, 0),
        *((measure, ("handoff",), 0, 1.25) for measure in MEASURES if ours == "split"),
    ):
        if theirs := {name: median(drivers[name].seconds[measure]) for name in rivals if name in drivers}:
            best = min(theirs, key=theirs.__getitem__)
            ratio, rival = median(drivers[ours].seconds[measure]) / theirs[best], CONTENDERS[best].title
            if quicker:
                yield report.at_least(f"{title}: {measure}, quicker than {rival}", 1 / ratio, quicker)
            else:
                yield report.at_most(f"{title}: {measure}, as long as {rival}", ratio, within)
    for rivals, goal in ((("stock",), 2.5), (libraries, 1.25)):
        if rates := {name: loads[name].rate for name in rivals if name in loads}:
            best = max(rates, key=rates.__getitem__)
            against = f"{title}: rate, against {CONTENDERS[best].title}"
            yield report.at_least(against, loads[ours].rate / rates[best], goal)
    if "floor" in loads:
        ours_cpu, floors = (each.own_cpu + each.servers_cpu for each in (loads[ours], loads["floor"]))
        yield report.at_most(f"{title}: CPU with its servers, against the floor", ours_cpu / floors, 2.5)
    if loads:
        yield report.at_most(f"{title}: memory under load", loads[ours].own_memory, MOST_MEBIBYTES, " MiB")
