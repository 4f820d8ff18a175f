"""The database's versions, as Alembic revisions."""

from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.script import ScriptDirectory
from sqlalchemy import Connection, text


def configure(connection: Connection | None = None) -> Config:
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(Path(__file__).parent).replace("%", "%%"))
    return config


def lock(connection: Connection) -> None:
    """One process changes the tables at a time. It holds this until its transaction ends."""
    connection.execute(text("SELECT pg_advisory_xact_lock(0)"))


def upgrade(connection: Connection) -> None:
    """In one transaction."""
    lock(connection)
    command.upgrade(configure(connection), "head")
    connection.commit()


def revisions() -> list[str]:
    """Newest first."""
    return [script.revision for script in ScriptDirectory.from_config(configure()).walk_revisions()]
