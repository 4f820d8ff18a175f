"""Clone and push over HTTP, against the same git on the same repository through `file://`."""

import asyncio
import os
import shutil
import time
from collections import defaultdict
from pathlib import Path
from statistics import median
from subprocess import PIPE

from benchmarks import report
from benchmarks.wide.scene import Scene
from service.failure import Failure

FILE, HTTP = WAYS = ("`file://`", "`cloneUrl`")
_LARGE_MB = 20


async def _git(*arguments: object) -> None:
    options = ("-c", "user.name=Bench", "-c", "user.email=bench@localhost", "-c", "credential.helper=")
    git = await asyncio.create_subprocess_exec(
        "git", *options, *map(str, arguments), stdout=PIPE, stderr=PIPE
    )
    _, said = await git.communicate()
    if git.returncode:
        raise Failure(f"git failed: {said.decode()}")


async def compare(scene: Scene, repeats: int) -> None:
    report.progress("timing: git")
    system, path = scene.system, f"/projects/{scene.place.project}/git/repository"
    async with system.http.get(path, headers=scene.driver.as_user, raise_for_status=True) as answer:
        repository = await answer.json()
    password = system.settings.required("service_token")
    urls = {FILE: repository["url"], HTTP: repository["cloneUrl"].replace("://", f"://engine:{password}@")}
    work, copy = system.folder / "git-work", system.folder / "git-copy"
    seconds: defaultdict[str, defaultdict[str, list[float]]] = defaultdict(lambda: defaultdict(list))

    async def timed(name: str, way: str, *arguments: object) -> None:
        began = time.monotonic()
        await _git(*arguments)
        seconds[name][way].append(time.monotonic() - began)

    await _git("clone", urls[FILE], work)
    await system.drain()
    for label, size in (("1 kB", 1000), (f"{_LARGE_MB} MB", _LARGE_MB * 1_000_000)):
        for _ in range(repeats):
            for way, url in urls.items():
                await _commit(work, size)
                await timed(
                    f"Push of {label}", way, "-C", work, "push", "--force", url, "HEAD:refs/heads/bench"
                )
                await timed(f"Clone with {label}", way, "clone", "--bare", url, copy)
                shutil.rmtree(copy)

    typical = {name: [median(ways[way]) * 1000 for way in WAYS] for name, ways in seconds.items()}
    report.table(
        ["Git", *WAYS, "Ratio"],
        (
            [name, f"{file:.0f}", f"{http:.0f}", f"{http / file:.1f}×"]
            for name, (file, http) in typical.items()
        ),
    )


async def _commit(work: Path, size: int) -> None:
    """In place of the last, so that each clone has as much to fetch."""
    await _git("-C", work, "reset", "--hard", "origin/main")
    (work / "data").write_bytes(os.urandom(size))
    await _git("-C", work, "add", "data")
    await _git("-C", work, "commit", "-m", "Add data")
