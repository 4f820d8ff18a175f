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


async def evaluate(project: object, expressions: Sequence[str], inputs: Inputs) -> set[str]:
    """Those that were found true in time. A project has one such process at a time."""
    pipe = asyncio.subprocess.PIPE
    async with _turns.setdefault(project, asyncio.Lock()):
        process = await asyncio.create_subprocess_exec(
            sys.executable, "-P", "-m", __name__, stdin=pipe, stdout=pipe, stderr=asyncio.subprocess.DEVNULL
        )
        said, _ = await process.communicate(json.dumps([expressions, *inputs]).encode())
    if process.returncode == 1:
        raise RuntimeError("The process that evaluates conditions broke.")
    return {expressions[int(line)] for line in said.split()}


if __name__ == "__main__":
    for kind, limit in _LIMITS.items():
        with suppress(ValueError):  # macOS takes no limit on memory.
            resource.setrlimit(kind, (limit, limit))
    asked, *given = json.load(sys.stdin)
    with suppress(MemoryError):
        for expression in holding(asked, Inputs(*given)):
            print(asked.index(expression), flush=True)
