"""Makes Temporal agree with Postgres, whatever crashed. Any number may run at once."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from datetime import datetime, timedelta
from itertools import islice
from uuid import UUID

import structlog
from temporalio.client import Client
from temporalio.service import RPCError

from delivery import namespace
from delivery.dispatcher import OUTAGES, Dispatcher
from delivery.namespace import RPC_TIMEOUT
from delivery.reminders import Reminders
from delivery.resetting import reshape, revive
from domain.workflows import SHAPE, TASK_QUEUE
from lifecycle import ending
from store import activations, handoffs, outbox
from store.database import Database, DatabaseUnavailable
from store.handoffs import OpenWorkflow
from store.transaction import Change
from workflows import claim, labels

log = structlog.get_logger()

# Time for the process that made a change to deliver it itself.
_GRACE = timedelta(seconds=2)
_BATCH = 16
_WAITING_COMPARED_PER_SECOND = 50
# Covers the lag of Temporal's visibility store.
_LOOK_BACK = timedelta(minutes=2)


class Reconciler:
    def __init__(self, client: Client, database: Database, dispatcher: Dispatcher) -> None:
        self._client = client
        self._database = database
        self._dispatcher = dispatcher
        self._namespace_id: str | None = None
        self._next_whole_audit = 0.0
        # One that was told is most likely just behind, and each signal would put it further back.
        self._told = Reminders()
        # Those that have work to do, and of them, those that have had it for a while.
        self._watched = Reminders()
        self._lingering: set[str] = set()
        self._of_another_shape: set[str] = set()
        self._stops_seen_until: datetime | None = None

    async def run(self) -> None:
        await asyncio.gather(
            _every(1, self._deliver_left_overs),
            _every(3, self._settle_stopped),
            _every(3, self._audit),
            _every(0.5, self._time_out),
            _every(0.2, self._reshape),
            _every(1, self._revive),
        )

    async def _deliver_left_overs(self) -> None:
        while changes := await self._database.read(outbox.left_over, _GRACE, _BATCH):
            delivered = await asyncio.gather(*map(self._dispatcher.deliver, changes))
            await self._dispatcher.confirm()
            if failed := [change for change, done in zip(changes, delivered, strict=True) if not done]:
                await self._step_past(failed)
                return

    async def _time_out(self) -> None:
        """An active agent has no workflow to keep its time, so this needs no Temporal."""
        blocked: set[UUID] = set()
        while overdue := await self._database.read(activations.overdue, _BATCH, blocked):
            for address in (each for each in overdue if each.project_id not in blocked):
                try:
                    await self._database.write(ending.time_out, address)
                except DatabaseUnavailable:
                    blocked.add(address.project_id)

    async def _step_past(self, failed: list[Change]) -> None:
        """Where Temporal is up and refuses just these, they must not keep the rest waiting."""
        await namespace.identity(self._client)
        await self._database.write(outbox.postpone, failed)

    async def _settle_stopped(self) -> None:
        """Close times are Temporal's, so this worker's clock has no say. Older stops are the audit's."""
        if not (now := await namespace.recent_time(self._client)):
            return
        since = (min(self._stops_seen_until or now, now) - _LOOK_BACK).isoformat()
        ended = "ExecutionStatus IN ('Terminated', 'Canceled', 'Failed', 'TimedOut')"
        if stopped := await self._listed(f"{ended} AND CloseTime > '{since}'"):
            for row in await self._database.read(handoffs.open_workflows, stopped):
                await self._dispatcher.restart_or_settle(row.workflow_id)
        self._stops_seen_until = now

    async def _audit(self) -> None:
        """Tells each workflow that is missing or disagrees with its row, as when one side went back in time.

        Accepted and overdue handoffs are compared each time. Waiting ones may be many, and then
        are compared less often.
        """
        namespace_id = await namespace.identity(self._client)
        if is_new := namespace_id != self._namespace_id:
            self._told = Reminders()
            with suppress(RPCError):  # Where we may not register them, `handoff doctor` says what to do.
                await namespace.register_search_attributes(self._client)
        whole = is_new or time.monotonic() > self._next_whole_audit
        urgent, found = await self._compare(whole)
        self._watch(urgent | found, whole)
        found = self._told.due(found, whole)
        if found and not is_new:
            await asyncio.sleep(_GRACE.total_seconds())  # Most are only a change on its way.
            found &= (await self._compare(whole))[1]
        if found:
            log.info("reconciler.disagreements", count=len(found))
            await self._database.write(outbox.put_missing, {each.workflow_id: each.urgent for each in found})
        self._told.note(found)
        self._namespace_id = namespace_id

    async def _compare(self, whole: bool) -> tuple[set[OpenWorkflow], set[OpenWorkflow]]:
        """The urgent rows, and the disagreements."""
        rows = await self._database.read(handoffs.open_workflows, only_urgent=not whole)
        if whole:
            self._next_whole_audit = time.monotonic() + len(rows) / _WAITING_COMPARED_PER_SECOND
        under_way = "" if whole else f" AND {labels.STATE.name} IN ('provisioning', 'activating')"
        shown = await self._listed(f"ExecutionStatus = 'Running'{under_way}")
        wrong = {row for row in rows if shown.pop(row.workflow_id, None) != row.state}
        wrong |= {
            OpenWorkflow(workflow_id, state, urgent=False) for workflow_id, state in shown.items() if state
        }
        return {row for row in rows if row.urgent}, wrong

    def _watch(self, with_work: set[OpenWorkflow], whole: bool) -> None:
        due = self._watched.due(with_work, whole)
        self._lingering |= {each.workflow_id for each in due if each in self._watched}
        self._watched.note(due)

    async def _revive(self) -> None:
        """One at a time: in an outage of the engine they are many, and nearly all are well."""
        while self._lingering:
            await revive(self._client, self._database, self._lingering.pop())

    async def _listed(self, query: str) -> dict[str, str | None]:
        """Each workflow, with the state that it shows."""
        found = self._client.list_workflows(
            f"TaskQueue = '{TASK_QUEUE}' AND {query}", rpc_timeout=RPC_TIMEOUT
        )
        shown = {}
        async for each in found:
            shown[each.id] = each.typed_search_attributes.get(labels.STATE)
            if not (each.close_time or each.id == claim.ID or SHAPE.items() <= (await each.memo()).items()):
                self._of_another_shape.add(each.id)
        return shown

    async def _reshape(self) -> None:
        """Those that the listings have come across. Accepted and overdue ones go first."""
        while self._of_another_shape:
            urgent = await self._database.read(handoffs.open_workflows, only_urgent=True)
            first = self._of_another_shape & {each.workflow_id for each in urgent}
            batch = list(islice(first or self._of_another_shape, _BATCH))
            self._of_another_shape.difference_update(batch)
            await asyncio.gather(*(reshape(self._client, self._database, each) for each in batch))


async def _every(seconds: float, work: Callable[[], Awaitable[None]]) -> None:
    while True:
        try:
            await work()
        except OUTAGES as error:
            log.warning("reconciler.waiting", step=work.__name__, error=str(error))
        except Exception:
            log.exception("reconciler.failed", step=work.__name__)
        await asyncio.sleep(seconds)
