"""What goes wrong with the parts and the servers. It signals only processes that it started."""

import asyncio
import multiprocessing
import random
import shutil
import signal
import time
from collections import Counter
from contextlib import contextmanager, suppress
from multiprocessing.managers import BaseManager

import psutil

from service.embedded.process import free_port
from tests.support import servers
from tests.support.relay import Relay
from tests.survival.mishaps import alter, copy_data

PARTS = {"api-1": "api", "api-2": "api", "worker": "worker", "up": "up"}
_PLAYED_BY = {"api": ["api-1", "api-2"], "worker": ["worker", "up"]}
# Each is a method of `Saboteur`, and its target.
_ON_ONE_PART = [
    *(("kill", role) for role in _PLAYED_BY),
    *(("freeze", role) for role in _PLAYED_BY),
    ("black_hole", "postgres"),
    ("black_hole", "temporal"),
]
FAULTS = [
    *_ON_ONE_PART,
    *((kind, server) for kind in ("kill", "freeze", "set_back") for server in ("postgres", "temporal")),
    ("read_only", "postgres"),
    ("wipe", "temporal"),
]
# Past each of Handoff's limits on a silence: a workflow task's, a heartbeat's and a transaction's.
LONG_SPELL_SECONDS = 6


class _Relays(BaseManager):
    """In a process of their own, so that no query waits for the clients' threads."""


_Relays.register("Relay", Relay)


class Saboteur:
    """Starts the parts, and strikes them and the servers in a seeded order. `up` is behind the relays."""

    def __init__(self, deployment, ledger, seed, long_spell):
        self._deployment, self._ledger, self._random = deployment, ledger, random.Random(seed)
        self._long_spell = long_spell
        self._servers = {name: getattr(deployment.servers, name) for name in ("postgres", "temporal")}
        self._ports = {name: free_port() for name in PARTS}
        self._manager = _Relays(ctx=multiprocessing.get_context("forkserver"))
        # Each kind comes once before any comes again.
        self._due = self._random.sample(FAULTS, len(FAULTS))
        self.struck, self.died = Counter(), []

    def __enter__(self):
        self._manager.start()
        self._relays = {name: self._manager.Relay(server.port) for name, server in self._servers.items()}
        self._running = {name: self._start(name) for name in PARTS}
        self.urls = [process.url for name, process in self._running.items() if name != "worker"]
        return self

    def __exit__(self, *_):
        self._running["up"].crash()
        self._manager.shutdown()

    def strike(self):
        deck = FAULTS + 2 * _ON_ONE_PART
        self._due = self._due or self._random.sample(deck, len(deck))
        (kind, target), engine = self._due.pop(), self._deployment.engine
        self.struck[kind, target] += 1
        if target in _PLAYED_BY:
            target = self._random.choice(_PLAYED_BY[target])
        time.sleep(self._random.uniform(0, 0.3))
        if engine_too := self._random.random() < 0.2:
            engine.down()
        getattr(self, kind)(target)
        if engine_too:
            engine.up()
        self.replace_the_dead()
        return f"{kind} {target}"

    def replace_the_dead(self):
        for name, process in self._running.items():
            if process.poll() is not None:
                self.died.append(f"{name} exited by itself with {process.poll()}: see {process.log_path}")
                self._running[name] = self._start(name)

    def kill(self, target):
        if target in PARTS:
            self.replace_the_dead()
            self._running[target].crash()
            self._running[target] = self._start(target)
            return
        with self._down(server := self._servers[target]):
            if target == "temporal":
                copy_data(server.data, _earlier(server))
            time.sleep(self._random.uniform(0, 1))

    def freeze(self, target):
        parent = psutil.Process((self._running.get(target) or self._servers[target].process).pid)
        parent.send_signal(signal.SIGSTOP)  # First, so that it has no more children.
        frozen = parent.children(recursive=True)
        try:
            _signal(frozen, signal.SIGSTOP)
            self._spell()
        finally:
            _signal([*frozen, parent], signal.SIGCONT)

    def black_hole(self, target):
        self._relays[target].go_silent()
        self._spell()
        self._relays[target].reopen()

    def read_only(self, _):
        alter(self._deployment, "SET default_transaction_read_only = on")
        self._spell()
        alter(self._deployment, "RESET default_transaction_read_only", end_sessions=False)

    def wipe(self, target):
        with self._temporal_forgets(), self._down(server := self._servers[target]):
            shutil.rmtree(server.data)

    def set_back(self, target):
        server = self._servers[target]
        if target == "temporal":  # To when it was last killed.
            if not _earlier(server).exists():
                self.kill(target)
                time.sleep(1.5)
            with self._temporal_forgets():
                self._put_back(server)
            return
        with self._ledger.past.undoing():
            asyncio.run(server.stop())
            copy_data(server.data, _earlier(server))
            servers.start(server)
            time.sleep(2)  # Workflows, timeouts and the engine go on, and Postgres will know nothing of it.
            self._put_back(server)

    def _put_back(self, server):
        with self._down(server):
            shutil.rmtree(server.data)
            _earlier(server).rename(server.data)

    def _spell(self):
        is_long = self._random.random() < 0.25
        time.sleep(self._long_spell if is_long else self._random.uniform(0.3, 1.5))

    @contextmanager
    def _down(self, server):
        servers.kill(server)
        asyncio.run(server.stop())  # Its children too.
        yield
        servers.start(server)

    @contextmanager
    def _temporal_forgets(self):
        self._ledger.wipes += 1
        yield
        self._ledger.wipes += 1

    def _start(self, name):
        settings = {"port": self._ports[name]}
        if name == "up":
            url, direct = self._deployment.settings["database_url"], self._servers["postgres"].port
            settings["database_url"] = url.replace(f"127.0.0.1:{direct}", self._relays["postgres"].address())
            settings["temporal_address"] = self._relays["temporal"].address()
        return self._deployment.start(PARTS[name], **settings)


def _earlier(server):
    return server.data.with_suffix(".earlier")


def _signal(processes, number):
    for each in processes:
        with suppress(psutil.NoSuchProcess):
            each.send_signal(number)
