"""Evaluates conditions that may be costly in a process of their own, which the system ends at its limits."""

import asyncio
import json
import resource
import sys
from collections.abc import Sequence
from contextlib import suppress
from weakref import WeakValueDictionary

from domain.conditions import Inputs, holding

_LIMITS = {resource.RLIMIT_CPU: 2, resource.RLIMIT_DATA: 512 * 1024**2, resource.RLIMIT_CORE: 0}
_turns: WeakValueDictionary[object, asyncio.Lock] = WeakValueDictionary()
_running: dict[tuple[object, str], asyncio.Task[bytes]] = {}


async def evaluate(project: object, expressions: Sequence[str], inputs: Inputs) -> set[str]:
    """Those that were found true in time. The API and the workflow ask the same, and share one answer."""
    if (asked := (project, json.dumps([expressions, *inputs]))) not in _running:
        _running[asked] = asyncio.create_task(_in_turn(*asked))
        _running[asked].add_done_callback(lambda _: _running.pop(asked))
    # A step that times out must neither leave a process waiting for its input, nor lose its place in line.
    return {expressions[int(line)] for line in (await asyncio.shield(_running[asked])).split()}


async def _in_turn(project: object, question: str) -> bytes:
    """A project has one process at a time."""
    pipe = asyncio.subprocess.PIPE
    async with _turns.setdefault(project, asyncio.Lock()):
        process = await asyncio.create_subprocess_exec(
            sys.executable, "-P", "-m", __name__, stdin=pipe, stdout=pipe, stderr=asyncio.subprocess.DEVNULL
        )
        said, _ = await process.communicate(question.encode())
    if process.returncode == 1:
        raise RuntimeError("The process that evaluates conditions broke.")
    return said


if __name__ == "__main__":
    for kind, limit in _LIMITS.items():
        with suppress(ValueError):  # macOS takes no limit on memory.
            resource.setrlimit(kind, (limit, limit))
    asked, *given = json.load(sys.stdin)
    with suppress(MemoryError):
        for expression in holding(asked, Inputs(*given)):
            print(asked.index(expression), flush=True)
