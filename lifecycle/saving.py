"""Carries out a rule's effects, in the transaction that read its records."""

from collections.abc import Sequence
from uuid import UUID

from domain import decisions, records
from domain.handoffs import Status
from domain.records import Activation, Effect, Facts, HandoffRecord, Observation, Rivals, Work
from lifecycle import notifying
from store import activations, audit, events, handoffs, outbox
from store.queues import STOPS
from store.transaction import Tx


def save(tx: Tx, effects: Sequence[Effect], *, step_of: str | None = None, first: Work | None = None) -> None:
    """`step_of` is a workflow that learns of the changes from its step. `first` has no workflow yet."""
    to_wake: dict[str, Work] = {}
    for effect in effects:
        match effect:
            case HandoffRecord():
                handoffs.put(tx, effect)
            case Activation():
                activations.put(tx, effect)
            case records.Context(HandoffRecord() as handoff, context):
                handoffs.add(tx, handoff, context)
            case records.Context(activation, context) if context is not None:
                activations.attach(tx, activation.id, context=context)
            case records.Amendment(handoff, context):
                handoffs.amend(tx, handoff.id, context)
            case records.Output(activation, output) if output is not None:
                activations.attach(tx, activation.id, output=output)
            case records.Log(Facts(project_id=project_id, session_id=None), type, actor, payload):
                audit.log(tx, project_id, type, actor, **payload)
            case records.Log(
                Facts(project_id=project_id, session_id=UUID() as session_id), type, actor, payload
            ):
                events.log(tx, project_id, session_id, type, actor, payload)
                about = {"sessionId": str(session_id), "actor": actor.model_dump()}
                tx.observations.append(Observation(type, payload | about))
            case records.Notify(type, work):
                notifying.queue(tx, type, work)
            case records.TellToStop(Activation(id=id, facts=facts, agent=agent), reason):
                where = {"projectId": str(facts.project_id), "sessionId": str(facts.session_id)}
                STOPS.put(tx, id, reason, where | {"agent": agent})
            case records.Wake(work) if work.workflow_id != step_of:
                to_wake[work.workflow_id] = work
            case Observation():
                tx.observations.append(effect)
    for workflow_id, work in to_wake.items():
        # An offer that is about to be judged starts its workflow with the verdict.
        waits = work.state == Status.OFFERED
        unjudged = waits and work.needs_judging
        start = first if first and first.workflow_id == workflow_id else None
        outbox.put(tx, workflow_id, start, urgent=unjudged or not waits, at_once=not unjudged)


def apply(
    tx: Tx, handoff: HandoffRecord, effects: Sequence[Effect], step_of: str | None = None
) -> HandoffRecord:
    save(tx, effects, step_of=step_of)
    after, change = handoff.after(effects), tx.changes.get(handoff.workflow_id)
    if change and handoff.status == Status.OFFERED and after.status == Status.ACCEPTED:
        tx.changes[handoff.workflow_id] = change._replace(accepted=after)
    return after


def up_to_date(tx: Tx, handoff: HandoffRecord, step_of: str | None = None) -> HandoffRecord:
    return apply(tx, handoff, decisions.time_passes(handoff), step_of)


def rivals(
    tx: Tx,
    project_id: UUID,
    session_id: UUID | None,
    agent: str,
    task: str | None,
    failed: Activation | None = None,
) -> tuple[Facts, Rivals]:
    """Locks the project. An offer that is past its deadline expires, and is no rival."""
    tx.lock(project_id)
    facts, found = handoffs.rivals(tx, project_id, session_id, agent, task)
    pending = found.pending and up_to_date(tx, found.pending)
    still_pending = pending if pending and pending.status == Status.OFFERED else None
    return facts, Rivals(
        still_pending, found.live, later=bool(failed and activations.has_later(tx, failed.id))
    )
