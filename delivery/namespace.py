"""What Handoff needs of its Temporal namespace, and how to ask whether it is there."""

from datetime import UTC, datetime, timedelta

from temporalio.api.enums.v1 import IndexedValueType, TaskQueueType
from temporalio.api.operatorservice.v1 import AddSearchAttributesRequest
from temporalio.api.taskqueue.v1 import TaskQueue
from temporalio.api.workflowservice.v1 import DescribeNamespaceRequest, DescribeTaskQueueRequest
from temporalio.client import Client, WorkflowExecutionDescription
from temporalio.service import RPCError, RPCStatusCode

from domain.workflows import TASK_QUEUE
from workflows.labels import SEARCH_ATTRIBUTES

RPC_TIMEOUT = timedelta(seconds=5)
_TIMEOUT = timedelta(seconds=3)
# An idle worker's poll lasts a minute, and the server lists a poller for five.
_POLL_IS_RECENT = timedelta(seconds=75)
_DENIED = (RPCStatusCode.PERMISSION_DENIED, RPCStatusCode.UNIMPLEMENTED)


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
    since = datetime.now(UTC) - _POLL_IS_RECENT
    return sorted(worker for worker, at in (await _last_polls(client)).items() if at > since)


async def recent_time(client: Client) -> datetime | None:
    """By Temporal's own clock. While a worker runs, it is at most about a minute ago."""
    return max((await _last_polls(client)).values(), default=None)


async def _last_polls(client: Client) -> dict[str, datetime]:
    request = DescribeTaskQueueRequest(
        namespace=client.namespace,
        task_queue=TaskQueue(name=TASK_QUEUE),
        task_queue_type=TaskQueueType.TASK_QUEUE_TYPE_ACTIVITY,
    )
    pollers = (await client.workflow_service.describe_task_queue(request, timeout=_TIMEOUT)).pollers
    return {each.identity: each.last_access_time.ToDatetime(UTC) for each in pollers}


async def describe(client: Client, workflow_id: str) -> WorkflowExecutionDescription | None:
    try:
        return await client.get_workflow_handle(workflow_id).describe(rpc_timeout=RPC_TIMEOUT)
    except RPCError as error:
        if error.status != RPCStatusCode.NOT_FOUND:
            raise
        return None
