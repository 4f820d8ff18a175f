"""Measures Handoff on real servers, and prints Markdown. The data goes in TMPDIR, which must be on a disk."""

import argparse
import asyncio
import platform
import sys
import tempfile
from dataclasses import fields
from importlib import import_module
from importlib.metadata import version
from pathlib import Path

import psutil

from benchmarks.options import PARTS, Options
from benchmarks.system import CONTENDERS
from service.embedded.runtime import VERSIONS
from service.failure import Failure
from service.lifetime import interruptible, run_until_stopped

SECTIONS = (
    *("compare", "looping", "recovery", "conditions", "crowds", "history"),
    *("isolation", "loaded", "overload", "soak", "startup", "wide"),
)
_SIZES = [each for each in fields(Options) if each.metadata]
_MAY_BE_ZERO = ("burst", "warm_up", "events")


def parse() -> tuple[list[str], Options]:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=f"{', '.join(SECTIONS)} (compare)")
    parser.add_argument(
        "--only",
        nargs="+",
        choices=CONTENDERS,
        default=(),
        help="who runs, in the sections that can measure them",
    )
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS, help="wide: what to time")
    parser.add_argument("--quick", action="store_true", help="tiny sizes, to see that it works")
    for size in _SIZES:
        meaning = f"{size.metadata['meaning']} ({size.default})"
        parser.add_argument(f"--{size.name.replace('_', '-')}", type=int, metavar="N", help=meaning)
    given = parser.parse_args()
    if unknown := set(given.sections) - set(SECTIONS):
        parser.error(f"{unknown.pop()} is not one of {', '.join(SECTIONS)}")
    sizes = {size.name: size.metadata["quick"] for size in _SIZES if given.quick}
    sizes |= {size.name: value for size in _SIZES if (value := getattr(given, size.name)) is not None}
    for name, value in sizes.items():
        if value < (least := 0 if name in _MAY_BE_ZERO else 1):
            parser.error(f"--{name.replace('_', '-')} must be at least {least}")
    return given.sections or ["compare"], Options(
        tuple(dict.fromkeys(given.only)), tuple(given.parts), **sizes
    )


def machine() -> str:
    folder = Path(tempfile.gettempdir()).resolve()
    mounts = (each for each in psutil.disk_partitions(all=True) if folder.is_relative_to(each.mountpoint))
    disk = max(mounts, key=lambda each: len(each.mountpoint)).fstype
    versions = VERSIONS | {name: version(name) for name in ("temporalio", "dbos", "langgraph")}
    memory, load = psutil.virtual_memory().total / 2**30, psutil.getloadavg()[0]
    return (
        f"{psutil.cpu_count()} cores ({platform.machine()}), {memory:.0f} GiB, data on {disk}, "
        f"load {load:.1f} at the start. Python {platform.python_version()}, "
        f"{', '.join(f'{name} {number}' for name, number in versions.items())}."
    )


def main() -> None:
    sections, options = parse()

    async def run(stop: asyncio.Event) -> None:
        async with interruptible(stop):
            for section in sections:
                await import_module(f"benchmarks.{section}").run(options)

    print(f"# Benchmarks\n\n{machine()}", flush=True)
    try:
        run_until_stopped(run)
    except* Failure as failures:
        sys.exit(f"benchmarks: {failures.exceptions[0]}")


main()
