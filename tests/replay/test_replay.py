"""Running workflows must survive a deployment. These replay in the SDK's sandbox, which also catches I/O."""

import gzip
import json

import pytest
from temporalio import workflow
from temporalio.client import WorkflowHistory
from temporalio.worker import Replayer, UnsandboxedWorkflowRunner
from temporalio.worker.workflow_sandbox import SandboxedWorkflowRunner, SandboxRestrictions

from tests.replay.paths import HISTORIES, PATHS
from workflows.handoff import DirectStartWorkflow, HandoffWorkflow
from workflows.payloads import data_converter

SANDBOX = SandboxedWorkflowRunner(
    SandboxRestrictions.default.with_passthrough_modules("domain", "pydantic_core")
)


def recorded(name):
    history = json.loads(gzip.decompress((HISTORIES / f"{name}.json.gz").read_bytes()))
    started = history["events"][0]["workflowExecutionStartedEventAttributes"]
    return WorkflowHistory.from_json(started["workflowId"], history)


@pytest.mark.parametrize("name", PATHS)
async def test_a_recorded_history_replays(name):
    replayer = Replayer(
        workflows=[HandoffWorkflow, DirectStartWorkflow],
        data_converter=data_converter,
        workflow_runner=SANDBOX,
    )
    assert (await replayer.replay_workflow(recorded(name))).replay_failure is None


@workflow.defn(name="Handoff")
class Reordered:
    @workflow.run
    async def run(self, *_):
        await workflow.sleep(1)


async def test_a_changed_workflow_fails_the_replay():
    replayer = Replayer(workflows=[Reordered], workflow_runner=UnsandboxedWorkflowRunner())
    with pytest.raises(workflow.NondeterminismError):
        await replayer.replay_workflow(recorded("accepted_by_signal"))
