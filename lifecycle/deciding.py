"""Accepting, rejecting, withdrawing and retrying, over HTTP or by signal."""

from collections.abc import Sequence
from dataclasses import replace

from domain import activations as rules
from domain import approvals, decisions, endings, lifecycle, proofs, views
from domain.decisions import Decision
from domain.errors import Refusal
from domain.events import EventType
from domain.handoffs import ENGINE, LIFECYCLE, Actor, Address, Handoff, Stage, Status
from domain.proofs import Proof
from domain.records import Activation, Effect, HandoffRecord, Rivals, Work
from domain.roles import ROLE_TO_DECIDE, require
from domain.signals import DECISIONS, Signal, SignalName
from domain.wire import canonical_json
from lifecycle import saving
from store import activations, handoffs, policy, projects, requests
from store.transaction import Tx


def by_person(tx: Tx, address: Address, decision: Decision, step_of: str | None = None) -> Handoff:
    """A decision that lost is not refused here, so that the expiry which beat it commits."""
    tx.lock(address.project_id)
    handoff = seen_by(tx, handoffs.at_with(tx, address, decision.actor.id), decision.actor)
    return views.handoff(_decide(tx, handoff, decision, step_of))


def withdraw_by_engine(tx: Tx, address: Address, note: str | None) -> Handoff:
    tx.lock(address.project_id)
    handoff = handoffs.at(tx, address)
    # A manual offer's `fromAgent` is only derived: that agent neither made it nor withdrew it.
    actor = ENGINE if handoff.manual else Actor.agent(handoff.from_agent)
    return views.handoff(_decide(tx, handoff, Decision(Status.WITHDRAWN, actor, "api", note), None))


def seen_by(tx: Tx, handoff: HandoffRecord, actor: Actor) -> HandoffRecord:
    """With what the rules ask about the person who acts, who must still be a developer."""
    if actor.kind != "user":
        return handoff
    if actor.id not in handoff.people:
        handoff = replace(handoff, people={**handoff.people, **policy.people(tx, handoff.facts, [actor.id])})
    require(handoff.people[actor.id].role, ROLE_TO_DECIDE)
    return handoff


def retry_handoff(tx: Tx, address: Address, user_id: str, note: str | None) -> Handoff:
    projects.lock_as(tx, address.project_id, user_id, ROLE_TO_DECIDE)
    handoff = handoffs.at(tx, address)
    return views.handoff(saving.apply(tx, handoff, _retry(tx, handoff, Actor.user(user_id), note)))


def retry_activation(tx: Tx, address: Address, user_id: str, note: str | None) -> Activation:
    """Returns the activation that takes its place, to a repeat of the request too."""
    projects.lock_as(tx, address.project_id, user_id, ROLE_TO_DECIDE)
    failed, user = activations.lock(tx, address), Actor.user(user_id)
    latest = activations.latest(tx, failed.workflow_id)
    if (latest.attempt, latest.retried_by) == (failed.attempt + 1, user):
        return latest
    saving.save(tx, _retry(tx, failed, user, note))
    return activations.latest(tx, failed.workflow_id)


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
    revision, context = (proof.revision, proof.context) if proof else (None, None)
    if user_id and context is None and decisions.is_recorded(handoff, status, Actor.user(user_id)):
        return  # Saying again what is recorded changes nothing, whoever says it.
    try:
        role = projects.role_in(tx, handoff.facts.project_id, proof.sub) if proof else None
        actor, note, via = proofs.sender(signal, proof, role, handoff.facts.now)
        if status:
            decision = Decision(status, actor, via, note, revision, context)
            decided = _decide(tx, seen_by(tx, handoff, actor), decision, handoff.workflow_id)
            decisions.require_decided(decided, status, actor)
        elif signal.name == SignalName.STOP:
            saving.save(tx, endings.stop(handoff, actor, note), step_of=handoff.workflow_id)
        else:
            saving.save(tx, _retry(tx, handoff, actor, note), step_of=handoff.workflow_id)
    except Refusal as refusal:
        why = {"reason": refusal.problem.reason, "userId": user_id}
        saving.save(tx, [lifecycle.log(handoff, EventType.DECISION_REFUSED, LIFECYCLE, **why)])


def _decide(tx: Tx, handoff: HandoffRecord, decision: Decision, step_of: str | None) -> HandoffRecord:
    handoff, rivals = saving.up_to_date(tx, handoff, step_of), Rivals()
    if (agent := tx.pipeline.resolve(handoff.to_agent)) != handoff.to_agent:
        _, rivals = saving.rivals(tx, handoff.facts.project_id, handoff.facts.session_id, agent, handoff.task)
    wanted = decision.context if decision.status == Status.ACCEPTED else None
    amends = wanted is not None and canonical_json(wanted) != canonical_json(
        handoffs.context_of(tx, handoff.id)
    )
    return saving.apply(tx, handoff, decisions.decide(handoff, decision, rivals, amends=amends), step_of)


def _retry(tx: Tx, work: Work, actor: Actor, note: str | None) -> list[Effect]:
    failed, facts, rivals = work.activation, work.facts, Rivals()
    if failed and failed.agent and failed.stage == Stage.FAILED:
        if failed.handoff_id:
            approvals.check_retry(seen_by(tx, handoffs.get(tx, failed.handoff_id), actor), actor)
        _, rivals = saving.rivals(tx, facts.project_id, facts.session_id, failed.agent, failed.task, failed)
    return rules.retry(work, actor, note, rivals)
