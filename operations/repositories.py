"""Finding and copying bare repositories."""

import shutil
from contextlib import suppress
from pathlib import Path

from service.failure import Failure

# Git writes an object before the ref that names it, and packs a ref or an object before it deletes the loose
# one. Read in the opposite order, a repository that is being pushed to still gives a whole copy.
_ORDER = {"refs": -1, "objects": 1, "pack": 1}
# Under `objects`: a push that has not been accepted yet, or a pack that is being written.
_UNFINISHED = ("tmp_", ".tmp-", "incoming-")
_ATTEMPTS = 10


def is_at(path: Path) -> bool:
    return (path / "HEAD").is_file() and (path / "objects").is_dir()


def copy(source: Path, target: Path) -> None:
    """A push can set off `git gc`, which moves objects between packs. Then the copy begins again."""
    for _ in range(_ATTEMPTS):
        packs = list(source.glob("objects/pack/pack-*.pack"))
        _copy(source, target)
        if all(pack.exists() for pack in packs):
            return
        shutil.rmtree(target)
    raise Failure(f"{source} was repacked during each of {_ATTEMPTS} attempts to copy it. Try again.")


def _copy(source: Path, target: Path, *, in_objects: bool = False) -> None:
    entries = sorted(source.iterdir(), key=lambda entry: _ORDER.get(entry.name, 0))
    target.mkdir()
    for entry in entries:
        # A copied lock would block its ref for ever.
        if entry.suffix == ".lock" or (in_objects and entry.name.startswith(_UNFINISHED)):
            continue
        with suppress(FileNotFoundError):  # Git has packed or renamed it since.
            if entry.is_dir() and not entry.is_symlink():
                is_objects = entry.name == "objects" and is_at(source)
                _copy(entry, target / entry.name, in_objects=in_objects or is_objects)
            else:
                shutil.copy2(entry, target / entry.name, follow_symlinks=False)
    shutil.copymode(source, target)
