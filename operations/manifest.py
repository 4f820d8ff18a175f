"""A backup's folder. The manifest is written last, so a backup that has one is complete."""

import hashlib
import os
from datetime import datetime
from pathlib import Path
from uuid import UUID

from pydantic import ValidationError

from domain.wire import Wire
from service.failure import Failure

DUMP = "database.dump"
REPOSITORIES = "repositories"
MANIFEST = "manifest.json"


class Manifest(Wire):
    taken_at: datetime
    schema_version: str
    # The Postgres schema that holds the tables. A dump that names none makes its own.
    schema_name: str | None = None
    pg_dump_version: int = 18
    database_sha256: str
    repositories_sha256: dict[UUID, str]

    def write(self, folder: Path) -> None:
        os.sync()
        (folder / MANIFEST).write_text(self.model_dump_json(indent=2))
        os.sync()


def digest(path: Path) -> str:
    """Of a file, or of the names and contents of the files in a folder."""
    if not path.is_dir():
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    whole = hashlib.sha256()
    for each in sorted(path.rglob("*")):
        if each.is_file() and not each.is_symlink():
            whole.update(os.fsencode(f"{each.relative_to(path)}\0{digest(each)}"))
    return whole.hexdigest()


def read(folder: Path) -> Manifest:
    """Also checks that every file is as it was written."""
    try:
        manifest = Manifest.model_validate_json((folder / MANIFEST).read_bytes())
    except FileNotFoundError, NotADirectoryError, ValidationError:
        raise Failure(f"{folder} is no complete backup: it has no valid {MANIFEST}.") from None
    expected = {folder / DUMP: manifest.database_sha256} | {
        folder / REPOSITORIES / str(project_id): sha256
        for project_id, sha256 in manifest.repositories_sha256.items()
    }
    for path, sha256 in expected.items():
        if not path.exists() or digest(path) != sha256:
            raise Failure(f"The backup is damaged: {path} is missing, or not as it was written.")
    return manifest
