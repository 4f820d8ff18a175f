"""Finds the local repository that a project asks to adopt. It changes nothing."""

import json
import subprocess
import sys
from pathlib import Path

from domain.repositories import Location, NotAdoptable, Provider

_SECONDS = 15


def locate(typed: str, default_branch: str | None, adopt_dir: Path | None, repos_dir: Path) -> Location:
    """In a process of its own: pygit2 holds the GIL, so a folder that hangs would freeze this one."""
    if adopt_dir is None:
        raise NotAdoptable("no local repository can be adopted, because HANDOFF_ADOPT_DIR is not set")
    question = json.dumps([typed.strip(), default_branch, str(adopt_dir), str(repos_dir)]).encode()
    program = [sys.executable, "-P", "-m", "api.local_repository"]
    try:
        ended = subprocess.run(program, input=question, capture_output=True, timeout=_SECONDS, check=True)
    except subprocess.TimeoutExpired:
        raise NotAdoptable(f"cannot be read: its folder did not answer in {_SECONDS} s") from None
    if "unfit" in (found := json.loads(ended.stdout)):
        raise NotAdoptable(*found["unfit"])
    return Location(provider=Provider.LOCAL, **found)
