"""One version of Handoff on one home, seen only from outside: processes, HTTP, the Temporal SDK and SQL."""

import asyncio
import base64
import json
import subprocess
import time
from contextlib import suppress
from datetime import timedelta

import httpx
import jwt
import psutil
import psycopg
from psycopg.rows import dict_row
from temporalio.client import Client, WorkflowQueryFailedError
from temporalio.service import RPCError

from service.embedded.process import free_port
from tests.support.deployment import environment
from tests.support.engine import RecordingServer
from tests.support.project import ASYNC, ok
from tests.support.waiting import PATIENCE_SECONDS, eventually

OWNER = "ana"
_PRIMARY_KEYS = """
    SELECT table_name::text, array_agg(column_name::text) AS columns
    FROM information_schema.table_constraints
    JOIN information_schema.key_column_usage USING (table_schema, table_name, constraint_name)
    WHERE table_schema = 'public' AND constraint_type = 'PRIMARY KEY' GROUP BY 1
"""


def session_path(record):
    return f"/projects/{record['projectId']}/sessions/{record.get('sessionId', record['id'])}"


def handoff_path(handoff):
    return f"{session_path(handoff)}/handoffs/{handoff['id']}"


class Engine(RecordingServer):
    """As one written for the released commit: it has the two start routes and no other."""

    def __init__(self):
        super().__init__()
        self.answer_to_start, self.stop_answer = lambda call: 503, lambda call: 404
        self.answer = lambda call: self.answer_to_start(call) if self.is_start(call) else 404

    @staticmethod
    def is_start(call):
        return call.path.endswith(("/agent/start", "/execution/start"))

    def starts(self, session, agent):
        """Execution's are those of no agent."""
        return [
            call
            for call in self.calls
            if self.is_start(call)
            and (call.body["projectId"], call.body.get("agent")) == (session["projectId"], agent)
        ]


class Installation:
    def __init__(self, command, home, log_path, exits):
        self.home = home
        self.engine, self.receiver = Engine().up(), RecordingServer().up()
        self._command, self._log_path, self._exits = command, log_path, exits
        self._settings = {
            "home": home,
            "port": free_port(),
            "url": "http://handoff.test",
            "temporal_port": free_port(also_above=1000),
            "engine_url": self.engine.url,
            "webhook_url": self.receiver.url,
            "webhook_secret": f"whsec_{base64.b64encode(b'a secret for the upgrade').decode()}",
        }
        address = f"http://127.0.0.1:{self._settings['port']}"
        self._http = exits.enter_context(
            httpx.Client(base_url=address, timeout=PATIENCE_SECONDS, trust_env=False)
        )
        exits.callback(self.engine.down)
        exits.callback(self.receiver.down)

    def run(self, *arguments):
        command = [*self._command, *arguments]
        finished = subprocess.run(command, env=environment(**self._settings), capture_output=True, text=True)
        assert finished.returncode == 0, finished.stderr
        return finished.stdout

    def up(self):
        with self._log_path.open("ab") as log:
            self._process = subprocess.Popen(
                [*self._command, "up"], env=environment(**self._settings), stdout=log, stderr=log
            )
        self._exits.callback(self._process.wait, 60)
        self._exits.callback(self._process.terminate)
        eventually(lambda: self._process.poll() is not None or self._is_ready())
        assert self._process.poll() is None, self._log_path.read_text()
        self._secrets = json.loads((self.home / "secrets.json").read_text())
        self._database_url = json.loads((self.home / "running.json").read_text())["database_url"]

    def _is_ready(self):
        with suppress(httpx.TransportError):
            return self._http.get("/readyz").is_success

    def kill_all_but_the_servers(self):
        """What is sent to Temporal from now on finds no worker."""
        self._servers = psutil.Process(self._process.pid).children()
        self._exits.callback(self.stop_the_servers)
        self._process.kill()
        self._process.wait()

    def stop_the_servers(self):
        for server in self._servers:
            with suppress(psutil.NoSuchProcess):
                server.terminate()
        eventually(lambda: not any(map(_is_alive, self._servers)))

    def request(self, method, path, body=None, headers=None):
        token = jwt.encode(
            {"sub": OWNER, "exp": int(time.time()) + 600}, jwt.Key.from_secret(self._secrets["jwt_secret"])
        )
        return self._http.request(
            method, path, json=body, headers=ASYNC | {"Authorization": f"Bearer {token}"} | (headers or {})
        )

    def get(self, path):
        return ok(self.request("GET", path))

    def post(self, path, body=None):
        return ok(self.request("POST", path, body))

    def engine_post(self, session, route, headers=None, **body):
        return self._http.post(
            f"/internal/sessions/{session['id']}/{route}",
            json={"projectId": session["projectId"], **body},
            headers={"X-Service-Token": self._secrets["service_token"]} | (headers or {}),
        )

    def offer(self, session, to, **more):
        return ok(self.engine_post(session, "handoffs", fromAgent="po", toAgent=to, **more))

    def report(self, session, activation_id, action, **body):
        return self.engine_post(session, f"activations/{activation_id}/{action}", **body)

    def decide(self, action, handoff, **body):
        return self.post(f"{handoff_path(handoff)}/{action}", body)

    def until(self, handoff, state):
        def reached():
            now = self.request("GET", handoff_path(handoff)).json()
            return state in (now.get("status"), now.get("stage")) and now

        return eventually(reached)

    def events(self, record, type=None):
        """Of a session, or those of its session that are about a handoff."""
        found = self.get(f"{session_path(record)}/events?limit=200")["items"]
        if "sessionId" in record:
            found = [event for event in found if event["payload"].get("handoffId") == record["id"]]
        return [event for event in found if type in (None, event["type"])]

    def temporal(self, work):
        async def run():
            return await work(await Client.connect(f"127.0.0.1:{self._settings['temporal_port']}"))

        return asyncio.run(run())

    def workflow(self, handoff, work):
        return self.temporal(lambda client: work(client.get_workflow_handle(handoff["workflowId"])))

    def signal(self, handoff, name, *arguments):
        self.workflow(handoff, lambda handle: handle.signal(name, args=arguments))

    def until_a_worker_has(self, handoff):
        """Temporal holds a query back until the workflow has taken the signals that came before it."""

        def state():
            with suppress(RPCError, WorkflowQueryFailedError):
                patience = timedelta(seconds=15)
                return self.workflow(handoff, lambda handle: handle.query("state", rpc_timeout=patience))

        eventually(state)

    def tables(self, keys=None):
        """The primary keys, and each table's rows by that key. Given `keys`, only of the tables they name."""
        with psycopg.connect(self._database_url, row_factory=dict_row) as connection:
            own = {row["table_name"]: row["columns"] for row in connection.execute(_PRIMARY_KEYS)}
            keys = {name: columns for name, columns in (keys or own).items() if name in own}
            return keys, {
                name: {
                    " ".join(str(row[column]) for column in columns): row
                    for row in connection.execute(f"SELECT * FROM {name}")
                }
                for name, columns in keys.items()
            }


def _is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
