"""Which revision of the schema this code needs, and which the database has."""

from sqlalchemy import text

from store.transaction import Tx

# Stated here so that a start need not load Alembic. A test holds it to the newest migration.
NEEDED = "0010"


def current(tx: Tx) -> str | None:
    if not tx.scalar(text("SELECT to_regclass('alembic_version')")):
        return None
    version: str | None = tx.scalar(text("SELECT version_num FROM alembic_version"))
    return version
