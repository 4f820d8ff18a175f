"""Applying a workflow's signals, each once."""

from collections.abc import Sequence
from hashlib import sha256

from sqlalchemy.dialects.postgresql import insert

from domain import proofs
from domain.errors import Refusal
from domain.events import EventType
from domain.handoffs import LIFECYCLE, OPERATOR, Actor, Status
from domain.progress import Progress
from domain.proofs import Proof
from domain.roles import ROLE_TO_DECIDE, suffices
from domain.signals import Signal, SignalName
from store import decisions, events, following, handoffs, projects
from store.schema import signal_receipts
from store.transaction import Row, Tx

_KEEP_RECEIPT = insert(signal_receipts).on_conflict_do_nothing().returning(signal_receipts.c.key)
_PERSONAL = {SignalName.ACCEPT: Status.ACCEPTED, SignalName.REJECT: Status.REJECTED}


def apply(tx: Tx, workflow_id: str, signals: Sequence[Signal], secret: str) -> Progress:
    tx.own_workflow = workflow_id
    row = following.lock_handoff(tx, workflow_id)
    for signal in signals:
        proof = proofs.read(secret, workflow_id, signal.argument.proof or "")
        if [_is_first(tx, row, key) for key in _receipts(signal, proof)][-1]:
            _apply_or_log(tx, handoffs.by_id(tx, row.id), signal, proof)
    return following.refresh(tx, workflow_id)


def _receipts(signal: Signal, proof: Proof | None) -> list[str]:
    """All are kept, and the last says whether the signal is new."""
    if proof:
        return [f"proof {proof.jti}"]
    in_order = signal.model_dump_json(exclude={"since_reset"})
    return [in_order, f"{signal.since_reset} {in_order}"] if signal.since_reset else [in_order]


def _is_first(tx: Tx, row: Row, key: str) -> bool:
    return bool(tx.first(_KEEP_RECEIPT, handoff_id=row.id, key=sha256(key.encode()).hexdigest()))


def _apply_or_log(tx: Tx, row: Row, signal: Signal, proof: Proof | None) -> None:
    user_id = proof.sub if proof else signal.argument.user_id
    # Saying again what is recorded changes nothing, whoever says it.
    if (
        user_id
        and signal.name in _PERSONAL
        and decisions.is_repeat(row, _PERSONAL[signal.name], Actor.user(user_id))
    ):
        return
    try:
        _apply(tx, row, signal, proof)
    except Refusal as refusal:
        payload = {**events.about(row.id, row.to_agent), "reason": refusal.problem.reason, "userId": user_id}
        events.append(tx, row.session_id, EventType.DECISION_REFUSED, LIFECYCLE, payload)


def _apply(tx: Tx, row: Row, signal: Signal, proof: Proof | None) -> None:
    argument = signal.argument
    if signal.name is None:
        raise Refusal(400, "unknown_signal", "A handoff takes accept, reject, retry and withdraw.")
    if (signal.malformed and not proof) or (signal.name in _PERSONAL and not argument.proof):
        raise Refusal(400, "malformed_signal", "The signal's argument is not of the expected shape.")
    if signal.name == SignalName.RETRY:
        decisions.retry(tx, row, OPERATOR, argument.note)
    elif signal.name == SignalName.WITHDRAW:
        decisions.decide(tx, row, Status.WITHDRAWN, OPERATOR, argument.note, "signal")
    elif not (proof and proof.allows(signal.name, row.now)):
        raise proofs.InvalidProof
    elif not suffices(projects.role_in(tx, row.project_id, proof.sub), ROLE_TO_DECIDE):
        raise Refusal(403, "insufficient_role", f"Deciding needs the role {ROLE_TO_DECIDE}.")
    else:
        via = proof.via or "signal"
        decisions.decide(tx, row, _PERSONAL[signal.name], Actor.user(proof.sub), proof.note, via)
