"""Resets a running workflow to its first task: one of another shape, or one that has stalled.

Its steps then find their first outcomes in Postgres, and Temporal applies its signals again.
"""

from collections.abc import Sequence
from contextlib import suppress

import structlog
from temporalio.api.common.v1 import WorkflowExecution
from temporalio.api.enums.v1 import EventType
from temporalio.api.history.v1 import HistoryEvent
from temporalio.api.workflowservice.v1 import ResetWorkflowExecutionRequest
from temporalio.client import Client, WorkflowExecutionDescription

from delivery.namespace import RPC_TIMEOUT, running
from domain.errors import NotFound
from domain.workflows import SHAPE
from lifecycle import steps
from store import handoffs, outbox
from store.database import Database
from store.handoffs import OpenWorkflow
from store.transaction import Tx
from workflows import labels

log = structlog.get_logger()

_COMPLETED, _FAILED, _TIMED_OUT = _TASK_ENDS = (
    EventType.EVENT_TYPE_WORKFLOW_TASK_COMPLETED,
    EventType.EVENT_TYPE_WORKFLOW_TASK_FAILED,
    EventType.EVENT_TYPE_WORKFLOW_TASK_TIMED_OUT,
)


async def reshape(client: Client, database: Database, workflow_id: str) -> None:
    if not (found := await running(client, workflow_id)):
        return
    events = await _history(client, found)
    # Read after the history: this code notes its shape in the first task that it completes.
    now = await client.get_workflow_handle(workflow_id, run_id=found.run_id).describe(rpc_timeout=RPC_TIMEOUT)
    if not SHAPE.items() <= (await now.memo()).items():
        await _reset(client, database, found, events, "Handoff was upgraded.")


async def revive(client: Client, database: Database, workflow_id: str) -> None:
    """One that has been told everything and has work to do, and yet does nothing.

    When Temporal goes back in time, the SDK keeps the later state in its cache and skips the new events.
    The workflow then waits for an activity that nobody scheduled, and its history may no longer replay.
    """
    if not (found := await running(client, workflow_id)):
        return
    pending = found.raw_description
    has_task = pending.HasField("pending_workflow_task")
    if pending.pending_workflow_task.attempt == 1 or (pending.pending_activities and not has_task):
        return
    if not await database.read(_should_move, workflow_id, found.typed_search_attributes.get(labels.STATE)):
        return
    events = await _history(client, found)
    ends = [each.event_type for each in events if each.event_type in _TASK_ENDS]
    # A task that only times out is waiting for a worker.
    is_stalled = ends[-1:] == [_FAILED] if has_task else len(events) == found.history_length
    if is_stalled:
        log.warning("reconciler.stalled", workflow_id=workflow_id)
        await _reset(client, database, found, events, "It had stalled.")


def _should_move(tx: Tx, workflow_id: str, shown: str | None) -> bool:
    at_rest = handoffs.open_workflows(tx, [workflow_id]) == [
        OpenWorkflow(workflow_id, shown or "", urgent=False)
    ]
    return not at_rest and not outbox.has(tx, workflow_id)


async def _history(client: Client, run: WorkflowExecutionDescription) -> Sequence[HistoryEvent]:
    handle = client.get_workflow_handle(run.id, run_id=run.run_id)
    return (await handle.fetch_history(rpc_timeout=RPC_TIMEOUT)).events


async def _reset(
    client: Client,
    database: Database,
    run: WorkflowExecutionDescription,
    events: Sequence[HistoryEvent],
    reason: str,
) -> None:
    if not (first := next((each for each in events if each.event_type == _COMPLETED), None)):
        return
    # A reset drops a request to cancel.
    if run.raw_description.workflow_extended_info.cancel_requested:
        with suppress(NotFound):
            await database.write(steps.record_end, run.id, "cancelled")
    request = ResetWorkflowExecutionRequest(
        namespace=client.namespace,
        workflow_execution=WorkflowExecution(workflow_id=run.id, run_id=run.run_id),
        workflow_task_finish_event_id=first.event_id,
        request_id=run.run_id,  # So that two workers reset it once.
        reason=reason,
    )
    await client.workflow_service.reset_workflow_execution(request, timeout=RPC_TIMEOUT)
