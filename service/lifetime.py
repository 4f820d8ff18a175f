"""Running a command's coroutine, and stopping it on Ctrl-C, SIGTERM or a closed terminal."""

import asyncio
import faulthandler
import signal
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import asynccontextmanager, suppress
from typing import Any

import uvloop

from service.footprint import settle_garbage_collector

_STOPPING = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
# Past the grace that requests and activities get. A worker never finishes stopping while Temporal is away.
_SHUTDOWN_SECONDS = 8
# A process that is still there then prints its threads' stacks and exits. This needs no event loop or GIL.
_LAST_SECONDS = 30

Part = Callable[[], Coroutine[Any, Any, None]]


def run_until_stopped(main: Callable[[asyncio.Event], Coroutine[Any, Any, None]]) -> None:
    async def run() -> None:
        stop = asyncio.Event()

        def begin_stopping() -> None:
            if not stop.is_set():
                faulthandler.dump_traceback_later(_LAST_SECONDS, exit=True)
            stop.set()

        for number in _STOPPING:
            # `nohup` stays in force.
            if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:
                asyncio.get_running_loop().add_signal_handler(number, begin_stopping)
        await main(stop)

    with suppress(Interrupted):
        uvloop.run(run())


class Interrupted(Exception):
    """Asked to stop before the start was complete."""


@asynccontextmanager
async def interruptible(stop: asyncio.Event) -> AsyncIterator[None]:
    """For a start, which may be downloading and has nothing in flight to finish."""
    try:
        async with asyncio.timeout(None) as limit:

            async def interrupt() -> None:
                await stop.wait()
                limit.reschedule(0)

            watching = asyncio.create_task(interrupt())
            try:
                yield
            finally:
                watching.cancel()
    except TimeoutError:
        if not stop.is_set():
            raise
        raise Interrupted from None


@asynccontextmanager
async def running(finishing: list[Part], background: list[Part], stop: asyncio.Event) -> AsyncIterator[None]:
    """A part that breaks sets `stop`. At the end, the first kind gets time to finish and the rest is cut."""

    def stop_if_broken(task: asyncio.Task[None]) -> None:
        if not task.cancelled() and task.exception():
            stop.set()

    settle_garbage_collector()
    tasks = [asyncio.create_task(part()) for part in (*finishing, *background)]
    for task in tasks:
        task.add_done_callback(stop_if_broken)
    try:
        yield
        await asyncio.wait(tasks[: len(finishing)], timeout=_SHUTDOWN_SECONDS)
    finally:
        for task in tasks:
            task.cancel()
        ended, _ = await asyncio.wait(tasks, timeout=1)
    for task in ended:
        if not task.cancelled():
            task.result()
