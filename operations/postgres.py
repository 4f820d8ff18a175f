"""Reaching the database for a backup or a restore, and moving a dump out of it or into it."""

import asyncio
import os
import re
import shutil
import signal
import subprocess
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path
from typing import Any

from psycopg import sql
from psycopg.conninfo import conninfo_to_dict, make_conninfo
from sqlalchemy import Connection, select

from service import connections, home, pipeline_file
from service.embedded import runtime
from service.embedded.postgres import Postgres
from service.failure import Failure
from service.settings import Settings, from_environment
from store import connecting
from store.link import Link
from store.transaction import Statement, Tx

# Two commands of psql, and a setting that servers before version 17 do not have.
_NOT_FOR_THE_SERVER = (b"\\restrict ", b"\\unrestrict ", b"SET transaction_timeout ")
_END_OF_ROWS = b"\\.\n"


@contextmanager
def reached(*, may_create: bool) -> Iterator[Settings]:
    """The settings, with an outside database, that of a running `handoff up`, or the home's, started here."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that it too cleans up.
    given, completed = from_environment(), home.load_settings()
    if given.database_url:
        if may_create and completed.repos_dir is None:  # Then the repositories go into the home.
            home.make_private(given.home)
        yield completed
        return
    data = given.home / "postgres"
    none_here = Failure(f"{given.home} has no database. Set HANDOFF_HOME or HANDOFF_DATABASE_URL.")
    if not (may_create or given.home.exists()):
        raise none_here
    with ExitStack() as stack:
        try:
            stack.enter_context(home.locked(given.home))
        except Failure:
            if completed.database_url is None:  # Whoever has the home is still starting.
                raise
            settings = completed
        else:
            if not (may_create or data.exists()):
                raise none_here
            password = home.ensure_secrets(given.home)["postgres_password"]
            server = Postgres(programs(given), data, password, given.postgres_port)
            stack.callback(lambda: asyncio.run(server.stop()))
            asyncio.run(server.start())
            settings = given.model_copy(update={"database_url": server.url})
        yield settings


def programs(settings: Settings) -> Path:
    return asyncio.run(runtime.programs(settings, "postgresql"))


@dataclass(kw_only=True)
class Maintenance(Tx):
    """Alembic and pg_restore's script work in the same transaction, so no statement is held back."""

    connection: Connection

    def execute(self, statement: Statement, /, **values: Any) -> None:
        self.count(statement, **values)


@contextmanager
def transaction(settings: Settings) -> Iterator[Maintenance]:
    with connections.unhurried_connection(settings) as connection:
        connection.execute(select())  # Begins it.
        driver: Any = connection.connection.driver_connection
        yield Maintenance(Link(driver, driver.wait), pipeline_file.load(None), connection=connection)


def _program(settings: Settings, name: str, major: int) -> tuple[Path, int]:
    """The machine's own, if that is of this major version. Ours reads older servers and dumps too."""
    ours = int(runtime.VERSIONS["postgresql"])
    if major != ours and (found := shutil.which(name)):
        said = subprocess.run([found, "--version"], capture_output=True, text=True).stdout
        if re.search(rf"\(PostgreSQL\) {major}(?!\d)", said):
            return Path(found), major
    if major > ours:
        raise Failure(f"This needs {name} of PostgreSQL {major}. Install it, and put it first on the PATH.")
    return programs(settings) / name, ours


def dump(tx: Maintenance, settings: Settings, file: Path, schema: str, tables: Iterable[str]) -> int:
    """Those of the tables that exist, with their indexes and sequences. Returns pg_dump's major version."""
    assert tx.connection.dialect.server_version_info
    program, major = _program(settings, "pg_dump", int(tx.connection.dialect.server_version_info[0]))
    # Every user of the machine can read a command line.
    address = conninfo_to_dict(connecting.address(settings.required("database_url"), standby_will_do=True))
    if "sslpassword" in address:
        raise Failure("pg_dump cannot be given `sslpassword` in secret. Put it in a PostgreSQL service file.")
    secret = {"PGPASSWORD": str(address.pop("password"))} if "password" in address else {}
    command: list[Any] = [program, "--format=custom", "--no-password"]
    command += [f"--table={sql.Identifier(schema, name).as_string()}" for name in sorted(tables)]
    command += ["--file", file, "--dbname", make_conninfo("", **address)]
    finished = subprocess.run(command, env=os.environ | secret, capture_output=True)
    if finished.returncode:
        raise _failure("pg_dump", finished.stderr)
    return major


def load(tx: Maintenance, settings: Settings, file: Path, pg_dump_version: int) -> None:
    """Runs pg_restore's script in our own transaction, so that it commits together with what follows it."""
    command: list[Any] = [_program(settings, "pg_restore", pg_dump_version)[0], "--file=-", file]
    command += ["--no-owner", "--no-privileges", "--no-comments", "--no-tablespaces"]
    connection: Any = tx.link.connection
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as script:
        assert script.stdout and script.stderr
        statements: list[bytes] = []
        for line in script.stdout:
            if line.startswith(b"COPY "):
                connection.execute(b"".join(statements))
                statements.clear()
                with connection.cursor().copy(line) as table:
                    for row in takewhile(_END_OF_ROWS.__ne__, script.stdout):
                        table.write(row)
            elif not line.startswith(_NOT_FOR_THE_SERVER):
                statements.append(line)
        complaint = script.stderr.read()
    if script.returncode:
        raise _failure("pg_restore", complaint)
    connection.execute(b"".join([*statements, b"RESET search_path"]))


def _failure(program: str, complaint: bytes) -> Failure:
    return Failure(f"{program} failed: {' '.join(complaint.decode(errors='replace').split())}")
