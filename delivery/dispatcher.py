"""Tells a workflow of a change: by an update, by a signal, or by starting it."""

import asyncio
from collections import Counter
from collections.abc import Coroutine
from contextlib import suppress
from datetime import timedelta
from uuid import UUID

import structlog
from temporalio.client import Client, RPCTimeoutOrCancelledError, WorkflowExecutionStatus, WorkflowUpdateStage
from temporalio.common import SearchAttributePair, TypedSearchAttributes, WorkflowIDReusePolicy
from temporalio.exceptions import WorkflowAlreadyStartedError
from temporalio.service import RPCError, RPCStatusCode

from delivery.namespace import RPC_TIMEOUT, describe
from domain import views
from domain.errors import NotFound
from domain.lifecycle import UNDER_WAY
from domain.signals import SignalName
from domain.workflows import (
    ACCEPTED,
    HANDOFF_WORKFLOW,
    JOB_WORKFLOW,
    SHAPE,
    TASK_QUEUE,
    Resume,
    WorkflowState,
    is_handoff_workflow,
)
from lifecycle import steps
from store import handoffs, outbox
from store.database import Database, DatabaseUnavailable
from store.transaction import Change, Tx
from workflows import labels
from workflows.priority import only_waits, priority_of

log = structlog.get_logger()

# A lazy client that cannot connect raises RuntimeError.
OUTAGES = (RPCError, RuntimeError, DatabaseUnavailable)

# Past this, changes wait in the outbox for the reconciler and take no memory here.
_MOST_IN_FLIGHT = 256
# Offers that only wait have a line of their own, which no project can fill. Few are started at once,
# since Temporal has no priorities for the starts themselves.
_MOST_IN_LINE, _MOST_IN_LINE_PER_PROJECT, _STARTED_AT_ONCE = 1024, 32, 4
# How long a dead worker keeps a workflow task. A living one renews it while a local step runs.
_TASK_TIMEOUT = timedelta(seconds=3)
_UPDATE_TIMEOUT = timedelta(seconds=1.5)
_CONFIRM_EVERY_SECONDS = 0.25
_ENDED_BY_OPERATOR = {
    WorkflowExecutionStatus.TERMINATED: "terminated",
    WorkflowExecutionStatus.CANCELED: "cancelled",
}


