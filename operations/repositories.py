"""Finding and copying bare repositories."""

import shutil
from contextlib import suppress
from pathlib import Path

# Git writes an object before the ref that names it, and packs a ref or an object before it deletes the loose
# one. Read in the opposite order, a repository that is being pushed to still gives a whole copy.
_ORDER = {"refs": -1, "objects": 1, "pack": 1}


def is_at(path: Path) -> bool:
    return (path / "HEAD").is_file() and (path / "objects").is_dir()


def copy(source: Path, target: Path) -> None:
    entries = sorted(source.iterdir(), key=lambda entry: _ORDER.get(entry.name, 0))
    target.mkdir()
    for entry in entries:
        with suppress(FileNotFoundError):  # Git has packed or renamed it since.
            if entry.is_dir() and not entry.is_symlink():
                copy(entry, target / entry.name)
            # A copied lock would block its ref for ever.
            elif entry.suffix != ".lock":
                shutil.copy2(entry, target / entry.name, follow_symlinks=False)
    shutil.copymode(source, target)
