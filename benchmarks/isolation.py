"""What one project's trouble, or one worker's end, costs everybody else."""

import asyncio
import signal
import subprocess
import time
from collections.abc import Callable
from functools import partial
from itertools import count
from statistics import median

import psycopg

from benchmarks import report
from benchmarks.driver import Driver, concurrently
from benchmarks.options import Options
from benchmarks.seeding import Place
from benchmarks.system import HANDOFF, running, until
from delivery import namespace
from service import connections
from service.failure import Failure
from store.transaction import _lock_key

# More than a process has connections.
_BLOCKED_WRITERS = 12
_BUSY_LANES = 4


async def run(options: Options) -> None:
    async with running("handoff") as [system]:
        driver = Driver(system)
        for place in await driver.places(options.warm_up):
            await driver.auto_accept(place)
        free, held, refused = await _held_lock(driver, options)
        calm, flooded = await _flood(driver, options)
    async with running("split") as [system]:
        stalls = await _restarts(Driver(system), options)

    report.section(
        "Isolation",
        "From an auto-accepted offer until the engine is told, in another project than the one in trouble. "
        f"{_BLOCKED_WRITERS} writers keep trying the project whose lock is held, in turns with no lock held. "
        "A restart's sample is the slowest handoff around the signal to one of two busy workers.",
    )
    report.table(
        ["While", "Samples", "p50 / p99, ms"],
        (
            [what, str(len(seconds)), report.latency(seconds)]
            for what, seconds in {
                "No lock is held": free,
                "One project's lock is held": held,
                "Nothing else happens": calm,
                f"One project makes {_flood_size(options):,} waiting offers": flooded,
                **{f"A worker gets {number.name}": each for number, each in stalls.items()},
            }.items()
        ),
    )
    print(f"\nUnder the flood, the median is {median(flooded) / median(calm):.1f}× the calm one.")
    report.targets(
        [
            report.at_most("Others' p99 under a held lock", report.p99(held) / report.p99(free), 2),
            report.at_most("The held project's slowest 503", max(refused), 5, " s"),
            report.at_most("Another's slowest start under a flood", max(flooded), 2, " s"),
            report.at_most("Longest stall after SIGTERM", max(stalls[signal.SIGTERM]), 1, " s"),
            report.at_most("Longest stall after SIGKILL", max(stalls[signal.SIGKILL]), 5, " s"),
        ]
    )


async def _timed(driver: Driver, place: Place) -> float:
    began = time.monotonic()
    return await driver.auto_accept(place) - began


async def _held_lock(driver: Driver, options: Options) -> tuple[list[float], list[float], list[float]]:
    system, size = driver.system, options.rounds * options.samples
    blocked, *places = await driver.places(1 + 4 * size)
    free: list[float] = []
    held: list[float] = []
    refused: list[float] = []

    async def keep_trying(done: asyncio.Event) -> None:
        body = {"projectId": str(blocked.project), "fromAgent": "po", "toAgent": "staff"}
        while not done.is_set():
            began, path = time.monotonic(), f"/internal/sessions/{blocked.session}/handoffs"
            async with system.http.post(path, json=body, headers=driver.as_engine) as response:
                if response.status != 503:
                    raise Failure(f"The held project answered {response.status}.")
            refused.append(time.monotonic() - began)

    for _ in range(2):
        free += [await _timed(driver, places.pop()) for _ in range(size)]
        async with await psycopg.AsyncConnection.connect(system.postgres.url) as holder:
            await holder.execute("SELECT pg_advisory_xact_lock(%s)", [_lock_key(blocked.project)])
            async with asyncio.TaskGroup() as writers:
                done = asyncio.Event()
                for _ in range(_BLOCKED_WRITERS):
                    writers.create_task(keep_trying(done))
                held += [await _timed(driver, places.pop()) for _ in range(size)]
                done.set()
    return free, held, refused


def _flood_size(options: Options) -> int:
    return options.waiting * 3 // 10


async def _flood(driver: Driver, options: Options) -> tuple[list[float], list[float]]:
    [flooding], agents = await driver.places(1), count()
    calm = [await _timed(driver, place) for place in await driver.places(options.samples)]
    flood = asyncio.create_task(
        concurrently(
            lambda place: driver.offer(place, f"agent-{next(agents)}"), [flooding] * _flood_size(options)
        )
    )
    flooded, ended = [], False
    while not ended:  # The last sample meets the whole backlog.
        ended = bool((await asyncio.wait([flood], timeout=0.5))[0])
        flooded.append(await _timed(driver, *await driver.places(1)))
    await flood
    return calm, flooded


async def _restarts(driver: Driver, options: Options) -> dict[signal.Signals, list[float]]:
    system = driver.system
    stalls: dict[signal.Signals, list[float]] = {signal.SIGTERM: [], signal.SIGKILL: []}
    client = await connections.connect_temporal(system.settings)

    async def newest_polls() -> bool:
        return any(each.startswith(f"{system.own[-1].pid}@") for each in await namespace.workers(client))

    for number in [signal.SIGTERM] * options.rounds + [signal.SIGKILL] * options.runs:
        with (system.folder / "log").open("ab") as log:
            system.own.append(
                subprocess.Popen([HANDOFF, "worker"], env=system.environment, stdout=log, stderr=log)
            )
        await until(newest_polls, "a second worker", every=0.1)
        stalls[number].append(await _slowest_around(driver, partial(system.own[1].send_signal, number)))
        await asyncio.to_thread(system.own[1].wait)
        del system.own[1]
    return stalls


async def _slowest_around(driver: Driver, strike: Callable[[], None]) -> float:
    places, seconds, end = await driver.places(100), [], time.monotonic() + 1.5

    async def lane() -> None:
        while places and time.monotonic() < end:
            seconds.append(await _timed(driver, places.pop()))

    asyncio.get_running_loop().call_later(0.7, strike)
    await asyncio.gather(*(lane() for _ in range(_BUSY_LANES)))
    return max(seconds)