class Dispatcher:
    def __init__(self, client: Client, database: Database) -> None:
        self._client = client
        self._database = database
        self._in_flight: set[asyncio.Task[bool]] = set()
        self._in_line: Counter[UUID] = Counter()
        self._turn = asyncio.Semaphore(_STARTED_AT_ONCE)
        self._delivered: list[Change] = []
        self._any_delivered = asyncio.Event()
        # A worker in this process gets a new workflow's first task in the answer to its start.
        self._eager = True
        self._eager_starts = 0

    async def before_commit(self, tx: Tx) -> None:
        """Accepted work travels to a worker while it is stored. Its first step waits for the commit."""
        for change in tx.changes.values():
            if (work := change.start or change.accepted) and work.state in UNDER_WAY and self._has_room():
                told = self._in_background(self._tell_ahead(change))
                tx.changes[change.workflow_id] = change._replace(told=told)
                await asyncio.sleep(0)  # It goes out before the writes do.

    def after_commit(self, tx: Tx) -> None:
        """Delivers in the background: no answer waits for Temporal."""
        for change in tx.changes.values():
            if change.start and only_waits(change.start):
                project_id, line = change.start.facts.project_id, self._in_line
                if line.total() < _MOST_IN_LINE and line[project_id] < _MOST_IN_LINE_PER_PROJECT:
                    line[project_id] += 1
                    self._in_background(self._deliver_in_turn(change, project_id))
            elif change.told or self._has_room():
                self._in_background(self.deliver(change))

    def _has_room(self) -> bool:
        return len(self._in_flight) - self._in_line.total() < _MOST_IN_FLIGHT

    def _in_background(self, delivery: Coroutine[None, None, bool]) -> asyncio.Task[bool]:
        self._in_flight.add(task := asyncio.create_task(delivery))
        task.add_done_callback(self._in_flight.discard)
        return task

    async def _deliver_in_turn(self, change: Change, project_id: UUID) -> bool:
        try:
            async with self._turn:
                return await self.deliver(change)
        finally:
            self._in_line -= Counter([project_id])

    async def end_eager_starts(self, *_: object) -> None:
        self._eager = False
        while self._eager_starts:
            await asyncio.sleep(0.01)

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

    async def restart_or_settle(self, workflow_id: str) -> bool:
        """For a workflow that seems not to be running. False if it is running after all."""
        # Read first: a retry's new run may start at any time, and must not be blamed for the old run's end.
        before = (await self._database.read(handoffs.work, workflow_id)).activation
        found = await describe(self._client, workflow_id)
        status = found.status if found else None
        if status in (WorkflowExecutionStatus.RUNNING, WorkflowExecutionStatus.CONTINUED_AS_NEW):
            return False
        if status and not (before and before.awaits_workflow) and (how := _ENDED_BY_OPERATOR.get(status)):
            work = await self._database.write(
                steps.record_end, workflow_id, how, before.attempt if before else None
            )
        else:
            work = await self._database.read(steps.state, workflow_id)
        # With no run on record, a finished handoff still gets one, so that its `workflowId` leads somewhere.
        if work.open or status is None:
            return await self._start(work, WorkflowIDReusePolicy.ALLOW_DUPLICATE)
        return True

    async def _deliver(self, change: Change) -> None:
        if await (change.told or self._tell(change)):
            return
        while not await self._signal(change):
            if await self.restart_or_settle(change.workflow_id):
                return

    async def _tell_ahead(self, change: Change) -> bool:
        with suppress(*OUTAGES):  # If the commit fails, nobody is left to hear of them.
            return await self._tell(change)
        return False

    async def _tell(self, change: Change) -> bool:
        """In the quick way, where the change has one."""
        if change.start:
            work = views.workflow_state(change.start)
            known = work if work.state in UNDER_WAY else None
            return await self._start(work, WorkflowIDReusePolicy.REJECT_DUPLICATE, known)
        return change.accepted is not None and await self._update(views.workflow_state(change.accepted))

    async def _start(
        self, work: WorkflowState, reuse: WorkflowIDReusePolicy, known: WorkflowState | None = None
    ) -> bool:
        attributes = [SearchAttributePair(*pair) for pair in labels.search_attributes(work).items()]
        self._eager_starts += (eager := self._eager)
        try:
            await self._client.start_workflow(
                HANDOFF_WORKFLOW if is_handoff_workflow(work.workflow_id) else JOB_WORKFLOW,
                Resume(resume=True, work=known),
                id=work.workflow_id,
                task_queue=TASK_QUEUE,
                id_reuse_policy=reuse,
                task_timeout=_TASK_TIMEOUT,
                priority=priority_of(work),
                memo=SHAPE,
                search_attributes=TypedSearchAttributes(attributes),
                static_summary=labels.summary(work),
                request_eager_start=eager,
                rpc_timeout=RPC_TIMEOUT,
            )
        except WorkflowAlreadyStartedError:
            return False
        finally:
            self._eager_starts -= eager
        return True

    async def _update(self, work: WorkflowState) -> bool:
        """Quicker than a signal, which Temporal stores before it hands it on. But it needs a worker now."""
        handle, stage = self._client.get_workflow_handle(work.workflow_id), WorkflowUpdateStage.ACCEPTED
        try:
            await handle.start_update(ACCEPTED, work, wait_for_stage=stage, rpc_timeout=_UPDATE_TIMEOUT)
        except RPCError, RPCTimeoutOrCancelledError:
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
