"""`handoff up` on a home that it has used before, against its parts starting alone."""

import asyncio
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from statistics import median

from benchmarks import report
from benchmarks.engine import Engine
from benchmarks.options import Options
from benchmarks.system import HANDOFF, Processes, new_postgres, new_temporal
from service.embedded.process import free_port
from service.embedded.temporal import UI_PORT_OFFSET
from service.failure import Failure

_UP = "`handoff up` → ready"
_AT_ONCE = "The three at once"


async def run(options: Options) -> None:
    seconds: defaultdict[str, list[float]] = defaultdict(list)
    with tempfile.TemporaryDirectory(prefix="bench-") as name:
        folder = Path(name)
        postgres, temporal = await new_postgres(folder), await new_temporal(folder)
        parts = {"Postgres": postgres.start, "Temporal": temporal.start, "Our imports": _import}
        trials = {title: [start] for title, start in parts.items()} | {_AT_ONCE: list(parts.values())}
        async with Engine().running() as engine:
            up = Processes(folder, engine_url=engine.url, temporal_port=free_port(also_above=UI_PORT_OFFSET))
            # The first round makes the data folders, and does not count.
            for number in range(options.starts + 1):
                report.progress(f"start {number} of {options.starts}")
                for title, starts in trials.items():
                    began = time.monotonic()
                    try:
                        async with asyncio.TaskGroup() as together:
                            for start in starts:
                                together.create_task(start())
                        seconds[title].append(time.monotonic() - began)
                    finally:
                        await asyncio.gather(postgres.stop(), temporal.stop())
                began = time.monotonic()
                async with up.serving([(HANDOFF, "up")]):
                    seconds[_UP].append(time.monotonic() - began)

    typical = {title: median(each[1:]) for title, each in seconds.items()}
    report.section("Start-up", f"Seconds, of {options.starts} starts on data folders that already exist.")
    report.table(
        ["", "Median", "Worst"],
        ([title, f"{typical[title]:.2f}", f"{max(each[1:]):.2f}"] for title, each in seconds.items()),
    )
    in_turn = sum(typical[title] for title in parts)
    report.targets(
        [
            report.at_most(f"{_UP}, against the sum of the three", typical[_UP] / in_turn, 2),
            report.at_most(f"{_UP}, against the three at once", typical[_UP] / typical[_AT_ONCE], 2),
        ]
    )


async def _import() -> None:
    # It leaves at once, because unloading the modules is no part of a start.
    code = "import cli.main, cli.up, os; os._exit(0)"
    if await (await asyncio.create_subprocess_exec(sys.executable, "-c", code)).wait():
        raise Failure("Handoff's modules could not be imported.")
