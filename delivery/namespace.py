"""What Handoff needs of its Temporal namespace, and how to ask whether it is there."""

import asyncio
import time
from datetime import UTC, datetime, timedelta
from uuid import uuid4

from temporalio.api.enums.v1 import IndexedValueType, TaskQueueKind, TaskQueueType
from temporalio.api.operatorservice.v1 import AddSearchAttributesRequest
from temporalio.api.taskqueue.v1 import TaskQueue
from temporalio.api.workflowservice.v1 import (
    DescribeNamespaceRequest,
    DescribeTaskQueueRequest,
    PollWorkflowTaskQueueRequest,
)
from temporalio.client import Client, WorkflowExecutionDescription, WorkflowExecutionStatus
from temporalio.service import RPCError, RPCStatusCode

from domain.workflows import TASK_QUEUE
from workflows.labels import SEARCH_ATTRIBUTES

RPC_TIMEOUT = timedelta(seconds=5)
_TIMEOUT = timedelta(seconds=3)
# An idle worker's poll lasts a minute, and the server lists a poller for five.
_POLL_IS_RECENT = timedelta(seconds=75)
_DENIED = (RPCStatusCode.PERMISSION_DENIED, RPCStatusCode.UNIMPLEMENTED)
_ACTIVITIES = TaskQueue(name=TASK_QUEUE), TaskQueueType.TASK_QUEUE_TYPE_ACTIVITY
# It never has a task. A sticky queue has one partition, so whoever polls it is seen at once.
_CLOCK = TaskQueue(name=f"{TASK_QUEUE}-clock", kind=TaskQueueKind.TASK_QUEUE_KIND_STICKY)
_CLOCK_KEPT_SECONDS = 300
# For each server: its time, and `time.monotonic()` then.
_clocks: dict[str, tuple[datetime, float]] = {}


async def identity(client: Client) -> str:
    """It changes when Temporal's data is lost and the namespace is made again."""
    request = DescribeNamespaceRequest(namespace=client.namespace)
    return (await client.workflow_service.describe_namespace(request, timeout=_TIMEOUT)).namespace_info.id


async def missing_search_attributes(client: Client) -> list[str]:
    """Found by using each, since Temporal Cloud lets no client list them."""
    missing = []
    for key in SEARCH_ATTRIBUTES:
        try:
            await client.count_workflows(f"WorkflowId = 'none' AND {key.name} = 'none'", rpc_timeout=_TIMEOUT)
        except RPCError as error:
            if error.status != RPCStatusCode.INVALID_ARGUMENT:
                raise
            missing.append(key.name)
    return missing


async def register_search_attributes(client: Client) -> None:
    if not (missing := await missing_search_attributes(client)):
        return
    keywords = dict.fromkeys(missing, IndexedValueType.INDEXED_VALUE_TYPE_KEYWORD)
    request = AddSearchAttributesRequest(namespace=client.namespace, search_attributes=keywords)
    try:
        await client.operator_service.add_search_attributes(request, timeout=10 * _TIMEOUT)
    except RPCError as error:
        if error.status in _DENIED:
            message = f"it lacks search attributes, and lets no client add them. {by_hand(client, missing)}"
            raise RPCError(message, error.status, error.raw_grpc_status) from None
        if error.status != RPCStatusCode.ALREADY_EXISTS:  # A new one takes some seconds to become usable.
            raise


def by_hand(client: Client, missing: list[str]) -> str:
    options = " ".join(f"--search-attribute {name}=Keyword" for name in missing)
    return (
        f"Have the namespace's administrator add {', '.join(missing)}, of type Keyword. On Temporal Cloud: "
        f"`tcld namespace search-attributes add --namespace {client.namespace} {options}`."
    )


async def workers(client: Client) -> list[str]:
    polls = await _last_polls(client, *_ACTIVITIES)
    if not polls:
        return []
    since = await _now(client) - _POLL_IS_RECENT
    return sorted(worker for worker, at in polls.items() if at > since)


async def recent_time(client: Client) -> datetime | None:
    """By Temporal's own clock. While a worker runs, it is at most about a minute ago."""
    return max((await _last_polls(client, *_ACTIVITIES)).values(), default=None)


async def _now(client: Client) -> datetime:
    """By Temporal's clock, which stamps the polls. This machine's may be minutes off."""
    server = client.service_client.config.target_host
    if server not in _clocks or time.monotonic() - _clocks[server][1] > _CLOCK_KEPT_SECONDS:
        _clocks[server] = await _read_clock(client), time.monotonic()
    then, read_at = _clocks[server]
    return then + timedelta(seconds=time.monotonic() - read_at)


async def _read_clock(client: Client) -> datetime:
    """No call tells the time, so this begins a poll and reads its stamp."""
    poll = PollWorkflowTaskQueueRequest(namespace=client.namespace, task_queue=_CLOCK, identity=str(uuid4()))
    polling = asyncio.create_task(
        client.workflow_service.poll_workflow_task_queue(poll, timeout=2 * _TIMEOUT)
    )
    try:
        while True:
            ended, _ = await asyncio.wait([polling], timeout=0.01)
            polls = await _last_polls(client, _CLOCK, TaskQueueType.TASK_QUEUE_TYPE_WORKFLOW)
            if poll.identity in polls:
                return polls[poll.identity]
            if ended:
                polling.result()
                raise RuntimeError("Temporal does not list its pollers.")
    finally:
        polling.cancel()


async def _last_polls(client: Client, queue: TaskQueue, type: TaskQueueType.ValueType) -> dict[str, datetime]:
    request = DescribeTaskQueueRequest(namespace=client.namespace, task_queue=queue, task_queue_type=type)
    pollers = (await client.workflow_service.describe_task_queue(request, timeout=_TIMEOUT)).pollers
    return {each.identity: each.last_access_time.ToDatetime(UTC) for each in pollers}


async def describe(client: Client, workflow_id: str) -> WorkflowExecutionDescription | None:
    try:
        return await client.get_workflow_handle(workflow_id).describe(rpc_timeout=RPC_TIMEOUT)
    except RPCError as error:
        if error.status != RPCStatusCode.NOT_FOUND:
            raise
        return None


async def running(client: Client, workflow_id: str) -> WorkflowExecutionDescription | None:
    found = await describe(client, workflow_id)
    return found if found and found.status == WorkflowExecutionStatus.RUNNING else None
