"""One deployment to a namespace. Two would take each other's tasks, and lose each other's signals."""

from contextlib import suppress
from datetime import timedelta

from temporalio.client import Client
from temporalio.exceptions import WorkflowAlreadyStartedError
from temporalio.service import RPCError, RPCStatusCode

from delivery.namespace import RPC_TIMEOUT, running
from domain.workflows import TASK_QUEUE
from store import deployment
from store.database import Database
from workflows import claim

# Past the time after which a query leaves a dead worker's own queue.
_ANSWER_WITHIN = timedelta(seconds=4)
_UNANSWERED = (RPCStatusCode.DEADLINE_EXCEEDED, RPCStatusCode.CANCELLED, RPCStatusCode.FAILED_PRECONDITION)


class Claim:
    def __init__(self, client: Client, database: Database) -> None:
        self._client = client
        self._database = database
        self._held: dict[str, str] | None = None

    async def holds(self) -> bool:
        """Claims the namespace if it is free, or was left by the original of this restored copy."""
        client, ours = self._client, await self._database.read(deployment.get)
        mark = {"deployment": str(ours.id), "copy": str(ours.copy)}
        while True:
            if found := await running(client, claim.ID):
                if (theirs := await found.memo()) == mark:
                    self._held = mark
                    return True
                holder = theirs.get("deployment")
                was_in_this_database = theirs == self._held or holder == str(ours.replaced)
                if not was_in_this_database and (holder != str(ours.id) or await _is_served(client)):
                    return False
                earlier = client.get_workflow_handle(claim.ID, run_id=found.run_id)
                await earlier.terminate(reason="A restored database took over.", rpc_timeout=RPC_TIMEOUT)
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
