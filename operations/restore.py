"""`handoff restore`: one transaction, which commits once the repositories are in place."""

import os
import shutil
from collections.abc import Collection
from pathlib import Path
from uuid import UUID

from alembic import command
from sqlalchemy import String, cast, column, exists, select, table, text, update
from sqlalchemy.schema import CreateSchema

import migrations
from operations import manifest, postgres, repositories, tables
from operations.postgres import Maintenance
from operations.report import count
from service.failure import Failure
from store import deployment, handoffs, outbox, schema, version
from store.transaction import is_among

_STAGING = ".restoring"


def restore_from(folder: Path) -> None:
    backup = manifest.read(folder)
    if backup.schema_version not in migrations.revisions():
        raise Failure(
            f"The backup is of version {backup.schema_version!r}, "
            f"and this Handoff knows {version.NEEDED}. Upgrade it."
        )
    with postgres.reached(may_create=True) as settings, postgres.transaction(settings) as tx:
        replaced = _clear_empty_tables(tx)
        if backup.schema_name:
            _enter_schema(tx, backup.schema_name)
        postgres.load(tx, settings, folder / manifest.DUMP, backup.pg_dump_version)
        command.upgrade(migrations.configure(tx.connection), "head")
        deployment.note_restore(tx, replaced)
        _point_at(tx, settings.repositories)
        # Temporal may have lost these workflows, or have run them on since the backup.
        still_open = handoffs.open_workflows(tx)
        outbox.put_missing(tx, {each.workflow_id: each.urgent for each in still_open})
        placed = _place(folder / manifest.REPOSITORIES, backup.repositories_sha256, settings.repositories)
        tx.connection.commit()
    print(
        f"Restored the database as of {backup.taken_at:%Y-%m-%d %H:%M:%S} UTC, "
        f"and {count(placed, 'repository')} into {settings.repositories}."
    )
    if kept := len(backup.repositories_sha256) - placed:
        print(f"Kept {count(kept, 'repository')} found there already.")
    print(f"A worker takes up the {count(len(still_open), 'open workflow')}. Then run `handoff doctor`.")


def _clear_empty_tables(tx: Maintenance) -> UUID | None:
    """`handoff migrate` or a first start may have made them. Returns the id of that deployment."""
    migrations.lock(tx.connection)
    present = tables.present(tx)
    ours = ", ".join(sorted(tables.ours(version.current(tx)).intersection(present)))
    # Once before the lock, so that a mistaken restore does not hold up a service that is in use.
    _require_empty(tx, present)
    replaced = deployment.get(tx).id if schema.deployment.name in present else None
    if ours:
        tx.execute(text(f"LOCK TABLE {ours}"))
        _require_empty(tx, present)
        tx.execute(text(f"DROP TABLE {ours}"))
    return replaced


def _enter_schema(tx: Maintenance, name: str) -> None:
    """The dump puts the tables into the schema that they came from, and Handoff must find them there."""
    if not tx.scalar(text("SELECT count(*) FROM pg_namespace WHERE nspname = :name"), name=name):
        tx.connection.execute(CreateSchema(name))
    if tables.current_schema(tx) != name:
        raise Failure(
            f"The backup's tables belong in the schema {name!r}. "
            "Put it first in the `search_path` of HANDOFF_DATABASE_URL or of its role."
        )


def _require_empty(tx: Maintenance, names: list[str]) -> None:
    for name in names:
        rows = exists().select_from(table(name))
        if name == tables.VERSION_TABLE:
            rows = rows.where(~is_among(column("version_num", String), migrations.revisions()))
        if name != schema.deployment.name and tx.scalar(select(rows)):
            raise Failure(
                f"The database already holds data (in {name!r}), and a restore overwrites nothing. "
                "Set HANDOFF_DATABASE_URL to an empty database, or HANDOFF_HOME to a new folder."
            )


def _point_at(tx: Maintenance, folder: Path) -> None:
    rows = schema.project_repositories
    url = f"{folder.as_uri().removesuffix('/')}/" + cast(rows.c.project_id, String)
    tx.execute(update(rows).where(rows.c.origin == "created").values(url=url))


def _place(source: Path, project_ids: Collection[UUID], folder: Path) -> int:
    """How many it copied. One that is there already is at least as new as the backup's, and stays."""
    wanted = [name for name in map(str, project_ids) if not repositories.is_at(folder / name)]
    if taken := [name for name in wanted if os.path.lexists(folder / name)]:
        raise Failure(
            f"{folder / taken[0]} is no repository, and a restore overwrites nothing. Move it away."
        )
    staging = folder / _STAGING
    shutil.rmtree(staging, ignore_errors=True)
    staging.mkdir(parents=True)
    try:
        for name in wanted:
            repositories.copy(source / name, staging / name)
        os.sync()
        for name in wanted:
            (staging / name).rename(folder / name)
        os.sync()
    finally:
        shutil.rmtree(staging, ignore_errors=True)
    return len(wanted)
