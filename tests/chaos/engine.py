"""An engine that keeps the protocol, and fails or stalls on a quarter of its calls."""

import random
import time
from collections import defaultdict
from pathlib import Path
from threading import Event

from tests.chaos.clients import REFUSED_ONCE
from tests.support.engine import RESET


class MoodyEngine:
    """Keeps the engine's side of the protocol: it runs an id once, and never after a stop for it."""

    def __init__(self, seed):
        self._random = random.Random(seed)
        self.healthy = False
        self.refused_keys = {}
        # The bodies of the starts that it ran, by handoff (or a direct start's own id) and then by key.
        self.taken = {}
        self.stopped = set()
        self.called_too_early = set()
        self._released = defaultdict(Event)

    def start(self, call):
        handoff, repository = call.body["handoffId"] or call.key, call.body["repository"]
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
