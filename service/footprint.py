"""Keeps a process small: what it leaves unloaded, and how soon it uses memory again."""

import gc
import sys
from importlib import import_module

# Of glibc's `mallopt`.
_ARENA_MAX = -8


def import_without(library: str, unused: str) -> None:
    """As if `unused` were not installed. Others may still import it."""
    if unused not in sys.modules:
        sys.modules[unused] = None  # type: ignore[assignment]
        try:
            import_module(library)
        finally:
            del sys.modules[unused]


def prepare_to_serve() -> None:
    """Call it before the libraries are imported, or any thread is started."""
    import ctypes

    # structlog and FastAPI load them if they can, for tracebacks and models that a server never has: 6 MiB.
    for unused in ("rich", "pydantic.v1"):
        sys.modules.setdefault(unused, None)  # type: ignore[arg-type]
    # Or glibc keeps a heap for each thread, and in each the room that large contexts once took there.
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(_ARENA_MAX, 1)


def settle_garbage_collector() -> None:
    """Ended workflows are cycles, and a full collection waits until they are a quarter of all old objects.

    With the libraries' objects left out of that count, it is quick, and so may come soon.
    """
    gc.collect()
    gc.freeze()
    gc.set_threshold(2000, 2, 2)
