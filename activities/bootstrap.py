"""What a new repository holds, made in memory."""

import tempfile
from functools import lru_cache
from pathlib import Path

import pygit2
from pygit2.enums import FileMode

from domain.repositories import DEFAULT_BRANCH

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


class _InMemory(pygit2.OdbBackend):
    """The callbacks that libgit2 needs in order to write objects and pack them."""

    def __init__(self) -> None:
        super().__init__()
        self._objects: dict[pygit2.Oid, tuple[int, bytes]] = {}

    def write_cb(self, id: pygit2.Oid, data: bytes, type: int) -> None:
        self._objects[id] = type, data

    def read_cb(self, id: pygit2.Oid) -> tuple[int, bytes]:
        return self._objects[id]

    def read_header_cb(self, id: pygit2.Oid) -> tuple[int, int]:
        type, data = self._objects[id]
        return type, len(data)

    def exists_cb(self, id: pygit2.Oid) -> bool:
        return id in self._objects

    def refresh_cb(self) -> None:
        """Nothing else writes here."""


@lru_cache(1)
def files(second: int) -> dict[str, bytes]:
    """By path, and the same for all that are made in that second. Packed, since each file costs an fsync."""
    repository, objects = pygit2.Repository(), pygit2.Odb()
    objects.add_backend(_InMemory(), 1)
    repository.set_odb(objects)
    root, author = repository.TreeBuilder(), pygit2.Signature("Handoff", "handoff@localhost", second, 0)
    pack = pygit2.PackBuilder(repository)
    tip: list[pygit2.Oid] = []
    for folder, name, content, message in (
        (".github", "pull_request_template.md", _PULL_REQUEST_TEMPLATE, "Add the pull request template\n"),
        ("docs", "branching-policy.md", _BRANCHING_POLICY, "Add the branching policy\n"),
    ):
        tree = repository.TreeBuilder()
        tree.insert(name, repository.create_blob(content), FileMode.BLOB)
        root.insert(folder, tree.write(), FileMode.TREE)
        tip = [repository.create_commit(None, author, author, message, root.write(), tip)]
        pack.add_recur(tip[0])
    with tempfile.TemporaryDirectory() as scratch:
        pack.write(scratch)
        packed = {f"objects/pack/{each.name}": each.read_bytes() for each in Path(scratch).iterdir()}
    return packed | {
        "HEAD": f"ref: refs/heads/{DEFAULT_BRANCH}\n".encode(),
        "config": b"[core]\n\trepositoryformatversion = 0\n\tbare = true\n",
        "packed-refs": "".join(
            f"{tip[0]} refs/heads/{each}\n" for each in ("dev", DEFAULT_BRANCH, "qa")
        ).encode(),
    }
