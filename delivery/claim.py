"""One deployment to a namespace. Two would take each other's tasks, and lose each other's signals."""

from contextlib import suppress
from datetime import timedelta

from temporalio.client import Client, WorkflowExecutionStatus
from temporalio.exceptions import WorkflowAlreadyStartedError
from temporalio.service import RPCError, RPCStatusCode

from delivery.namespace import RPC_TIMEOUT, describe
from domain.workflows import TASK_QUEUE
from store.deployment import Deployment
from workflows import claim

# Past the time after which a query leaves a dead worker's own queue.
_ANSWER_WITHIN = timedelta(seconds=4)
_UNANSWERED = (RPCStatusCode.DEADLINE_EXCEEDED, RPCStatusCode.CANCELLED, RPCStatusCode.FAILED_PRECONDITION)


async def holds(client: Client, ours: Deployment) -> bool:
    """Claims the namespace if it is free, or was left by the deployment that this one is restored from."""
    mark = {"deployment": str(ours.id), "copy": str(ours.copy)}
    while True:
        found = await describe(client, claim.ID)
        if found and found.status == WorkflowExecutionStatus.RUNNING:
            if (theirs := await found.memo()) == mark:
                return True
            holder = theirs.get("deployment")
            # The empty one that a restore replaced was in this very database.
            if holder != str(ours.replaced) and (holder != str(ours.id) or await _is_served(client)):
                return False
            await client.get_workflow_handle(claim.ID, run_id=found.run_id).terminate(
                reason="A restored database took over.", rpc_timeout=RPC_TIMEOUT
            )
        with suppress(WorkflowAlreadyStartedError):
            await client.start_workflow(
                claim.TYPE, id=claim.ID, task_queue=TASK_QUEUE, memo=mark, rpc_timeout=RPC_TIMEOUT
            )


async def _is_served(client: Client) -> bool:
    try:
        return bool(await client.get_workflow_handle(claim.ID).query("served", rpc_timeout=_ANSWER_WITHIN))
    except RPCError as error:
        if error.status not in _UNANSWERED:
            raise
        return False
