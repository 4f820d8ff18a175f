"""Makes Temporal agree with Postgres, whatever crashed. Any number may run at once."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import structlog
from temporalio.client import Client
from temporalio.service import RPCError

from delivery import namespace
from delivery.dispatcher import OUTAGES, RPC_TIMEOUT, Dispatcher
from domain.progress import TASK_QUEUE
from store import following, outbox
from store.database import Database
from store.transaction import Change

log = structlog.get_logger()

# Time for the process that made a change to deliver it itself.
_GRACE = timedelta(seconds=2)
_BATCH = 16
_AUDIT_EVERY_SECONDS = 600
# Covers the lag of Temporal's visibility store, and a difference between its clock and ours.
_LOOK_BACK = timedelta(minutes=2)


class Reconciler:
    def __init__(self, client: Client, database: Database, dispatcher: Dispatcher) -> None:
        self._client = client
        self._database = database
        self._dispatcher = dispatcher
        self._namespace_id: str | None = None
        self._next_audit = 0.0
        self._stops_seen_until = datetime.now(UTC)

    async def run(self) -> None:
        await asyncio.gather(
            _every(1, self._deliver_left_overs),
            _every(3, self._settle_stopped),
            _every(3, self._audit_if_due),
        )

    async def _deliver_left_overs(self) -> None:
        while changes := await self._database.read(outbox.left_over, _GRACE, _BATCH):
            delivered = await asyncio.gather(*map(self._dispatcher.deliver, changes))
            await self._dispatcher.confirm()
            if failed := [change for change, done in zip(changes, delivered, strict=True) if not done]:
                await self._step_past(failed)
                return

    async def _step_past(self, failed: list[Change]) -> None:
        """Where Temporal is up and refuses just these, they must not keep the rest waiting."""
        await namespace.identity(self._client)
        await self._database.write(outbox.postpone, failed)

    async def _settle_stopped(self) -> None:
        now = datetime.now(UTC)
        since = (self._stops_seen_until - _LOOK_BACK).isoformat()
        ended = "ExecutionStatus IN ('Terminated', 'Canceled', 'Failed', 'TimedOut')"
        if stopped := await self._listed(f"{ended} AND CloseTime > '{since}'"):
            for workflow_id in await self._database.read(following.open_workflows, stopped):
                await self._dispatcher.revive_or_settle(workflow_id)
        self._stops_seen_until = now

    async def _audit_if_due(self) -> None:
        """Queues each open handoff that has no running workflow: at start, after a loss, and now and then."""
        namespace_id = await namespace.identity(self._client)
        if namespace_id != self._namespace_id:
            with suppress(RPCError):  # Where we may not register them, `handoff doctor` says what to do.
                await namespace.register_search_attributes(self._client)
        elif time.monotonic() < self._next_audit:
            return
        expected = await self._database.read(following.open_workflows)
        running = await self._listed("ExecutionStatus = 'Running'") if expected else set()
        if missing := {each: urgent for each, urgent in expected.items() if each not in running}:
            log.info("reconciler.missing_workflows", count=len(missing))
            await self._database.write(outbox.put_missing, missing)
        self._namespace_id, self._next_audit = namespace_id, time.monotonic() + _AUDIT_EVERY_SECONDS

    async def _listed(self, query: str) -> set[str]:
        found = self._client.list_workflows(
            f"TaskQueue = '{TASK_QUEUE}' AND {query}", rpc_timeout=RPC_TIMEOUT
        )
        return {each.id async for each in found}


async def _every(seconds: float, work: Callable[[], Awaitable[None]]) -> None:
    while True:
        try:
            await work()
        except OUTAGES as error:
            log.warning("reconciler.waiting", step=work.__name__, error=str(error))
        except Exception:
            log.exception("reconciler.failed", step=work.__name__)
        await asyncio.sleep(seconds)
