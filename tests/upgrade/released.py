"""The released code, taken from git's history."""

import subprocess
import sys
from pathlib import Path

from tests.support.deployment import environment

COMMIT = "ff22c6b"
_CHECKOUT = Path(__file__).parents[2]
_PACKAGES = ("activities", "api", "cli", "delivery", "domain", "migrations", "store", "workflows")


def unpack(folder):
    """Returns the command that is that version's `handoff`."""
    archive = subprocess.run(["git", "-C", _CHECKOUT, "archive", COMMIT, *_PACKAGES], capture_output=True)
    assert archive.returncode == 0, (
        f"The upgrade test runs the code of commit {COMMIT}, which this checkout lacks. In a shallow clone, "
        f"run `git fetch --unshallow`. Git said: {archive.stderr.decode().strip()}"
    )
    folder.mkdir()
    subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
    # -P keeps the working directory off the path, and PYTHONPATH comes before the installed Handoff.
    python = ["env", f"PYTHONPATH={folder}", sys.executable, "-P"]
    locate = f"for name in {_PACKAGES}: print(__import__(name).__path__[0])"
    found = subprocess.check_output([*python, "-c", locate], env=environment(), text=True)
    assert found.splitlines() == [str(folder / name) for name in _PACKAGES]
    return [*python, "-m", "cli"]
