"""Which deployment this database is."""

from typing import NamedTuple
from uuid import UUID, uuid4

from sqlalchemy import select, update

from store.schema import deployment
from store.transaction import Tx


class Deployment(NamedTuple):
    # The same in every backup.
    id: UUID
    # New with each restore.
    copy: UUID
    # The `id` of the empty database that the restore went into.
    replaced: UUID | None


def get(tx: Tx) -> Deployment:
    return Deployment(*tx.one(select(deployment)))


def note_restore(tx: Tx, replaced: UUID | None) -> None:
    tx.execute(update(deployment).values(copy=uuid4(), replaced=replaced))
