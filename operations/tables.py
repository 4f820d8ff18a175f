"""Which tables are Handoff's, in a database that it may share."""

from sqlalchemy import text

from store import schema
from store.transaction import Tx

VERSION_TABLE = "alembic_version"
# Each with the revision that took the name away.
_FORMER = {"jobs": "0004", "offer_receipts": "0004", "signal_receipts": "0004"}

_PRESENT = text("""
    SELECT relname FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
     WHERE nspname = current_schema() AND relkind IN ('r', 'p') AND NOT EXISTS (
           SELECT FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid = c.oid AND deptype = 'e')
     ORDER BY relname""")


def current_schema(tx: Tx) -> str | None:
    name: str | None = tx.scalar(text("SELECT current_schema()"))
    return name


def schema_of_ours(tx: Tx) -> str:
    """It need not be the first on the search path."""
    owner = "SELECT relnamespace FROM pg_class WHERE oid = to_regclass(:name)"
    return str(tx.scalar(text(f"SELECT nspname FROM pg_namespace WHERE oid = ({owner})"), name=VERSION_TABLE))


def present(tx: Tx) -> list[str]:
    """Those of the current schema, but for what an extension brought."""
    return [row.relname for row in tx.all(_PRESENT)]


def ours(revision: str | None) -> set[str]:
    former = {name for name, gone in _FORMER.items() if revision and revision < gone}
    return {*schema.metadata.tables, *former, VERSION_TABLE}
