"""Tells the repository folder from the empty mount point that stands in its place while its volume is away.

Handoff marks nothing in the folder. The repositories that it made there are the evidence, and until the first
of them, a note in the home of what the folder was.
"""

import json
import os
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote_to_bytes, urlsplit
from uuid import uuid4

# An operator makes this file to say that the folder is the right one, whatever it lacks.
VOUCHER = ".handoff-volume"
_NOTE = "repository-folder.json"


def path_of(url: str) -> Path:
    return Path(os.fsdecode(unquote_to_bytes(urlsplit(url).path)))


class VolumeAway(OSError):
    def __init__(self) -> None:
        super().__init__("the repository volume is not mounted, or was replaced. Run `handoff doctor`.")


@dataclass(frozen=True)
class Volume:
    folder: Path
    home: Path

    def is_away(self, made: Iterable[str]) -> bool:
        """`made` has the URLs of some of the repositories that Handoff has made."""
        if (self.folder / VOUCHER).exists():
            return False
        here = missing = 0
        for path in map(path_of, made):
            if os.path.lexists(self.folder / path.name / "HEAD"):
                here += 1
            elif not os.path.lexists(path / "HEAD"):
                missing += 1
        # By majority: one may have been deleted by hand, or made on the mount point by an earlier release.
        return missing > here if here or missing else self._was_replaced()

    def note(self) -> None:
        """Until the folder exists, its nearest parent stands for it."""
        with suppress(OSError):  # A home need not be writable.
            place = next(each for each in (self.folder, *self.folder.parents) if each.is_dir())
            seen = {"folder": str(self.folder), "place": str(place), "inode": place.stat().st_ino}
            if seen != self._noted():
                self.home.mkdir(mode=0o700, parents=True, exist_ok=True)
                draft = self.home / f"{_NOTE}.{uuid4()}"  # Workers may share a home.
                draft.touch(0o600)
                draft.write_text(json.dumps(seen))
                draft.replace(self.home / _NOTE)

    def note_unless_replaced(self) -> None:
        with suppress(OSError):
            if not self._was_replaced():
                self.note()

    def _was_replaced(self) -> bool:
        noted = self._noted()
        if noted.get("folder") != str(self.folder):
            return False
        place = Path(str(noted["place"]))
        # A volume that was mounted there since is no empty mount point.
        return not place.exists() or (place.stat().st_ino != noted["inode"] and not place.is_mount())

    def _noted(self) -> dict[str, object]:
        with suppress(OSError, ValueError):
            return dict(json.loads((self.home / _NOTE).read_bytes()))
        return {}
