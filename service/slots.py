"""How many tasks a worker takes at once: fewer while it is short of CPU, and none as it stops.

For an eager start the SDK calls these under a lock, which its shutdown takes with the GIL held. So no such
start may be in flight when the worker shuts down, or the two deadlock.
"""

import asyncio
import time

from temporalio.worker import (
    CustomSlotSupplier,
    SlotMarkUsedContext,
    SlotPermit,
    SlotReleaseContext,
    SlotReserveContext,
)

_QUIET_SECONDS, _LONGEST_DRAIN_SECONDS = 0.3, 1.5
_TICK_SECONDS, _FADING = 0.05, 0.9
# The SDK hands the loop one piece of work at each turn. It renews a task 0.6 s before its timeout, and
# the renewal waits in that same line.
_LINE_SECONDS = 0.3
# One more than can wait in Postgres for held locks, with the default number of connections.
_FEWEST = 5


class Slots(CustomSlotSupplier):
    """Each poll takes one first, and is not counted until it brings a task.

    The SDK calls the methods that do not wait from threads of its own.
    """

    def __init__(self, size: int) -> None:
        self.size = size
        self._used: set[SlotPermit] = set()
        self._line = asyncio.Lock()
        self._draining = False
        self._last_task_at = 0.0

    async def drain(self) -> None:
        """Opens no more polls but for the workflows that it has begun, and waits until no task comes.

        The SDK stops by cutting its open polls, and a task on its way to one is lost until its timeout.
        """
        self._draining, deadline = True, time.monotonic() + _LONGEST_DRAIN_SECONDS
        while (left := min(self._last_task_at + _QUIET_SECONDS, deadline) - time.monotonic()) > 0:
            await asyncio.sleep(left)

    async def reserve_slot(self, ctx: SlotReserveContext) -> SlotPermit:
        async with self._line:
            while ctx.is_sticky or not self._draining:
                if len(self._used) < self.size:
                    return SlotPermit()
                await asyncio.sleep(0.005)
        return await asyncio.Future[SlotPermit]()  # Until the SDK stops, and cancels this.

    def try_reserve_slot(self, ctx: SlotReserveContext) -> SlotPermit | None:
        """For an eager task, which must not pass those that wait in Temporal."""
        if self._draining or self._line.locked() or len(self._used) >= self.size:
            return None
        self._used.add(permit := SlotPermit())
        return permit

    def mark_slot_used(self, ctx: SlotMarkUsedContext) -> None:
        self._used.add(ctx.permit)
        self._last_task_at = time.monotonic()

    def release_slot(self, ctx: SlotReleaseContext) -> None:
        self._used.discard(ctx.permit)


async def fit_to_the_loop(slots: Slots) -> None:
    """Tasks that only wait leave the event loop on time. Where it is late, many tasks would all time out."""
    most, lateness = slots.size, 0.0
    while True:
        due = time.monotonic() + _TICK_SECONDS
        await asyncio.sleep(_TICK_SECONDS)
        lateness = max(time.monotonic() - due, lateness * _FADING, _LINE_SECONDS / most)
        slots.size = max(round(_LINE_SECONDS / lateness), _FEWEST)
