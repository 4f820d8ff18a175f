"""Handoff as users run it: real `handoff` processes, on a database and a namespace of their own."""

import asyncio
import os
import secrets
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx
import jwt
import psycopg
from psycopg.rows import dict_row
from temporalio.client import Client

from service import connections
from service.embedded.process import LOOPBACK, free_port
from service.settings import Settings
from tests.support.engine import RecordingServer
from tests.support.forking import Fork
from tests.support.project import ADMIN, Project
from tests.support.waiting import PATIENCE_SECONDS, eventually

HANDOFF = str(Path(sys.executable).with_name("handoff"))


def environment(**settings):
    """Ours, with no HANDOFF_* variables but these. `port=1` is HANDOFF_PORT, and None unsets."""
    inherited = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith("HANDOFF_") or name == "HANDOFF_RUNTIME_DIR"
    }
    return inherited | {f"HANDOFF_{name.upper()}": str(value) for name, value in settings.items() if value}


def handoff(*arguments, **settings):
    """Runs a command to its end."""
    with TemporaryDirectory() as folder:
        stdout, stderr = Path(folder, "stdout"), Path(folder, "stderr")
        with Fork(arguments, environment(**settings), stdout, stderr) as fork:
            return subprocess.CompletedProcess(
                fork.args, fork.wait(PATIENCE_SECONDS), stdout.read_text(), stderr.read_text()
            )


class Process(Fork):
    """A long-running command, with all that it prints in a file."""

    def __init__(self, arguments, log_path, **settings):
        self.log_path = log_path
        self.url = f"http://{LOOPBACK}:{settings.get('port')}"
        super().__init__(arguments, environment(**settings), log_path, log_path)

    @property
    def output(self):
        return self.log_path.read_text()

    def stop(self):
        self.terminate()
        try:
            return self.wait(PATIENCE_SECONDS)
        finally:
            self.crash()


class Deployment:
    def __init__(self, folder, servers, *, namespace=None, **settings):
        self.folder = folder
        self.servers = servers
        self.engine = RecordingServer().up()
        self.processes = []
        self.settings = {
            "home": folder / "home",
            "repos_dir": folder / "repositories",
            "adopt_dir": folder / "adoptable",
            "port": free_port(),
            "database_url": servers.new_migrated_database(),
            "temporal_address": servers.temporal.address,
            "temporal_ui_url": servers.temporal.ui_url,
            "temporal_namespace": namespace or servers.new_namespace(),
            "engine_url": self.engine.url,
            "service_token": secrets.token_hex(16),
            "jwt_secret": secrets.token_hex(32),
            "admins": ADMIN,
            "signal_secret": secrets.token_hex(16),
            "provisioning_wait_seconds": 0.1,
        } | settings
        self.settings["adopt_dir"].mkdir(parents=True)
        self.url = f"http://{LOOPBACK}:{self.settings['port']}"
        limits = httpx.Limits(max_connections=200)
        self.http = httpx.Client(
            base_url=self.url, timeout=PATIENCE_SECONDS, trust_env=False, verify=False, limits=limits
        )
        asyncio.run(connections.migrate_temporal(Settings(**self.settings)))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        with ThreadPoolExecutor() as pool:
            list(pool.map(Process.crash, self.processes))
        self.engine.down()
        self.http.close()

    def start(self, command, **settings):
        """Starts `up`, `api` or `worker`, and waits until `up` is ready or `api` is alive."""
        log_path = self.folder / f"{command}-{len(self.processes)}.log"
        process = Process([command], log_path, **self.settings | settings)
        self.processes.append(process)
        if path := {"up": "/readyz", "api": "/healthz"}.get(command):
            eventually(lambda: process.poll() is not None or self.answers(process.url + path))
            assert process.poll() is None, process.output
        return process

    def answers(self, url):
        try:
            return self.http.get(url).is_success
        except httpx.TransportError:
            return False

    def run(self, *arguments, **settings):
        return handoff(*arguments, **self.settings | settings)

    def token(self, user, **claims):
        claims = {"sub": user, "exp": int(time.time()) + 3600} | claims
        return jwt.encode(claims, jwt.Key.from_secret(self.settings["jwt_secret"]))

    def as_user(self, user):
        return {"Authorization": f"Bearer {self.token(user)}"}

    @property
    def as_engine(self):
        return {"X-Service-Token": self.settings["service_token"]}

    def sql(self, statement, *values):
        with psycopg.connect(
            self.settings["database_url"], autocommit=True, row_factory=dict_row
        ) as connection:
            cursor = connection.execute(statement, values or None)
            return cursor.fetchall() if cursor.description is not None else None

    async def temporal(self):
        """A bare SDK client, as an engine or an operator has."""
        return await Client.connect(
            self.settings["temporal_address"], namespace=self.settings["temporal_namespace"]
        )

    def project(self):
        return Project(self)
