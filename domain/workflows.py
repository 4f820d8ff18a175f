"""What passes between a workflow and its steps. It holds ids and states, never a context or a secret."""

from datetime import datetime, timedelta
from enum import StrEnum
from typing import Any, Literal
from uuid import UUID

from domain.errors import InvalidInput
from domain.handoffs import OfferAnswer, Stage, Status
from domain.wire import Wire

TASK_QUEUE = "handoffs"
HANDOFF_WORKFLOW, JOB_WORKFLOW = "Handoff", "HandoffJob"
# A run's memo. Raise the number with any change that the recorded histories do not replay on: workers then
# move the runs of another shape onto their own code.
SHAPE = {"shape": 3}
# Between the attempts of a step that names no wait of its own.
FIRST_BACKOFF, LONGEST_BACKOFF = timedelta(seconds=0.5), timedelta(seconds=8)
# An update, by which Handoff tells a waiting workflow that Postgres holds its accept.
ACCEPTED = "accepted"
_HANDOFF_PREFIX = "handoff-"


class Step(StrEnum):
    """The activities, by name. Each acts on the workflow that runs it and returns its WorkflowState."""

    RECORD_OFFER = "record_offer"
    JUDGE = "judge_auto_accept"
    APPLY_SIGNALS = "apply_signals"
    REFRESH = "refresh"
    RECORD_CANCEL = "record_cancel"
    PROVISION = "provision_repository"
    ACTIVATE = "activate"
    READ_OUTPUT = "read_output"


class WorkflowState(Wire):
    """Where a handoff, or a start that has none, stands in Postgres."""

    workflow_id: str
    project_id: UUID
    title: str
    agent: str | None
    state: Status | Stage
    attempt: int | None
    open: bool
    needs_judging: bool = False
    # Its caller waits for the agent's output.
    awaited: bool = False
    wake_at: datetime | None = None
    answer: OfferAnswer | None = None
    # Only `read_output` fills it, so that it enters a history once.
    output: Any = None


class Resume(Wire):
    """The argument of a workflow whose work is already recorded."""

    resume: Literal[True]
    signals_seen: int = 0
    # Saves the first read. It may be stale or false: every effect checks Postgres before it acts.
    work: WorkflowState | None = None


def handoff_workflow_id(handoff_id: UUID) -> str:
    return f"{_HANDOFF_PREFIX}{handoff_id}"


def job_workflow_id(job_id: UUID) -> str:
    return f"job-{job_id}"


def is_handoff_workflow(workflow_id: str) -> bool:
    return workflow_id.startswith(_HANDOFF_PREFIX)


def handoff_id_of(workflow_id: str) -> UUID:
    try:
        return UUID(workflow_id.removeprefix(_HANDOFF_PREFIX) if is_handoff_workflow(workflow_id) else "")
    except ValueError:
        raise InvalidInput("workflowId", f"must be {_HANDOFF_PREFIX}<a new UUID>") from None
