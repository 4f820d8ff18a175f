"""Whether the memory of the API and the worker stays flat under a steady load."""

import time
from statistics import median

from benchmarks import report
from benchmarks.compare import MOST_MEBIBYTES
from benchmarks.driver import IN_FLIGHT, Driver, concurrently
from benchmarks.options import Options
from benchmarks.seeding import Place
from benchmarks.system import running

_PARTS = 10
# More than a worker keeps in memory.
_WAITING = 400
_BATCH = 4 * IN_FLIGHT


async def run(options: Options) -> None:
    for name in options.who("split", also=["handoff"]):
        await _soak(name, options.soak_seconds)


async def _soak(name: str, seconds: int) -> None:
    async with running(name) as [system]:
        driver = Driver(system)

        async def both_ways(place: Place) -> None:
            await driver.auto_accept(place)
            await driver.accept(await driver.offer(place))

        await concurrently(driver.offer, await driver.places(_WAITING))
        rows, levels, peak, handoffs, began = [], [], 0.0, 0, time.monotonic()
        for part in range(1, _PARTS + 1):
            readings = [system.mebibytes()[0]]
            while time.monotonic() - began < seconds * part / _PARTS:
                await concurrently(both_ways, await driver.places(_BATCH))
                handoffs += 2 * _BATCH
                readings.append(system.mebibytes()[0])
            levels.append(median(readings))
            peak = max(peak, *readings)
            rows.append([f"{time.monotonic() - began:.0f}", f"{handoffs:,}", f"{levels[-1]:.1f}"])
            report.progress("soak: {} s, {} handoffs, {} MiB".format(*rows[-1]))
        await driver.verify()

    report.section(
        f"Soak: {system.contender.title}",
        f"{IN_FLIGHT} in flight, half accepted automatically and half by a person, while {_WAITING} offers "
        "wait. Memory is the resident size of the API and the worker together: the median of each tenth.",
    )
    report.table(["Seconds", "Handoffs so far", "MiB"], rows)
    report.targets(
        [
            report.at_most("Peak memory", peak, MOST_MEBIBYTES, " MiB"),
            report.at_most("Flat: the last tenth against the third", levels[-1] / levels[2], 1.05),
        ]
    )
