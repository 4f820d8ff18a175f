"""Applying a workflow's signals, each once."""

from collections.abc import Sequence
from hashlib import sha256

from sqlalchemy.dialects.postgresql import insert

from domain.errors import Refusal
from domain.events import EventType
from domain.handoffs import LIFECYCLE, OPERATOR, Actor, Status
from domain.progress import Progress
from domain.roles import ROLE_TO_DECIDE, suffices
from domain.signals import Signal, SignalName, proves
from store import decisions, events, following, handoffs, projects
from store.schema import signal_receipts
from store.transaction import Row, Tx

_KEEP_RECEIPT = insert(signal_receipts).on_conflict_do_nothing().returning(signal_receipts.c.key)
_PERSONAL = {SignalName.ACCEPT: Status.ACCEPTED, SignalName.REJECT: Status.REJECTED}


def apply(tx: Tx, workflow_id: str, signals: Sequence[Signal], secret: str) -> Progress:
    tx.own_workflow = workflow_id
    row = handoffs.by_workflow(tx, workflow_id)
    # Our own API signals what it has already recorded. That needs neither the lock nor a write.
    news = [signal for signal in signals if not _echoes(row, signal, secret)]
    if not news and row.status != Status.OFFERED and not row.revive:
        return handoffs.progress(tx, row)
    tx.lock(row.project_id)
    for signal in news:
        # With its content, for a reset that drops the old signals and so gives their numbers to new ones.
        key = sha256(signal.model_dump_json().encode()).hexdigest()
        if tx.first(_KEEP_RECEIPT, handoff_id=row.id, key=key):
            _apply_or_log(tx, handoffs.by_id(tx, row.id), signal, secret)
    return following.refresh(tx, workflow_id)


def _sender(row: Row, signal: Signal, secret: str) -> Actor | None:
    user_id, proof = signal.argument.user_id, signal.argument.proof
    if signal.name and user_id and proof and proves(secret, row.workflow_id, signal.name, user_id, proof):
        return Actor.user(user_id)
    return None


def _echoes(row: Row, signal: Signal, secret: str) -> bool:
    if signal.name not in _PERSONAL:
        return False
    sender = _sender(row, signal, secret)
    return sender is not None and decisions.is_repeat(row, _PERSONAL[signal.name], sender)


def _apply_or_log(tx: Tx, row: Row, signal: Signal, secret: str) -> None:
    try:
        _apply(tx, row, signal, secret)
    except Refusal as refusal:
        payload = {
            **events.about(row.id, row.to_agent),
            "reason": refusal.problem.reason,
            "userId": signal.argument.user_id,
        }
        events.append(tx, row.session_id, EventType.DECISION_REFUSED, LIFECYCLE, payload)


def _apply(tx: Tx, row: Row, signal: Signal, secret: str) -> None:
    argument = signal.argument
    if signal.name is None:
        raise Refusal(400, "unknown_signal", "A handoff takes accept, reject, retry and withdraw.")
    if signal.malformed or (signal.name in _PERSONAL and not (argument.user_id and argument.proof)):
        raise Refusal(400, "malformed_signal", "The signal's argument is not of the expected shape.")
    if signal.name == SignalName.RETRY:
        decisions.retry(tx, row, OPERATOR, argument.note)
    elif signal.name == SignalName.WITHDRAW:
        decisions.decide(tx, row, Status.WITHDRAWN, OPERATOR, argument.note, "signal")
    elif (sender := _sender(row, signal, secret)) is None:
        raise Refusal(401, "invalid_proof", "The proof is not this user's for this signal and workflow.")
    elif not suffices(projects.role_in(tx, row.project_id, sender.id), ROLE_TO_DECIDE):
        raise Refusal(403, "insufficient_role", f"Deciding needs the role {ROLE_TO_DECIDE}.")
    else:
        decisions.decide(tx, row, _PERSONAL[signal.name], sender, argument.note, "signal")
