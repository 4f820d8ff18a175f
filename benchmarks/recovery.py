"""From SIGKILL to the next activation. Each contender is started again at once, on servers that stay up."""

import asyncio
import time
from contextlib import suppress
from statistics import median

from benchmarks import report
from benchmarks.driver import Driver
from benchmarks.options import Options
from benchmarks.system import running, until
from service.failure import Failure

_PATIENCE_SECONDS = 20


async def run(options: Options) -> None:
    rows = []
    for name in options.who("handoff", "tuned", "dbos", "langgraph", also=["split", "stock"]):
        async with running(name) as [system]:
            new: list[float] = []
            interrupted: list[float | None] = []
            for _ in range(options.kills):
                took, resumed = await _kill(Driver(system), wait=None not in interrupted)
                new.append(took)
                interrupted.append(resumed)
            again = [each for each in interrupted if each]
            resumes = f"{median(again):.1f}" if again else f"not within {_PATIENCE_SECONDS}"
            rows.append([system.contender.title, f"{median(new):.1f}", resumes])
    report.section(
        "After SIGKILL",
        "The process is killed while the engine has an unanswered call from it, and started again at once. "
        f"Seconds from the kill until the engine is told, the median of {options.kills}.",
    )
    report.table(["", "A new handoff", "The interrupted one"], rows)


async def _kill(driver: Driver, wait: bool) -> tuple[float, float | None]:
    system, engine = driver.system, driver.system.engine
    cut_short, later = await driver.places(2)
    handoff = await driver.offer(cut_short)
    engine.hangs.add(handoff["id"])
    accepting = asyncio.create_task(driver.accept(handoff))

    async def told(times: int) -> bool:
        return len(engine.told[handoff["id"]]) >= times

    await until(lambda: told(1), "the first call")
    accepting.cancel()
    engine.hangs.clear()
    killed = time.monotonic()
    await system.kill_and_restart()
    new = await driver.auto_accept(later) - killed
    with suppress(Failure):
        await until(lambda: told(2), "the call to be made again", _PATIENCE_SECONDS * wait)
        return new, engine.told[handoff["id"]][1] - killed
    return new, None
