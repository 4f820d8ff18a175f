"""What goes wrong: a moody engine, and kills."""

import random
import shutil
import time
from collections import Counter, defaultdict
from pathlib import Path
from threading import Event

from service.embedded.process import free_port
from tests.chaos.clients import REFUSED_ONCE
from tests.support import servers
from tests.support.engine import RESET

PARTS = {"api-1": "api", "api-2": "api", "worker": "worker", "up": "up"}
VICTIMS = [*PARTS, "worker", "up", "postgres", "temporal", "postgres", "temporal", "temporal and its data"]


class MoodyEngine:
    """Keeps the engine's side of the protocol: it runs an id once, and never after a stop for it."""

    def __init__(self, seed):
        self._random = random.Random(seed)
        self.healthy = False
        self.refused_keys = {}
        # The bodies of the starts that it ran, by handoff and then by key.
        self.taken = {}
        self.stopped = set()
        self.called_too_early = set()
        self._released = defaultdict(Event)

    def start(self, call):
        handoff, repository = call.body["handoffId"], call.body["repository"]
        if call.body["agent"] in ("arquiteto", "dev-lead") and not (
            repository and Path(repository["url"].removeprefix("file://"), "packed-refs").exists()
        ):
            self.called_too_early.add(handoff)
        if failure := self._mood():
            return failure
        if call.body["agent"] == REFUSED_ONCE and self.refused_keys.setdefault(handoff, call.key) == call.key:
            return 422
        released, manner = self._released[call.key], (call.body["context"] or {}).get("engine")
        if call.key not in self.stopped:
            self.taken.setdefault(handoff, {}).setdefault(call.key, call.body)
        if manner == "holds its answer":
            released.wait(10)
        return RESET if manner == "never answers" else 202

    def stop(self, call):
        if failure := self._mood():
            return failure
        self.stopped.add(call.body["activationId"])
        return 200

    def starts_of(self, handoff_id):
        return list(self.taken.get(handoff_id, {}).values())

    def release(self, key):
        self._released[key].set()

    def _mood(self):
        mood = 1 if self.healthy else self._random.random()
        if 0.15 <= mood < 0.25:
            time.sleep(mood * 8)
        return self._random.choice([500, 503, RESET, (429, {"Retry-After": "1"})]) if mood < 0.15 else None


class Killer:
    """Starts the parts, and kills them and the servers in a seeded order. It ends only what it started."""

    def __init__(self, deployment, ledger, seed):
        self._deployment, self._ledger, self._random = deployment, ledger, random.Random(seed)
        self._ports = {name: free_port() for name in PARTS}
        self._running = {name: self._start(name) for name in PARTS}
        self._due = []
        self.urls = [process.url for name, process in self._running.items() if name != "worker"]
        self.kills = Counter()

    def _start(self, name):
        return self._deployment.start(PARTS[name], port=self._ports[name])

    def strike(self):
        self._due = self._due or self._random.sample(VICTIMS, len(VICTIMS))
        victim, engine = self._due.pop(), self._deployment.engine
        self.kills[victim] += 1
        time.sleep(self._random.uniform(0, 0.3))
        if engine_too := self._random.random() < 0.2:
            engine.down()
        if victim in PARTS:
            assert self._running[victim].poll() is None, self._running[victim].output
            self._running[victim].crash()
            self._running[victim] = self._start(victim)
        else:
            self._kill_server(getattr(self._deployment.servers, victim.split()[0]), wipe="data" in victim)
        if engine_too:
            engine.up()
        return victim

    def _kill_server(self, server, wipe):
        self._ledger.wipes += wipe
        servers.kill(server)
        if wipe:
            shutil.rmtree(server.data)
        time.sleep(self._random.uniform(0, 2))
        servers.start(server)
        self._ledger.wipes += wipe
