"""Whose task Temporal hands out first when workers fall behind."""

from temporalio.common import Priority

from domain.handoffs import Status
from domain.records import Work
from domain.workflows import WorkflowState

# The lower goes first. A workflow that its caller starts has Temporal's default, 3.
_URGENT, _WAITING = 2, 4


def only_waits(work: Work | WorkflowState) -> bool:
    return work.state == Status.OFFERED and not work.needs_judging


def priority_of(work: WorkflowState) -> Priority:
    """Within one priority, projects take turns."""
    return Priority(_WAITING if only_waits(work) else _URGENT, fairness_key=str(work.project_id))
