"""A worker's slots, which let it run dry before it stops.

The SDK stops by cutting its open polls. A task that is on its way to one is then lost until its timeout.

Never use them in a process that starts workflows eagerly. For such a start the SDK calls them under a lock,
which its shutdown takes with the GIL held, and the two deadlock.
"""

import asyncio
import threading
import time

from temporalio.worker import (
    CustomSlotSupplier,
    SlotMarkUsedContext,
    SlotPermit,
    SlotReleaseContext,
    SlotReserveContext,
)

_QUIET_SECONDS, _LONGEST_DRAIN_SECONDS = 0.3, 1.5


class Slots(CustomSlotSupplier):
    """Each poll takes one first. The SDK calls the methods that do not wait from threads of its own."""

    def __init__(self, size: int) -> None:
        self._free = threading.Semaphore(size)
        self._line = asyncio.Lock()
        self._draining = False
        self._last_task_at = 0.0

    async def drain(self) -> None:
        """Opens no more polls but for the workflows that it has begun, and waits until no task comes."""
        self._draining, deadline = True, time.monotonic() + _LONGEST_DRAIN_SECONDS
        while (left := min(self._last_task_at + _QUIET_SECONDS, deadline) - time.monotonic()) > 0:
            await asyncio.sleep(left)

    async def reserve_slot(self, ctx: SlotReserveContext) -> SlotPermit:
        async with self._line:
            while self._is_wanted(ctx):
                if permit := self.try_reserve_slot(ctx):
                    return permit
                await asyncio.sleep(0.005)
        return await asyncio.Future[SlotPermit]()  # Until the SDK stops, and cancels this.

    def try_reserve_slot(self, ctx: SlotReserveContext) -> SlotPermit | None:
        return SlotPermit() if self._is_wanted(ctx) and self._free.acquire(blocking=False) else None

    def mark_slot_used(self, ctx: SlotMarkUsedContext) -> None:
        self._last_task_at = time.monotonic()

    def release_slot(self, ctx: SlotReleaseContext) -> None:
        self._free.release()

    def _is_wanted(self, ctx: SlotReserveContext) -> bool:
        return ctx.is_sticky or not self._draining
