"""A backlog for a worker that gets only a share of a core, as under a container's CPU limit."""

import asyncio
import os
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from temporalio.api.enums.v1 import EventType

from benchmarks import report
from benchmarks.driver import Driver, concurrently
from benchmarks.options import Options
from benchmarks.seeding import Place
from benchmarks.system import running, until
from service import connections

_SHARES = (1, 0.25, 0.1)
_PERIOD_SECONDS = 0.1


@contextmanager
def throttled(pid: int, share: float) -> Iterator[None]:
    done = threading.Event()

    def throttle() -> None:
        while share < 1 and not done.wait(_PERIOD_SECONDS * share):
            os.kill(pid, signal.SIGSTOP)
            done.wait(_PERIOD_SECONDS * (1 - share))
            os.kill(pid, signal.SIGCONT)

    (thread := threading.Thread(target=throttle)).start()
    try:
        yield
    finally:
        done.set()
        thread.join()


async def run(options: Options) -> None:
    count, rows = options.sessions // 2, []
    for name in options.who("handoff", "split"):
        async with running(name) as [system]:
            driver = Driver(system)
            await concurrently(driver.auto_accept, await driver.places(options.warm_up))
            for share in _SHARES:
                rate, repeated = await _work_off(driver, count, share)
                rows.append([system.contender.title, f"{share:.0%}", f"{rate:.1f}", str(repeated)])
            await driver.verify()
    report.section(
        "Overload",
        f"{count} auto-accepted offers that do not wait for their agents, counted to `active`. "
        f"The worker's process is stopped for all but a share of every {_PERIOD_SECONDS} s.",
    )
    report.table(["", "Share", "Handoffs/s", "Workflow tasks that timed out"], rows)


async def _work_off(driver: Driver, count: int, share: float) -> tuple[float, int]:
    system, places, offers = driver.system, await driver.places(count), []

    async def offer(place: Place) -> None:
        offers.append(await driver.hand_over(place))

    async def all_active() -> bool:
        return not await system.sql("SELECT 1 FROM activations WHERE stage != 'active' LIMIT 1")

    await system.drain()
    with throttled(system.own[-1].pid, share):
        began = time.monotonic()
        await concurrently(offer, places)
        await until(all_active, "the backlog to be worked off", 300, every=0.1)
        rate = count / (time.monotonic() - began)
    await asyncio.gather(*map(driver.told, offers))
    client, timed_out = await connections.connect_temporal(system.settings), 0
    for each in offers:
        async for event in client.get_workflow_handle(each["workflowId"]).fetch_history_events():
            timed_out += event.event_type == EventType.EVENT_TYPE_WORKFLOW_TASK_TIMED_OUT
    return rate, timed_out
