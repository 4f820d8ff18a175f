"""What a new repository holds, made in memory."""

from functools import lru_cache
from io import BytesIO
from stat import S_IFDIR, S_IFREG

from dulwich.object_format import SHA1
from dulwich.objects import Blob, Commit, ShaFile, Tree
from dulwich.pack import write_pack_index_v2, write_pack_objects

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


@lru_cache(1)
def files(second: int) -> dict[str, bytes]:
    """By path, and the same for all that are made in that second."""
    objects: list[ShaFile] = []
    root, commits = Tree(), list[Commit]()
    for folder, name, content, message in (
        (b".github", b"pull_request_template.md", _PULL_REQUEST_TEMPLATE, b"Add the pull request template\n"),
        (b"docs", b"branching-policy.md", _BRANCHING_POLICY, b"Add the branching policy\n"),
    ):
        blob, tree, commit = Blob.from_string(content), Tree(), Commit()
        tree.add(name, S_IFREG | 0o644, blob.id)
        root.add(folder, S_IFDIR, tree.id)
        commit.tree, commit.parents, commit.message = root.id, [each.id for each in commits[-1:]], message
        commit.author = commit.committer = b"Handoff <handoff@localhost>"
        commit.author_time = commit.commit_time = second
        commit.author_timezone = commit.commit_timezone = 0
        commits.append(commit)
        objects += blob, tree, root.copy(), commit
    tip = commits[-1].id.decode()
    return _packed(objects) | {
        "HEAD": f"ref: refs/heads/{DEFAULT_BRANCH}\n".encode(),
        "config": b"[core]\n\trepositoryformatversion = 0\n\tbare = true\n",
        "packed-refs": "".join(
            f"{tip} refs/heads/{each}\n" for each in ("dev", DEFAULT_BRANCH, "qa")
        ).encode(),
    }


def _packed(objects: list[ShaFile]) -> dict[str, bytes]:
    """Two files for them all, since each costs an fsync."""
    pack, index = BytesIO(), BytesIO()
    places, checksum = write_pack_objects(pack, objects, SHA1)
    write_pack_index_v2(index, sorted((id, *place) for id, place in places.items()), checksum)
    name = f"objects/pack/pack-{checksum.hex()}"
    return {f"{name}.pack": pack.getvalue(), f"{name}.idx": index.getvalue()}
