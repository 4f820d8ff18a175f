"""The embedded PostgreSQL: on loopback, behind a password, with fsync on."""

import asyncio
import os
import pwd
import shutil
import subprocess
from collections.abc import Callable
from pathlib import Path

import psycopg

from service.embedded.process import LOOPBACK, Server, free_port
from service.failure import Failure

_ROLE = "handoff"


class Postgres(Server):
    def __init__(self, programs: Path, data: Path, password: str, port: int | None = None) -> None:
        super().__init__(programs / "postgres", data)
        self.port = port or free_port()
        self._password = password
        self.url = f"postgresql://{_ROLE}:{password}@{LOOPBACK}:{self.port}/postgres"
        # Postgres refuses to run as root.
        self._account = pwd.getpwnam("nobody") if os.geteuid() == 0 else None

    async def launch(self) -> subprocess.Popen[bytes]:
        if not self.data.exists():
            await self._initialise()
        # No process works in the folder now, and the one that this names may linger as a zombie.
        (self.data / "postmaster.pid").unlink(missing_ok=True)
        options = ["-h", LOOPBACK, "-p", self.port, "-k", ""]
        return self._spawn_in(self.data, lambda data: [self.program, "-D", data, *options])

    async def answers(self) -> bool:
        try:
            await (await psycopg.AsyncConnection.connect(self.url, connect_timeout=2)).close()
        except psycopg.OperationalError as error:
            if "password authentication failed" in str(error):
                raise Failure(
                    f"The password in secrets.json is not that of the database in {self.data}."
                ) from None
            return False
        return True

    async def _initialise(self) -> None:
        """Made aside and renamed, so that an interrupted first start leaves nothing half done."""
        draft = self.data.with_suffix(".new")
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir(mode=0o700, parents=True)
        (draft / "password").write_text(self._password)
        self._hand_over(draft)
        self._hand_over(draft / "password")
        options = ["-U", _ROLE, "-A", "scram-sha-256", "-E", "UTF8", "--locale=C"]
        initdb = self.program.with_name("initdb")
        self.process = self._spawn_in(
            draft, lambda folder: [initdb, "-D", f"{folder}/data", f"--pwfile={folder}/password", *options]
        )
        if await asyncio.to_thread(self.process.wait):
            raise self.failure()
        (draft / "data").rename(self.data)
        shutil.rmtree(draft)

    def _hand_over(self, path: Path) -> None:
        if self._account:
            os.chown(path, self._account.pw_uid, self._account.pw_gid)

    def _spawn_in(self, folder: Path, command: Callable[[str], list[object]]) -> subprocess.Popen[bytes]:
        environment = {"PATH": os.defpath, "LC_ALL": "C"}
        if self._account is None:
            return self.spawn(*command(str(folder)), cwd=folder, env=environment)
        # The account cannot walk through root's folders. It reaches its own by a descriptor that we opened.
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            return self.spawn(
                *command(f"/proc/self/fd/{descriptor}"),
                cwd=folder,
                env=environment,
                pass_fds=[descriptor],
                user=self._account.pw_uid,
                group=self._account.pw_gid,
                extra_groups=[],
            )
        except PermissionError:
            raise Failure(
                f"Under root, Postgres runs as `nobody`, who cannot reach {self.program}. "
                "Set HANDOFF_RUNTIME_DIR to a folder that everyone may read."
            ) from None
        finally:
            os.close(descriptor)
