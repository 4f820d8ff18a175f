"""The files that `handoff init` writes. Each appears whole or not at all, and replaces nothing."""

import fcntl
import os
import re
import shlex
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def alone_in(folder: Path) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


def draft_of(path: Path) -> Path:
    return path.with_name(f".{path.name}.draft")


def write_draft(path: Path, text: str, mode: int = 0o600) -> None:
    draft_of(path).unlink(missing_ok=True)
    with open(
        draft_of(path), "x", encoding="utf-8", opener=lambda name, flags: os.open(name, flags, mode)
    ) as file:
        file.write(text)
        file.flush()
        os.fsync(file.fileno())


def create(path: Path, text: str, mode: int = 0o600) -> None:
    if not os.path.lexists(path):
        write_draft(path, text, mode)
        draft_of(path).rename(path)


def exports(values: Mapping[str, object]) -> str:
    return "".join(
        f"export HANDOFF_{name.upper()}={shlex.quote(str(each))}\n" for name, each in values.items()
    )


def token_in(path: Path, name: str) -> str | None:
    """Also after an editor has added quotes or CRLF, or someone has dropped the `export`."""
    text = path.read_text(encoding="utf-8-sig", errors="replace") if path.is_file() else ""
    found = re.findall(rf"""^\s*(?:export\s+)?HANDOFF_{name.upper()}=('.*'|".*"|\S+)""", text, re.MULTILINE)
    return found[-1].strip("'\"") if found else None
