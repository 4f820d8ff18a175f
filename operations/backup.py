"""`handoff backup`. Temporal needs none: its open workflows are rebuilt from the database."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

import migrations
from activities.volume import path_of
from operations import manifest, postgres, repositories, tables
from operations.report import count
from service import connections
from service.failure import Failure
from store import diagnosis, version


def back_up(folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise Failure(f"{folder} is in use. Name a new or an empty folder.")
    with postgres.reached(may_create=False) as settings, _filling(folder):
        with postgres.transaction(settings) as tx:
            migrations.lock(tx.connection)  # A migration would change which tables there are.
            schema_version = version.current(tx)
            if schema_version is None:
                raise Failure("The database has no tables of Handoff, so there is nothing to back up.")
            if schema_version not in migrations.revisions():
                raise Failure(connections.schema_problem(schema_version))
            schema_name, taken_at = tables.schema_of_ours(tx), datetime.now(UTC)
            # A repository is on disk before its row is written, so with the database first each row has one.
            pg_dump_version = postgres.dump(
                tx, settings, folder / manifest.DUMP, schema_name, tables.ours(schema_version)
            )
        with postgres.transaction(settings) as tx:
            rows = diagnosis.local_repositories(tx)
        created = {row.project_id: path_of(row.url) for row in rows if row.origin == "created"}
        lost = [path for path in created.values() if not repositories.is_at(path)]
        (folder / manifest.REPOSITORIES).mkdir()
        digests = {}
        for project_id, path in created.items():
            if path not in lost:
                repositories.copy(path, copy := folder / manifest.REPOSITORIES / str(project_id))
                digests[project_id] = manifest.digest(copy)
        manifest.Manifest(
            taken_at=taken_at,
            schema_version=schema_version,
            schema_name=schema_name,
            pg_dump_version=pg_dump_version,
            database_sha256=manifest.digest(folder / manifest.DUMP),
            repositories_sha256=digests,
        ).write(folder)
    print(f"Backed up the database and {count(len(digests), 'repository')} in {folder}.")
    if adopted := len(rows) - len(created):
        print(f"It leaves out {count(adopted, 'adopted repository')}.")
    print("It holds no settings or secrets: keep those apart.")
    if lost:
        raise Failure(
            f"The backup can be restored, but lacks {count(len(lost), 'repository')} "
            f"not found on this machine, such as {lost[0]}. `handoff doctor` lists them."
        )


@contextmanager
def _filling(folder: Path) -> Iterator[None]:
    """Private while it fills, and as it was found if that fails. It may be a mount, so it is not renamed."""
    existed = folder.exists()
    folder.mkdir(parents=True, exist_ok=True, mode=0o700)
    umask = os.umask(0o077)
    try:
        yield
    except BaseException:
        for name in (manifest.MANIFEST, manifest.DUMP):
            (folder / name).unlink(missing_ok=True)
        shutil.rmtree(folder / manifest.REPOSITORIES, ignore_errors=True)
        if not existed:
            folder.rmdir()
        raise
    finally:
        os.umask(umask)
