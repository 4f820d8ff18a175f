"""Work on the repository folder, which may be a network mount that never answers."""

from collections.abc import Callable
from typing import Any, TypeVar

import anyio

T = TypeVar("T")

# Under the 10 s that a workflow gives its first attempt.
_SECONDS = 8


async def in_time(work: Callable[..., T], *arguments: Any) -> T:
    """A thread that hangs is left behind. It takes no other's place, and does not hold up the exit."""
    with anyio.move_on_after(_SECONDS):
        own = anyio.CapacityLimiter(1)
        return await anyio.to_thread.run_sync(work, *arguments, abandon_on_cancel=True, limiter=own)
    raise TimeoutError(f"the repository folder did not answer in {_SECONDS} s")
