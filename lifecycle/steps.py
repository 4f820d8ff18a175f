"""What a workflow's steps read and record. Each returns the state that the workflow acts on next.

An effect's outcome is recorded only if the activation has not moved on since the step read it.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from functools import partial
from typing import Any, NamedTuple
from uuid import UUID

from domain import activations as rules
from domain import endings, views
from domain.calls import AgentStartCall, ExecutionStartCall
from domain.errors import NotFound
from domain.handoffs import Kind, Stage
from domain.records import Activation, Effect, HandoffRecord, Work
from domain.repositories import BOOTSTRAP_STEPS, MAX_PROVISION_FAILURES, Location
from domain.workflows import WorkflowState
from lifecycle import ending, saving
from store import activations, events, handoffs, repositories
from store.queues import STOPS, Message
from store.transaction import Tx


class Provisioning(NamedTuple):
    activation: Activation
    traceparent: str | None
    # Of a few repositories that Handoff has made, which show whether their volume is there.
    earlier: list[str]


class EngineCall(NamedTuple):
    activation: Activation
    path: str
    body: AgentStartCall | ExecutionStartCall
    traceparent: str | None
    # Another worker's call is in flight, or the engine has asked for this long.
    held_for: timedelta
    # An earlier execution start is still under way. This one must not land before it.
    must_wait: bool = False
    # A retry resumed this activation while the engine was being told to stop it. That must be settled first.
    stop: Message | None = None


def state(tx: Tx, workflow_id: str) -> WorkflowState:
    return views.workflow_state(handoffs.work(tx, workflow_id))


def refresh(tx: Tx, workflow_id: str) -> WorkflowState:
    """Mostly there is nothing to write, and so no need of the lock."""
    work = handoffs.work(tx, workflow_id)
    if not endings.looked_at(work):
        return views.workflow_state(work)
    work = handoffs.lock_work(tx, workflow_id)
    return _saved(tx, work, endings.looked_at(work))


def with_output(tx: Tx, workflow_id: str) -> WorkflowState:
    work = handoffs.work(tx, workflow_id)
    return views.workflow_state(work).model_copy(update={"output": ending.output_of(tx, work.activation)})


def record_end(tx: Tx, workflow_id: str, how: str, attempt: int | None = None) -> WorkflowState:
    work = handoffs.lock_work(tx, workflow_id)
    if isinstance(work, HandoffRecord):
        work = saving.up_to_date(tx, work, workflow_id)
    return _saved(tx, work, endings.workflow_ended(work, how, attempt))


def _once_stored[Found: tuple[Work, *tuple[Any, ...]]](
    tx: Tx, project_id: UUID | None, read: Callable[[], Found]
) -> Found:
    """A workflow may hear of an accept ahead of its commit. Until then, the writer has the project's lock."""
    if project_id:
        with suppress(NotFound):
            if (found := read())[0].activation:
                return found
        tx.lock(project_id)
    return read()


def provisioning_due(
    tx: Tx, workflow_id: str, attempt: int, project_id: UUID | None
) -> Provisioning | WorkflowState:
    work, earlier = _once_stored(tx, project_id, lambda: handoffs.to_provision(tx, workflow_id))
    if not (due := rules.due(work, Stage.PROVISIONING, attempt)):
        return views.workflow_state(work)
    return Provisioning(due, work.traceparent, earlier)


def engine_call(
    tx: Tx, workflow_id: str, attempt: int, project_id: UUID | None
) -> EngineCall | WorkflowState:
    work, context, repository, held = _once_stored(tx, project_id, lambda: handoffs.to_start(tx, workflow_id))
    if not (due := rules.due(work, Stage.ACTIVATING, attempt)):
        return views.workflow_state(work)
    path = f"/internal/sessions/{due.facts.session_id}/{due.kind}/start"
    where = {"project_id": due.facts.project_id, "repository": repository}
    if due.execution:
        line = activations.under_way(tx, due.facts.project_id, Kind.EXECUTION)
        must_wait = bool(line) and line[0].id != due.id
        return EngineCall(due, path, ExecutionStartCall(**where | due.execution), None, held, must_wait)
    # The activation's agent and task, and the offer's source, artifact and approvals.
    body = AgentStartCall(**vars(work) | vars(due) | where, activation_id=due.id, context=context)
    stop = STOPS.find(tx, due.id) if due.stopping else None
    return EngineCall(due, path, body, work.traceparent, held, stop=stop)


def record(tx: Tx, read: Activation, rule: Callable[[Activation], Sequence[Effect]]) -> WorkflowState:
    tx.lock(read.facts.project_id)
    work = handoffs.work(tx, read.workflow_id)
    due = rules.due(work, read.stage, read.attempt)
    effects = rule(due) if due else []
    if read.facts.session_id is None:  # It logs no event that would wake whoever waits for it.
        events.announce(tx, read.facts.project_id, events.PROVISIONING_ENDED)
    return _saved(tx, work, effects)


def record_engine_unavailable(tx: Tx, read: Activation, error: str, wait: timedelta) -> None:
    if error != read.last_error:
        record(tx, read, partial(rules.engine_unavailable, error=error))
    activations.hold_only(tx, read, wait)


def record_provisioned(tx: Tx, read: Activation, made: Location | None) -> tuple[WorkflowState, bool]:
    """Also whether `made` is unused, since the project has adopted another repository or been deleted."""
    project_id = read.facts.project_id
    tx.lock(project_id)
    stands, origin = repositories.origin(tx, project_id)
    if not stands:
        return views.workflow_state(replace(read, stage=Stage.FAILED, open=False)), True
    # The folder is there whatever has become of the activation, so its row is written either way.
    if made and not origin:
        repositories.add_made(tx, project_id, made, read.on_behalf_of)
        repositories.note_attempt(tx, project_id, "done", list(BOOTSTRAP_STEPS), None)
        saving.save(tx, rules.repository_made(read))
    return record(tx, read, rules.provisioned), origin == "adopted"


def record_provision_failure(tx: Tx, read: Activation, error: str) -> WorkflowState:
    def failed(due: Activation) -> list[Effect]:
        if due.facts.has_repository:
            return rules.provisioned(due)
        status = "retrying" if due.provision_failures + 1 < MAX_PROVISION_FAILURES else "failed"
        repositories.note_attempt(tx, due.facts.project_id, status, [], error)
        return rules.provisioning_failed(due, error)

    return record(tx, read, failed)


def _saved(tx: Tx, work: Work, effects: Sequence[Effect]) -> WorkflowState:
    saving.save(tx, effects, step_of=work.workflow_id)
    return views.workflow_state(work.after(effects))
