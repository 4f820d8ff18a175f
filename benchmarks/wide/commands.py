"""Every command that runs to an end, from its launch to its exit."""

import asyncio
import json
import sys
from collections import defaultdict
from collections.abc import Sequence
from itertools import product
from statistics import median
from subprocess import DEVNULL, PIPE, STDOUT
from typing import Any
from uuid import uuid4

from benchmarks import report
from benchmarks.system import HANDOFF, ROOT
from benchmarks.wide.scene import Scene
from cli.main import app
from service.failure import Failure

# What no command written in Python can go below.
_BARE = """
import http.client, sys
server = http.client.HTTPConnection(sys.argv[1].removeprefix("http://"))
server.request("GET", "/healthz")
server.getresponse().read()
"""


class _Terminal:
    def __init__(self, scene: Scene) -> None:
        self._scene = scene
        self._folder = scene.system.folder / f"terminal_{uuid4().hex}"
        self._folder.mkdir()
        self.default_home = {"HANDOFF_HOME": "", "XDG_DATA_HOME": str(self._folder)}

    async def run(self, name: str, *words: object, **variables: str) -> bytes:
        scene = self._scene
        token = scene.driver.as_user["Authorization"].removeprefix("Bearer ")
        environment = scene.system.environment | {"HANDOFF_TOKEN": token} | variables
        async with scene.timing(name):
            process = await asyncio.create_subprocess_exec(
                *map(str, words), cwd=self._folder, env=environment, stdin=DEVNULL, stdout=PIPE, stderr=STDOUT
            )
            output, _ = await process.communicate()
        if process.returncode:
            raise Failure(f"{name} failed:\n{output.decode()}")
        return output

    async def handoff(self, command: str, *arguments: object, **variables: str) -> Any:
        output = await self.run(f"`handoff {command}`", HANDOFF, *command.split(), *arguments, **variables)
        return json.loads(output) if "--json" in arguments else None


async def compare_with_bare(scenes: Sequence[Scene], pairs: int) -> None:
    """Each sample has a bare run right before it, because the machine's speed drifts by more than the gap."""
    report.progress("timing: everyday commands")
    ratios: defaultdict[tuple[str, Scene], list[float]] = defaultdict(list)
    for scene in scenes:
        scene.seconds.clear()
    for _, scene, is_remote in product(range(pairs), scenes, (True, False)):
        terminal, id = _Terminal(scene), (await scene.waiting())["id"][:8]
        # With no address, a command looks for one in the default home.
        variables = {"HANDOFF_URL": scene.system.url} if is_remote else terminal.default_home
        local = [] if is_remote else [("token", scene.driver.user)]
        for words in (("show", id), ("accept", id), ("inbox",), *local):
            name = f"`handoff {words[0]}`" + ", with `HANDOFF_URL`" * is_remote
            await terminal.run("bare", sys.executable, "-c", _BARE, scene.system.url)
            await terminal.run(name, HANDOFF, *words, **variables)
            ratios[name, scene].append(scene.seconds[name][-1] / scene.seconds["bare"][-1])

    def cells(name: str, scene: Scene) -> tuple[str, str]:
        return f"{median(scene.seconds[name]) * 1000:.1f}", f"{median(ratios[name, scene]):.2f}×"

    report.table(
        ["Command", "Small", "Against a bare Python", "Large", "Against a bare Python"],
        ([name, *cells(name, scenes[0]), *cells(name, scenes[1])] for name in dict(ratios.keys())),
    )


async def tour(scene: Scene) -> None:
    system, user, unique = scene.system, scene.driver.user, f"copy_{uuid4().hex}"
    handoff = _Terminal(scene).handoff
    for command in ("--help", "--version", "migrate", "pipeline show", "inbox", "doctor", "list"):
        await handoff(command)
    await handoff("pipeline check", ROOT / "domain/default_pipeline.toml")
    await handoff("token", user)
    await handoff("login", user)
    waiting = await scene.waiting()
    await handoff("sign", "accept", waiting["workflowId"], user)
    await handoff("show", waiting["id"][:8])
    await handoff("accept", waiting["id"][:8])
    await handoff("reject", (await scene.waiting())["id"][:8])
    await handoff("retry", (await scene.failed())["id"][:8])
    await handoff("stop", (await scene.active())["id"][:8])
    # With its input closed, the server starts and ends.
    await handoff("mcp", "--project", scene.place.project, "--session", scene.place.session, "--agent", "po")

    here, team = f"--project={scene.place.project}", f"--workspace={scene.workspace}"
    for command in ("workspace list", "project list"):
        await handoff(command)
    await handoff("init", "--user", unique)
    await handoff("workspace create", unique)
    await handoff("project create", unique, team)
    await handoff("project delete", unique, "--confirm", unique)
    await handoff("member set", unique, "viewer", team)
    await handoff("member list", team)
    await handoff("member remove", unique, team)
    await handoff("key create", unique, here)
    await handoff("key list", here)
    await handoff("key revoke", unique, here)
    session = (await handoff("session open", unique, here, "--json"))["id"]
    await handoff("session list", here)
    await handoff("offer", "staff", here, "--session", session)
    await handoff("session close", unique, here)
    await handoff("audit export", team, "--since=1h")

    await handoff("backup", system.folder / unique)
    await system.sql(f"CREATE DATABASE {unique}")
    await handoff(
        "restore",
        system.folder / unique,
        HANDOFF_DATABASE_URL=f"{system.postgres.url.rpartition('/')[0]}/{unique}",
        HANDOFF_HOME=str(system.folder / f"{unique}_home"),
    )
    await system.sql(f"DROP DATABASE {unique}")


def untimed(scene: Scene) -> set[str]:
    timed = {name.strip("`").split()[1] for name in scene.seconds}
    return {f"handoff {name}" for name in app.commands() if name not in timed}
