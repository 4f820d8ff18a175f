"""Makes a project's bare repository: whole and on disk, or not there at all."""

import errno
import shutil
import time
from contextlib import suppress
from pathlib import Path
from uuid import UUID, uuid4

from activities import bootstrap
from domain.repositories import DEFAULT_BRANCH, Location, Provider
from store.disk import sync

GIT_ERRORS = (ValueError, OSError)

_FOLDERS = ("", "objects", "objects/info", "objects/pack", "refs", "refs/heads", "refs/tags")
_BUILDING = ".building-"
_ABANDONED_AFTER_SECONDS = 60


def ensure_repository(folder: Path, project_id: UUID) -> tuple[Location, bool]:
    """Where the repository is, and whether this call made it."""
    path = folder / str(project_id)
    made = not (path / "HEAD").exists() and _build_into(path)
    # Otherwise it was left by an attempt whose row was not written, or was lost.
    if not (made or _has_default_branch(path)):
        raise ValueError(f"its folder holds something with no branch {DEFAULT_BRANCH}")
    sync(folder)
    location = Location(
        provider=Provider.LOCAL, external_id=path.name, url=path.as_uri(), default_branch=DEFAULT_BRANCH
    )
    return location, made


def discard(folder: Path, name: UUID | str) -> None:
    # Renamed first: should its builder be alive after all, it fails and publishes nothing.
    shutil.rmtree((folder / str(name)).rename(folder / f"{_BUILDING}{uuid4()}"), ignore_errors=True)


def sweep(folder: Path) -> None:
    """Removes what killed workers left half built."""
    for leftover in folder.glob(f"{_BUILDING}*"):
        with suppress(FileNotFoundError):
            if time.time() - leftover.stat().st_mtime > _ABANDONED_AFTER_SECONDS:
                discard(folder, leftover.name)


def _has_default_branch(path: Path) -> bool:
    name = f"refs/heads/{DEFAULT_BRANCH}"
    with suppress(FileNotFoundError):
        return bool((path / name).read_bytes())
    return (path / "packed-refs").exists() and name.encode() in (path / "packed-refs").read_bytes().split()


def _build_into(path: Path) -> bool:
    """Git's lock files outlive a killed process, so nothing is ever built in place."""
    path.parent.mkdir(parents=True, exist_ok=True)
    building = path.parent / f"{_BUILDING}{uuid4()}"
    try:
        folders, files = [building / each for each in _FOLDERS], bootstrap.files(int(time.time()))
        for folder in folders:
            folder.mkdir()
        for name, content in files.items():
            (building / name).write_bytes(content)
        sync(*(building / name for name in files), *folders)
        building.rename(path)
    except BaseException as error:
        shutil.rmtree(building, ignore_errors=True)
        if isinstance(error, OSError) and error.errno in (errno.ENOTEMPTY, errno.EEXIST):
            return False
        raise
    return True
