"""Work on the repository folder, which may be a network mount that never answers."""

import asyncio
from collections.abc import Callable, Hashable
from functools import cache, partial
from typing import Any

from store.threads import Threads

# Under the 10 s that a workflow gives its first attempt.
_SECONDS = 8
_THREADS = 32
_begun: set[Hashable] = set()


@cache
def _threads() -> Threads:
    return Threads(_THREADS, "repositories")


async def in_time[T](work: Callable[..., T], *arguments: Any) -> T:
    """A thread that hangs is left behind, and does not hold up the exit.

    The same work on the same first argument waits for it, so its retries take no further thread.
    """
    subject = (work, *arguments[:1])
    try:
        async with asyncio.timeout(_SECONDS) as limit:
            while subject in _begun:
                await asyncio.sleep(0.05)
            _begun.add(subject)
            future = _threads().submit(partial(work, *arguments))
            future.add_done_callback(lambda _: _begun.discard(subject))
            return await asyncio.wrap_future(future)
    except TimeoutError:
        if not limit.expired():
            raise
        raise TimeoutError(f"the repository folder did not answer in {_SECONDS} s") from None
