"""The git program, and the settings that it serves with. They outrank a repository's own."""

import os
import shutil
from pathlib import Path

_HOOKS = Path(__file__).with_name("hooks")
MAX_PUSH_BYTES = 2 * 1024**3

_ALWAYS = (
    "http.uploadpack=true",
    "uploadpack.allowFilter=true",
    "core.fsmonitor=",
    # So that memory does not grow with a file or a pack.
    "core.bigFileThreshold=16m",
    "core.packedGitWindowSize=16m",
    "core.packedGitLimit=64m",
    "pack.windowMemory=32m",
    "pack.deltaCacheSize=32m",
    "pack.threads=2",
)
_OURS = (
    "http.receivepack=true",
    f"core.hooksPath={_HOOKS}",
    "core.fsync=all",
    "receive.fsckObjects=true",
    # Old tools wrote these into many a sound history.
    "receive.fsck.zeroPaddedFilemode=ignore",
    "receive.fsck.badTimezone=ignore",
    "receive.fsck.missingSpaceBeforeDate=ignore",
    f"receive.maxInputSize={MAX_PUSH_BYTES}",
    # Each push stays one pack: it is streamed to the disk, and takes one sync. `git gc --auto` joins them.
    "receive.unpackLimit=1",
)
_ADOPTED = (
    "http.receivepack=false",
    f"core.hooksPath={os.devnull}",
    # A working copy's stash and remotes are its owner's.
    "uploadpack.hideRefs=refs",
    "uploadpack.hideRefs=!refs/heads",
    "uploadpack.hideRefs=!refs/tags",
)


def obstacle() -> str | None:
    """What keeps this machine from serving repositories, if anything."""
    if not shutil.which("git"):
        return "The git program is not on the PATH of Handoff's API, so no repository is served over HTTP."
    # Git would pass over it, and let anyone rewind a protected branch.
    if not os.access(hook := _HOOKS / "pre-receive", os.X_OK):
        return f"{hook} is not executable, so no repository is served over HTTP."
    return None


def command(*, adopted: bool) -> list[str]:
    settings = (*_ALWAYS, *(_ADOPTED if adopted else _OURS))
    return ["git", *(word for each in settings for word in ("-c", each)), "http-backend"]


def environment(repository: Path) -> dict[str, str]:
    """None of Handoff's secrets, and with no HOME none of its user's git settings."""
    return {
        "PATH": os.environ.get("PATH", os.defpath),
        "GIT_CONFIG_NOSYSTEM": "1",
        "GIT_PROJECT_ROOT": str(repository),
        "GIT_HTTP_EXPORT_ALL": "1",
        # A partial clone would fetch what it lacks, by whatever command its own settings name.
        "GIT_NO_LAZY_FETCH": "1",
        "GIT_ALLOW_PROTOCOL": "none",
    }
