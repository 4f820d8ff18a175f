"""Search and the audit feed, with a year's history against next to none, and its export."""

import asyncio
import time
from collections import defaultdict
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from statistics import median
from subprocess import PIPE
from typing import Any, NamedTuple

import psutil

from benchmarks import report, seeding
from benchmarks.driver import Driver
from benchmarks.options import Options
from benchmarks.seeding import Work
from benchmarks.system import HANDOFF, System, running
from domain.events import EventType
from service.failure import Failure

_PAGE, _EVENTS_EACH, _IN_A_SESSION, _PROJECTS = 20, 10, 100, 50
# Enough for each filter to fill its page, so that both systems give answers of one size.
_FEW = 3 * _PAGE
_TYPES = [EventType.OFFERED, EventType.ACCEPTED, EventType.AGENT_ACTIVATED, EventType.AGENT_COMPLETED]
_COMMON = Work("writer", "editor", "ana", "completed", list(_TYPES))
_RARE = Work("auditor", "notary", "zoe", "stopped", [EventType.AGENT_STOPPED])
_YEAR = timedelta(days=365)


class Past(NamedTuple):
    driver: Driver
    workspace: str
    # By a row's title.
    paths: dict[str, str]


async def run(options: Options) -> None:
    async with running("handoff", "handoff") as systems:
        count = max(options.events // _EVENTS_EACH, 2 * _FEW)
        report.progress(f"storing {count:,} handoffs")
        small, large = await seeded(systems[0], 2 * _FEW), await seeded(systems[1], count)
        [(handoffs, entries)] = await systems[1].sql(
            "SELECT (SELECT count(*) FROM handoffs), count(*) FROM audit"
        )
        report.progress("timing the filters")
        ms = await _milliseconds(small, large, options.samples)
        report.progress("exporting")
        exports = {format: await _export(large, format, entries) for format in ("jsonl", "csv")}

    report.section(
        "History",
        f"{handoffs:,} handoffs, and {entries:,} events and audit entries, against about {3 * _FEW}. "
        f"Median ms of {options.samples} samples, for equal pages of up to {_PAGE}, worst first. "
        f"A rare value is that of {_FEW} handoffs in the middle of the history.",
    )
    ratios = {title: then / now for title, (now, then) in ms.items()}
    report.table(
        ["Filter", "Small", "Large", "Large / small"],
        (
            [title, *(f"{each:.1f}" for each in ms[title]), f"{ratios[title]:.1f}×"]
            for title in sorted(ratios, key=ratios.__getitem__, reverse=True)
        ),
    )
    targets = [report.at_most("The worst filter, large against small", max(ratios.values()), 2)]
    for format, (seconds, mebibytes) in exports.items():
        targets += [
            report.at_most(f"Export as {format}, for a million entries", seconds * 1e6 / entries, 60, " s"),
            report.at_most(f"Export as {format}, peak memory", mebibytes, 200, " MiB"),
        ]
    report.targets(targets)


async def seeded(system: System, count: int) -> Past:
    """The rare values lie in the middle, as far as can be from where either order begins."""
    driver, start = Driver(system), datetime.now(UTC).replace(microsecond=0) - _YEAR - timedelta(days=1)
    workspace, each = await seeding.workspace(system, driver.user), min(count // 2, _IN_A_SESSION)
    rare, *others = await seeding.projects(system, workspace, driver.user, 1 + _PROJECTS, rules=0)
    middle, half = start + _YEAR / 2, count // 2 // each
    # Half of the sessions are in one project.
    homes = [others[n % _PROJECTS if n % 2 else 0].project for n in range(half)]
    earlier, later = [await seeding.sessions(system, homes, driver.user) for _ in range(2)]
    for places, work, size, since, span in (
        (earlier, _COMMON, each, start, _YEAR / 2),
        ([rare], _RARE, _FEW, middle, timedelta(hours=1)),
        (later, _COMMON, each, middle + timedelta(hours=1), _YEAR / 2),
    ):
        await seeding.history(system, places, work, size, _EVENTS_EACH, since, span / (size * len(places)))
    for place in others[:_PAGE]:
        await driver.offer(place)
    await seeding.settle(system)

    [(an_id,)] = await system.sql("SELECT id::text FROM handoffs WHERE to_agent = 'notary' LIMIT 1")
    at, soon = (f"{each:%Y-%m-%dT%H:%M:%SZ}" for each in (middle, middle + timedelta(hours=1)))
    both = {
        "no filter": "",
        "`projectId`, common": f"projectId={others[0].project}",
        "`projectId`, rare": f"projectId={rare.project}",
        "`since`": f"since={at}",
        "`until`": f"until={at}",
        "`since` and `until`": f"since={at}&until={soon}",
        "`since` and `projectId`, rare": f"since={start:%Y-%m-%d}&projectId={rare.project}",
    }
    searches = both | {"`sessionId`": f"sessionId={rare.session}", "`idPrefix`": f"idPrefix={an_id[:13]}"}
    searches |= {"`q`, an id": f"q={an_id[:13]}"}
    feeds = both | {
        "`type`, rare, and `projectId`": f"type={_RARE.event_types[0]}&projectId={others[0].project}"
    }
    for how, work in (("common", _COMMON), ("rare", _RARE)):
        values = {"toAgent": work.target, "fromAgent": work.source, "decidedBy": work.decider}
        values |= {"state": work.stage, "q": work.target}
        searches |= {f"`{name}`, {how}": f"{name}={value}" for name, value in values.items()}
        feeds[f"`type`, {how}"] = f"type={work.event_types[0]}"
    literal = (
        "state=offered",
        "state=accepted",
        "state=failed",
        "needsAttention=true",
        "needsAttention=false",
    )
    searches |= {f"`{query}`": query for query in (*literal, "q=nowhere", "q=zq", "q=staff", "q=lead")}
    routes = {"Handoffs": ("/handoffs", searches), "Audit": (f"/workspaces/{workspace}/audit", feeds)}
    paths = {
        f"{name}: {title}, {order} first": f"{path}?limit={_PAGE}&order={order}&{query}"
        for name, (path, queries) in routes.items()
        for title, query in queries.items()
        for order in ("oldest", "newest")
    }
    return Past(driver, str(workspace), paths)


async def _milliseconds(small: Past, large: Past, samples: int) -> dict[str, list[float]]:
    found: defaultdict[tuple[str, str], list[float]] = defaultdict(list)
    for title in small.paths:
        for _ in range(samples):
            sizes = set()
            for past in (small, large):
                began = time.monotonic()
                sizes.add(len((await _get(past.driver, past.paths[title]))["items"]))
                found[title, past.workspace].append((time.monotonic() - began) * 1000)
            if len(sizes) > 1:
                raise Failure(f"{title} gave pages of different sizes: {sizes}.")
    return {title: [median(found[title, past.workspace]) for past in (small, large)] for title in small.paths}


async def _get(driver: Driver, path: str) -> Any:
    async with driver.system.http.get(path, headers=driver.as_user, raise_for_status=True) as response:
        return await response.json()


async def _export(past: Past, format: str, entries: int) -> tuple[float, float]:
    """Its seconds, and the most MiB that the command held whenever it had written something."""
    token = past.driver.as_user["Authorization"].removeprefix("Bearer ")
    environment, began = past.driver.system.environment | {"HANDOFF_TOKEN": token}, time.monotonic()
    process = await asyncio.create_subprocess_exec(
        HANDOFF, "audit", "export", f"--format={format}", env=environment, stdout=PIPE, limit=2**20
    )
    assert process.stdout
    watched, lines, peak = psutil.Process(process.pid), 0, 0
    while chunk := await process.stdout.read(2**20):
        lines += chunk.count(b"\n")
        with suppress(psutil.NoSuchProcess):
            peak = max(peak, watched.memory_info().rss)
    if await process.wait() or lines != entries + (format == "csv"):
        raise Failure(f"The export as {format} wrote {lines:,} lines for {entries:,} entries.")
    return time.monotonic() - began, peak / 2**20
