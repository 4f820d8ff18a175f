"""The sizes of a run. Each is a command-line option."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from service.failure import Failure

PARTS = ("routes", "direct", "everyday", "commands", "pages", "git")


def _size(default: int, quick: int, meaning: str) -> Any:
    return field(default=default, metadata={"quick": quick, "meaning": meaning})


@dataclass(frozen=True)
class Options:
    only: tuple[str, ...] = ()
    parts: tuple[str, ...] = PARTS
    rounds: int = _size(6, 1, "compare, conditions, loaded, looping: rounds for each contender")
    samples: int = _size(17, 2, "compare, conditions, loaded, looping: samples of each latency in a round")
    burst: int = _size(64, 16, "compare: handoffs in a round at 16 in flight; 0 leaves the rate out")
    warm_up: int = _size(16, 1, "compare, loaded: unmeasured handoffs before the first turn")
    waiting: int = _size(10_000, 50, "loaded: offers that wait")
    events: int = _size(1_000_000, 5000, "history, loaded: events stored")
    idle_seconds: int = _size(15, 2, "loaded: how long to watch the idle system")
    soak_seconds: int = _size(600, 10, "soak: its length")
    sessions: int = _size(200, 8, "crowds: sessions that offer at once; overload: twice its backlog")
    waiters: int = _size(1000, 20, "crowds: callers in a long poll")
    kills: int = _size(3, 1, "recovery: kills of each contender")
    starts: int = _size(5, 1, "startup: starts of each kind")
    repeats: int = _size(9, 1, "wide: samples of each route and everyday command, and of the direct path")
    runs: int = _size(3, 1, "wide: samples of each command and page")
    percent: int = _size(100, 2, "wide: the large project's size, as a share of the full one")

    def who(self, *usual: str, also: Iterable[str] = ()) -> list[str]:
        """Those of `only` that a section can measure. With no `only`, its usual ones."""
        able = sorted({*usual, *also})
        if chosen := [each for each in self.only or usual if each in able]:
            return chosen
        raise Failure(f"--only: this section measures {', '.join(able)}.")
