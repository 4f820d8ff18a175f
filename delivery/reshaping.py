"""Moves a running workflow of another shape onto this code, by a reset to its first task.

Its steps then find their first outcomes in Postgres, and Temporal applies its signals again.
"""

from contextlib import suppress

from temporalio.api.common.v1 import WorkflowExecution
from temporalio.api.workflowservice.v1 import ResetWorkflowExecutionRequest
from temporalio.client import Client, WorkflowExecutionStatus

from delivery.namespace import RPC_TIMEOUT, describe
from domain.errors import NotFound
from domain.workflows import SHAPE
from lifecycle import steps
from store.database import Database


async def reshape(client: Client, database: Database, workflow_id: str) -> None:
    found = await describe(client, workflow_id)
    if not found or found.status != WorkflowExecutionStatus.RUNNING:
        return
    handle = client.get_workflow_handle(workflow_id, run_id=found.run_id)
    events = (await handle.fetch_history(rpc_timeout=RPC_TIMEOUT)).events
    tasks = [each.event_id for each in events if each.HasField("workflow_task_completed_event_attributes")]
    # Read after the history: this code notes its shape in the first task that it completes.
    if not tasks or SHAPE.items() <= (await (await handle.describe(rpc_timeout=RPC_TIMEOUT)).memo()).items():
        return
    # A reset drops a request to cancel.
    if found.raw_description.workflow_extended_info.cancel_requested:
        with suppress(NotFound):
            await database.write(steps.record_end, workflow_id, "cancelled")
    request = ResetWorkflowExecutionRequest(
        namespace=client.namespace,
        workflow_execution=WorkflowExecution(workflow_id=workflow_id, run_id=found.run_id),
        workflow_task_finish_event_id=tasks[0],
        request_id=found.run_id,  # So that two workers reset it once.
        reason="Handoff was upgraded.",
    )
    await client.workflow_service.reset_workflow_execution(request, timeout=RPC_TIMEOUT)
