"""Carries out a rule's effects, in the transaction that read its records."""

from collections.abc import Sequence
from uuid import UUID

from domain import lifecycle, messages, views
from domain.handoffs import Status
from domain.records import (
    Activation,
    Effect,
    Facts,
    HandoffRecord,
    Log,
    NewHandoff,
    Notify,
    Observation,
    Rivals,
    Work,
)
from store import activations, events, handoffs, notifications, outbox
from store.transaction import Tx


def save(tx: Tx, effects: Sequence[Effect], *, step_of: str | None = None, first: Work | None = None) -> None:
    """Each workflow whose work has changed is told, but for `step_of`, which learns it from its step.

    `first` is work that has no workflow yet.
    """
    changed: dict[str, Work] = {}
    for effect in effects:
        match effect:
            case NewHandoff(handoff, context):
                handoffs.add(tx, handoff, context)
                changed[handoff.workflow_id] = handoff
            case HandoffRecord() | Activation():
                handoffs.put(tx, effect) if isinstance(effect, HandoffRecord) else activations.put(tx, effect)
                changed[effect.workflow_id] = effect
            case Log(Facts(session_id=UUID() as session_id), type, actor, payload):
                events.append(tx, session_id, type, actor, payload)
                about = {"sessionId": str(session_id), "actor": actor.model_dump()}
                tx.observations.append(Observation(type, payload | about))
            case Notify(type, handoff_id) if tx.notifies:
                record = handoffs.get(tx, handoff_id)
                shown = views.handoff(record).model_dump(mode="json")
                notifications.queue(tx, type, {"handoff": shown, "message": messages.describe(record)})
            case Observation():
                tx.observations.append(effect)
    for workflow_id, work in changed.items():
        if workflow_id != step_of:
            # An offer that is about to be judged starts its workflow with the verdict.
            unjudged = work.state == Status.OFFERED and isinstance(work, HandoffRecord) and work.needs_judging
            start = views.workflow_state(first) if first and first.workflow_id == workflow_id else None
            outbox.put(
                tx, workflow_id, start, urgent=unjudged or work.state != Status.OFFERED, at_once=not unjudged
            )


def apply(
    tx: Tx, handoff: HandoffRecord, effects: Sequence[Effect], step_of: str | None = None
) -> HandoffRecord:
    save(tx, effects, step_of=step_of)
    return handoff.after(effects)


def up_to_date(tx: Tx, handoff: HandoffRecord, step_of: str | None = None) -> HandoffRecord:
    return apply(tx, handoff, lifecycle.time_passes(handoff), step_of)


def rivals(tx: Tx, project_id: UUID, session_id: UUID | None, agent: str) -> tuple[Facts, Rivals]:
    """Locks the project. An offer that is past its deadline expires, and is no rival."""
    tx.lock(project_id)
    facts, found = handoffs.rivals(tx, project_id, session_id, agent)
    pending = found.pending and up_to_date(tx, found.pending)
    return facts, Rivals(pending if pending and pending.status == Status.OFFERED else None, found.live)
