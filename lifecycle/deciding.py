"""Accepting, rejecting, withdrawing and retrying, over HTTP or by signal; and closing a session."""

from collections.abc import Sequence
from uuid import UUID

from domain import lifecycle, proofs, views
from domain.errors import Refusal
from domain.events import EventType
from domain.handoffs import ENGINE, LIFECYCLE, Actor, Address, Handoff, Status
from domain.lifecycle import Via
from domain.projects import Session
from domain.proofs import Proof
from domain.records import HandoffRecord
from domain.roles import ROLE_TO_DECIDE
from domain.signals import DECISIONS, Signal
from lifecycle import saving
from store import activations, handoffs, projects, requests, sessions
from store.transaction import Tx


def by_person(
    tx: Tx,
    address: Address,
    status: Status | None,
    user_id: str,
    note: str | None,
    step_of: str | None = None,
) -> Handoff:
    """With no status, a retry. A decision that lost still commits the expiry that beat it."""
    projects.lock_as(tx, address.project_id, user_id, ROLE_TO_DECIDE)
    return views.handoff(
        _act(tx, handoffs.at(tx, address), status, Actor.user(user_id), note, "api", step_of)
    )


def withdraw_by_engine(tx: Tx, address: Address, note: str | None) -> Handoff:
    tx.lock(address.project_id)
    handoff = handoffs.at(tx, address)
    # A manual offer's `fromAgent` is only derived: that agent neither made it nor withdrew it.
    actor = ENGINE if handoff.manual else Actor.agent(handoff.from_agent)
    return views.handoff(_act(tx, handoff, Status.WITHDRAWN, actor, note, "api", None))


def by_signals(tx: Tx, workflow_id: str, signals: Sequence[Signal], secret: str) -> None:
    """Each is applied once. One that is refused is logged, and the handoff goes on as before."""
    handoff = handoffs.lock_work(tx, workflow_id)
    assert isinstance(handoff, HandoffRecord)
    for signal in signals:
        proof = proofs.read(secret, workflow_id, signal.argument.proof or "")
        if [requests.note_signal(tx, handoff.id, key) for key in proofs.keys_of(signal, proof)][-1]:
            _take_signal(tx, handoffs.get(tx, handoff.id), signal, proof)


def _take_signal(tx: Tx, handoff: HandoffRecord, signal: Signal, proof: Proof | None) -> None:
    user_id, status = proof.sub if proof else signal.argument.user_id, DECISIONS.get(signal.name)
    if user_id and (handoff.status, handoff.decided_by) == (status, Actor.user(user_id)):
        return  # Saying again what is recorded changes nothing, whoever says it.
    try:
        role = projects.role_in(tx, handoff.facts.project_id, proof.sub) if proof else None
        actor, note, via = proofs.sender(signal, proof, role, handoff.facts.now)
        handoff = _act(tx, handoff, status, actor, note, via, handoff.workflow_id)
        if status:
            lifecycle.require_decided(handoff, status, actor)
    except Refusal as refusal:
        why = {"reason": refusal.problem.reason, "userId": user_id}
        saving.save(tx, [lifecycle.log(handoff, EventType.DECISION_REFUSED, LIFECYCLE, **why)])


def _act(
    tx: Tx,
    handoff: HandoffRecord,
    status: Status | None,
    actor: Actor,
    note: str | None,
    via: Via,
    step_of: str | None,
) -> HandoffRecord:
    handoff, agent = saving.up_to_date(tx, handoff, step_of), tx.pipeline.resolve(handoff.to_agent)
    if status and agent == handoff.to_agent:
        return saving.apply(tx, handoff, lifecycle.decide(handoff, status, actor, note, via), step_of)
    _, rivals = saving.rivals(tx, handoff.facts.project_id, handoff.facts.session_id, agent)
    if status:
        return saving.apply(tx, handoff, lifecycle.decide(handoff, status, actor, note, via, rivals), step_of)
    return saving.apply(tx, handoff, lifecycle.retry(handoff, actor, note, rivals), step_of)


def close_session(tx: Tx, project_id: UUID, session_id: UUID, user_id: str) -> Session:
    projects.lock_as(tx, project_id, user_id, ROLE_TO_DECIDE)
    if sessions.close(tx, project_id, session_id):
        pending = [saving.up_to_date(tx, each) for each in handoffs.pending_in(tx, session_id)]
        saving.save(tx, lifecycle.close_session([*pending, *activations.unfinished_in(tx, session_id)]))
    return sessions.get(tx, project_id, session_id)
