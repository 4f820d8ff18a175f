"""What the survival tests and the chaos run do to a server."""

import shutil

import psycopg
from psycopg.conninfo import conninfo_to_dict


def copy_data(source, target):
    """Of a server that is not running."""
    shutil.rmtree(target, ignore_errors=True)
    shutil.copytree(source, target)
    owner = source.stat()
    for path in (target, *target.rglob("*")):
        shutil.chown(path, owner.st_uid, owner.st_gid)


def alter(deployment, change, *, end_sessions=True):
    """It holds for new sessions only."""
    name = conninfo_to_dict(deployment.settings["database_url"])["dbname"]
    with psycopg.connect(deployment.servers.postgres.url, autocommit=True) as connection:
        connection.execute(f"ALTER DATABASE {name} {change}")
        if end_sessions:
            connection.execute(
                "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = %s", [name]
            )
