"""Makes a project's bare repository: whole and on disk, or not there at all."""

import errno
import os
import shutil
import sys
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from uuid import UUID, uuid4

import pygit2
from pygit2.enums import FileMode, RepositoryOpenFlag

from domain.repositories import DEFAULT_BRANCH, Location, Provider

GIT_ERRORS = (pygit2.GitError, KeyError, ValueError, OSError)

_BUILDING = ".building-"
_ABANDONED_AFTER_SECONDS = 60

_PULL_REQUEST_TEMPLATE = b"""\
## What changes

## Why

## How it was checked
"""

_BRANCHING_POLICY = b"""\
# Branching policy

| Branch | Holds |
|---|---|
| `dev` | finished work, merged from short-lived branches |
| `qa` | what is being verified, promoted from `dev` |
| `main` | what is released, promoted from `qa` |

Branch from `dev`, and reach each of the three only through a pull request.
"""


def ensure_repository(folder: Path, project_id: UUID) -> tuple[Location, bool]:
    """Where the repository is, and whether this call made it."""
    path = folder / str(project_id)
    made = not (path / "HEAD").exists() and _build_into(path)
    if not made:
        # Left by an attempt that died before its row was written. Raises if it is anything else.
        pygit2.Repository(str(path), RepositoryOpenFlag.NO_SEARCH).revparse_single(DEFAULT_BRANCH)
    _sync(folder)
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


def _build_into(path: Path) -> bool:
    """Git's lock files outlive a killed process, so nothing is ever built in place."""
    path.parent.mkdir(parents=True, exist_ok=True)
    building = path.parent / f"{_BUILDING}{uuid4()}"
    try:
        _bootstrap(building)
        _sync(*building.rglob("*"), building)
        building.rename(path)
    except BaseException as error:
        shutil.rmtree(building, ignore_errors=True)
        if isinstance(error, OSError) and error.errno in (errno.ENOTEMPTY, errno.EEXIST):
            return False
        raise
    return True


def _bootstrap(path: Path) -> None:
    # Laid out here, because `pygit2.init_repository` never frees its handle: 13 kB for each call.
    path.mkdir()
    for folder in ("objects/info", "objects/pack", "refs/heads", "refs/tags"):
        (path / folder).mkdir(parents=True)
    (path / "HEAD").write_text(f"ref: refs/heads/{DEFAULT_BRANCH}\n")
    (path / "config").write_text("[core]\n\trepositoryformatversion = 0\n\tbare = true\n")
    repository = pygit2.Repository(str(path), RepositoryOpenFlag.NO_SEARCH)
    root, author = repository.TreeBuilder(), pygit2.Signature("Handoff", "handoff@localhost")
    tip: list[pygit2.Oid] = []
    for folder, name, content, message in (
        (".github", "pull_request_template.md", _PULL_REQUEST_TEMPLATE, "Add the pull request template\n"),
        ("docs", "branching-policy.md", _BRANCHING_POLICY, "Add the branching policy\n"),
    ):
        tree = repository.TreeBuilder()
        tree.insert(name, repository.create_blob(content), FileMode.BLOB)
        root.insert(folder, tree.write(), FileMode.TREE)
        tip = [repository.create_commit(None, author, author, message, root.write(), tip)]
    for branch in (DEFAULT_BRANCH, "dev", "qa"):
        repository.references.create(f"refs/heads/{branch}", tip[0])
    repository.free()


def _sync(*paths: Path) -> None:
    with ExitStack() as opened:
        descriptors = []
        for path in paths:
            descriptors.append(descriptor := os.open(path, os.O_RDONLY))
            opened.callback(os.close, descriptor)
            if sys.platform == "linux":
                # Starts the write now, so that the disk takes them together and not one for each fsync.
                os.posix_fadvise(descriptor, 0, 0, os.POSIX_FADV_DONTNEED)
        for descriptor in descriptors:
            os.fsync(descriptor)
