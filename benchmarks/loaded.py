"""A system with many offers waiting and a long log, against an empty one."""

import asyncio
from statistics import median

from benchmarks import report, seeding
from benchmarks.compare import sample_latencies
from benchmarks.driver import MEASURES, Driver, concurrently
from benchmarks.options import Options
from benchmarks.system import System, running, until
from service.connections import connect_temporal

# Offers are answered sooner than their workflows start, so each batch waits for the last.
_BATCH = 64
_RUNNING = "WorkflowType = 'Handoff' AND ExecutionStatus = 'Running'"


async def run(options: Options) -> None:
    async with running("handoff", "handoff") as systems:
        empty, loaded = drivers = [Driver(system) for system in systems]
        await _fill(loaded, options)
        await sample_latencies(drivers, options)
        for driver in drivers:
            await driver.verify()
        idle = await asyncio.gather(*(_idle_percent(system, options.idle_seconds) for system in systems))
        memory = [system.mebibytes()[0] for system in systems]

    report.section(
        "Loaded",
        f"{options.waiting:,} offers wait, each in its running workflow, and {options.events:,} more events "
        f"are stored. Latencies are p50 / p99 in ms, of {options.rounds * options.samples} samples. "
        f"Idle CPU is a share of one core, over {options.idle_seconds} s.",
    )
    report.table(
        ["", *MEASURES, "Idle CPU, own", "With its servers", "MiB, own"],
        (
            [
                title,
                *(report.latency(driver.seconds[each]) for each in MEASURES),
                *(f"{share:.1f}%" for share in shares),
                f"{mebibytes:.0f}",
            ]
            for title, driver, shares, mebibytes in zip(
                ("Empty", "Loaded"), drivers, idle, memory, strict=True
            )
        ),
    )
    ratios = {each: median(loaded.seconds[each]) / median(empty.seconds[each]) for each in MEASURES}
    report.targets(
        [
            *(report.at_most(f"{each}, loaded against empty", ratio, 1.2) for each, ratio in ratios.items()),
            report.at_most("Idle CPU when loaded, with its servers", idle[1][1], 5, "%"),
        ]
    )


async def _fill(driver: Driver, options: Options) -> None:
    system, places = driver.system, await driver.places(options.waiting)
    temporal = await connect_temporal(system.settings)

    async def delivered() -> bool:
        [(left,)] = await system.sql("SELECT count(*) FROM outbox")
        return bool(left <= _BATCH)

    async def all_running() -> bool:
        return (await temporal.count_workflows(_RUNNING)).count == options.waiting

    report.progress(f"storing {options.events:,} events")
    each, extra = divmod(options.events, len(places))
    await seeding.events(system, places, each)
    await seeding.events(system, places[:extra], 1)
    await seeding.settle(system)
    for done in range(0, len(places), _BATCH):
        if done % (16 * _BATCH) == 0:
            report.progress(f"{done:,} of {options.waiting:,} offers wait")
        await concurrently(driver.offer, places[done : done + _BATCH])
        await until(delivered, "the offers' workflows to start")
    await system.drain()
    await until(all_running, f"Temporal to list {options.waiting:,} running workflows", every=1)
    await seeding.settle(system)


async def _idle_percent(system: System, seconds: int) -> tuple[float, float]:
    await asyncio.sleep(1)
    before = system.cpu_seconds()
    await asyncio.sleep(seconds)
    own, servers = (now - then for now, then in zip(system.cpu_seconds(), before, strict=True))
    return 100 * own / seconds, 100 * (own + servers) / seconds
