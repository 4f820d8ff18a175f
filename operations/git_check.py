"""Whether this machine can serve repositories over HTTP."""

import asyncio
import re
from asyncio.subprocess import PIPE

from api.git_http import program
from operations.report import Finding, Level, ok, problem
from service.settings import Settings

# The first with `core.fsync`.
_SYNCS_REFS = (2, 36)


async def repositories_over_http(settings: Settings) -> list[Finding]:
    if obstacle := program.obstacle():
        return [problem(obstacle, "Mend that where the API runs. Handoffs go on meanwhile.")]
    git = await asyncio.create_subprocess_exec("git", "version", stdout=PIPE)
    version = (await git.communicate())[0].decode().strip()
    found = [ok(f"{version} serves repositories at {settings.public_url}/git/.")]
    if tuple(map(int, re.findall(r"\d+", version)[:2])) < _SYNCS_REFS:
        text = "This git does not sync branches to the disk, so a power cut can undo a push."
        found.append(Finding(Level.NOTE, text, "Install git 2.36 or later."))
    if settings.url is None and settings.host in ("0.0.0.0", "::"):
        text = f"Each cloneUrl begins with {settings.public_url}, which no other machine reaches."
        found.append(Finding(Level.NOTE, text, "Set HANDOFF_URL to the API's address."))
    return found
