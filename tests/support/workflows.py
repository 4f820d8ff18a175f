"""Reaching a handoff's workflow with the bare SDK, as an engine, a web back end or an operator does."""

import asyncio
import time
from uuid import uuid4

import jwt
from temporalio.api.common.v1 import WorkflowExecution
from temporalio.api.enums.v1 import EventType
from temporalio.api.workflowservice.v1 import ResetWorkflowExecutionRequest
from temporalio.client import WorkflowFailureError
from temporalio.service import RPCError

from tests.support.waiting import PATIENCE_SECONDS, eventually


def proof(project, workflow_id, signal, user, **more):
    claims = {
        "sub": user,
        "aud": workflow_id,
        "signal": signal,
        "jti": str(uuid4()),
        "exp": time.time() + 3600,
    }
    claims = {name: value for name, value in (claims | more).items() if value is not None}
    return jwt.encode(claims, jwt.Key.from_secret(project.deployment.settings["signal_secret"]))


class Workflow:
    def __init__(self, project, workflow_id):
        self.project = project
        self.id = workflow_id
        self.handoff = {"id": workflow_id.removeprefix("handoff-").lower(), "sessionId": project.session_id}

    @classmethod
    def of(cls, project, handoff):
        """Once it has been started."""
        workflow = cls(project, handoff["workflowId"])
        eventually(workflow.status)
        return workflow

    @classmethod
    def offer(cls, project, to="staff", source="po", **more):
        workflow = cls(project, f"handoff-{uuid4()}")
        return workflow.start(workflow.argument(to, source) | more)

    def argument(self, to="staff", source="po"):
        where = {"projectId": self.project.id, "sessionId": self.project.session_id}
        return where | {"fromAgent": source, "toAgent": to}

    def with_client(self, work):
        async def run():
            return await work(await self.project.deployment.temporal())

        return asyncio.run(run())

    def with_handle(self, work):
        return self.with_client(lambda client: work(client.get_workflow_handle(self.id)))

    def start(self, *args, **options):
        options |= {"args": args, "id": self.id, "task_queue": "handoffs"}
        self.with_client(lambda client: client.start_workflow("Handoff", **options))
        return self

    def start_with_signal(self, name):
        return self.start(self.argument(), start_signal=name, start_signal_args=[self.signed(name)])

    def signal(self, name, *args):
        self.with_handle(lambda handle: handle.signal(name, args=args))

    def signed(self, name, user=None, **more):
        return {"proof": proof(self.project, self.id, name, user or self.project.owner, **more)}

    def decide(self, name, user=None, **more):
        self.signal(name, self.signed(name, user, **more))

    def state(self):
        return eventually(lambda: self.with_handle(lambda handle: handle.query("state")))

    def result(self):
        return self.with_handle(lambda handle: asyncio.wait_for(handle.result(), PATIENCE_SECONDS))

    def failure(self):
        try:
            raise AssertionError(f"it completed: {self.result()}")
        except WorkflowFailureError as error:
            return error.cause

    def describe(self):
        return self.with_handle(lambda handle: handle.describe())

    def has_a_task(self):
        return self.describe().raw_description.HasField("pending_workflow_task")

    def status(self):
        try:
            return self.describe().status.name
        except RPCError, RuntimeError:
            return None

    def history(self):
        return self.with_handle(lambda handle: handle.fetch_history())

    def cancel(self):
        self.with_handle(lambda handle: handle.cancel())

    def terminate(self):
        self.with_handle(lambda handle: handle.terminate())

    def reset(self, **options):
        """To before its first step. By default, its signals are applied again."""
        completed = EventType.EVENT_TYPE_WORKFLOW_TASK_COMPLETED
        first = next(event.event_id for event in self.history().events if event.event_type == completed)
        request = ResetWorkflowExecutionRequest(
            namespace=self.project.deployment.settings["temporal_namespace"],
            workflow_execution=WorkflowExecution(workflow_id=self.id),
            workflow_task_finish_event_id=first,
            request_id=str(uuid4()),
            reason="test",
            **options,
        )
        self.with_client(lambda client: client.workflow_service.reset_workflow_execution(request))
