"""Tells a workflow of a change: by a signal, or by starting it."""

import asyncio
from contextlib import suppress

import structlog
from temporalio.client import Client, WorkflowExecutionStatus
from temporalio.common import SearchAttributePair, TypedSearchAttributes, WorkflowIDReusePolicy
from temporalio.exceptions import WorkflowAlreadyStartedError
from temporalio.service import RPCError, RPCStatusCode

from delivery.namespace import RPC_TIMEOUT, describe
from domain.errors import NotFound
from domain.handoffs import UNDER_WAY
from domain.progress import TASK_QUEUE, Progress, Resume, is_handoff_workflow
from domain.signals import SignalName
from store import following, outbox
from store.database import Database, DatabaseUnavailable
from store.transaction import Change, Tx
from workflows import handoff, job, labels

log = structlog.get_logger()

# A lazy client that cannot connect raises RuntimeError.
OUTAGES = (RPCError, RuntimeError, DatabaseUnavailable)

# Past this, changes wait in the outbox for the reconciler and take no memory here.
_MOST_IN_FLIGHT = 256
_CONFIRM_EVERY_SECONDS = 0.25
_STOPPED_BY_OPERATOR = {
    WorkflowExecutionStatus.TERMINATED: "terminated",
    WorkflowExecutionStatus.CANCELED: "cancelled",
}


class Dispatcher:
    def __init__(self, client: Client, database: Database) -> None:
        self._client = client
        self._database = database
        self._in_flight: set[asyncio.Task[bool]] = set()
        self._delivered: list[Change] = []
        self._any_delivered = asyncio.Event()

    def after_commit(self, tx: Tx) -> None:
        """Delivers in the background: no answer waits for Temporal."""
        for change in tx.changes.values():
            if len(self._in_flight) < _MOST_IN_FLIGHT:
                task = asyncio.create_task(self.deliver(change))
                self._in_flight.add(task)
                task.add_done_callback(self._in_flight.discard)

    async def run(self) -> None:
        try:
            while True:
                await self._any_delivered.wait()
                await asyncio.sleep(_CONFIRM_EVERY_SECONDS)
                await self.confirm()
        finally:
            for task in self._in_flight:
                task.cancel()

    async def confirm(self) -> None:
        self._any_delivered.clear()
        delivered, self._delivered = self._delivered, []
        if delivered:
            with suppress(DatabaseUnavailable):  # Then they are delivered again, which is harmless.
                await self._database.write(outbox.confirm, delivered)

    async def deliver(self, change: Change) -> bool:
        try:
            await self._deliver(change)
        except NotFound:
            log.warning("delivery.orphan", workflow_id=change.workflow_id)
        except OUTAGES as error:
            log.warning("delivery.postponed", workflow_id=change.workflow_id, error=str(error))
            return False
        self._delivered.append(change)
        self._any_delivered.set()
        return True

    async def revive_or_settle(self, workflow_id: str) -> bool:
        """For a workflow that seems not to be running. False if it is running after all."""
        # Read first: a retry's new run may start at any time, and must not be blamed for the old run's end.
        before = await self._database.read(following.progress, workflow_id)
        found = await describe(self._client, workflow_id)
        status = found.status if found else None
        if status in (WorkflowExecutionStatus.RUNNING, WorkflowExecutionStatus.CONTINUED_AS_NEW):
            return False
        if status and not before.revive and (how := _STOPPED_BY_OPERATOR.get(status)):
            progress = await self._database.write(following.record_stop, workflow_id, how, before.generation)
        else:
            progress = await self._database.read(following.progress, workflow_id)
        # With no run on record, a finished handoff still gets one, so that its `workflowId` leads somewhere.
        if progress.open or status is None:
            return await self._start(progress, WorkflowIDReusePolicy.ALLOW_DUPLICATE)
        return True

    async def _deliver(self, change: Change) -> None:
        if change.start:
            known = change.start if change.start.stage in UNDER_WAY else None
            if await self._start(change.start, WorkflowIDReusePolicy.REJECT_DUPLICATE, known):
                return
        while not await self._signal(change):
            if await self.revive_or_settle(change.workflow_id):
                return

    async def _start(
        self, progress: Progress, reuse: WorkflowIDReusePolicy, known: Progress | None = None
    ) -> bool:
        attributes = [SearchAttributePair(*pair) for pair in labels.search_attributes(progress).items()]
        try:
            await self._client.start_workflow(
                handoff.TYPE if is_handoff_workflow(progress.workflow_id) else job.TYPE,
                Resume(resume=True, known=known),
                id=progress.workflow_id,
                task_queue=TASK_QUEUE,
                id_reuse_policy=reuse,
                search_attributes=TypedSearchAttributes(attributes),
                static_summary=labels.summary(progress),
                request_eager_start=True,
                rpc_timeout=RPC_TIMEOUT,
            )
        except WorkflowAlreadyStartedError:
            return False
        return True

    async def _signal(self, change: Change) -> bool:
        try:
            handle = self._client.get_workflow_handle(change.workflow_id)
            await handle.signal(SignalName.REFRESH, rpc_timeout=RPC_TIMEOUT)
        except RPCError as error:
            if error.status != RPCStatusCode.NOT_FOUND:
                raise
            return False
        return True
