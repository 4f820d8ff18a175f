"""Every command that runs to an end, from its launch to its exit."""

import asyncio
from subprocess import DEVNULL, PIPE, STDOUT
from uuid import uuid4

from typer.main import get_group

from benchmarks.system import HANDOFF, ROOT
from benchmarks.wide.scene import Scene
from cli.main import app
from service.failure import Failure


async def tour(scene: Scene) -> None:
    system, user, unique = scene.system, scene.driver.user, f"copy_{uuid4().hex}"
    token = scene.driver.as_user["Authorization"].removeprefix("Bearer ")

    async def handoff(command: str, *arguments: object, **variables: str) -> None:
        environment = system.environment | {"HANDOFF_TOKEN": token} | variables
        words = [*command.split(), *map(str, arguments)]
        async with scene.timing(f"`handoff {command}`"):
            process = await asyncio.create_subprocess_exec(
                HANDOFF, *words, env=environment, stdin=DEVNULL, stdout=PIPE, stderr=STDOUT
            )
            output, _ = await process.communicate()
        if process.returncode:
            raise Failure(f"`handoff {command}` failed:\n{output.decode()}")

    for command in ("--help", "migrate", "pipeline show", "inbox", "doctor"):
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
    return {f"handoff {name}" for name in get_group(app).commands.keys() - timed}
