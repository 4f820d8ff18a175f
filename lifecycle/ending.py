"""Reports, stops and timeouts; and closing a session."""

from collections.abc import Sequence
from typing import Any
from uuid import UUID

from domain import activations as rules
from domain import endings, views
from domain.handoffs import ActivationAnswer, Actor, Address, Handoff, Stage
from domain.projects import Session
from domain.records import Activation, Effect, Work
from domain.roles import ROLE_TO_DECIDE
from lifecycle import saving
from store import activations, handoffs, projects, sessions
from store.queues import STOPS
from store.transaction import Tx


def complete(tx: Tx, address: Address, output: Any) -> ActivationAnswer:
    activation = activations.lock(tx, address)
    return _answer(tx, activation, endings.complete(activation, output, output_of(tx, activation)))


def fail(tx: Tx, address: Address, error: str) -> ActivationAnswer:
    activation = activations.lock(tx, address)
    return _answer(tx, activation, endings.fail(activation, error))


def stop_activation(tx: Tx, address: Address, user_id: str, note: str | None) -> ActivationAnswer:
    projects.lock_as(tx, address.project_id, user_id, ROLE_TO_DECIDE)
    activation = activations.lock(tx, address)
    return _answer(tx, activation, endings.stop(activation, Actor.user(user_id), note))


def stop_handoff(tx: Tx, address: Address, user_id: str, note: str | None) -> Handoff:
    projects.lock_as(tx, address.project_id, user_id, ROLE_TO_DECIDE)
    handoff = saving.up_to_date(tx, handoffs.at(tx, address))
    return views.handoff(saving.apply(tx, handoff, endings.stop(handoff, Actor.user(user_id), note)))


def time_out(tx: Tx, address: Address) -> None:
    saving.save(tx, endings.time_out(activations.lock(tx, address)))


def record_stop_answer(tx: Tx, activation_id: UUID, taken: bool) -> None:
    """The engine is told even if the project has been deleted since."""
    if project_id := activations.project_of(tx, activation_id):
        tx.lock(project_id)
    STOPS.remove(tx, activation_id)
    if project_id and projects.is_live(tx, project_id):
        saving.save(tx, rules.stop_answered(activations.get(tx, activation_id), taken))


def close_session(tx: Tx, project_id: UUID, session_id: UUID, by: Actor) -> Session:
    tx.lock(project_id)
    if by.kind == "user":
        projects.lock_as(tx, project_id, by.id, ROLE_TO_DECIDE)
    if sessions.close(tx, project_id, session_id):
        pending = [saving.up_to_date(tx, each) for each in tx.sparingly(handoffs.pending_in(tx, session_id))]
        unfinished: list[Work] = [*pending, *activations.unfinished_in(tx, session_id)]
        facts = sessions.facts(tx, project_id, session_id)
        saving.save(tx, endings.close_session(facts, by, unfinished))
    return sessions.get(tx, project_id, session_id)


def output_of(tx: Tx, activation: Activation | None) -> Any:
    return (
        activations.output_of(tx, activation.id)
        if activation and activation.stage == Stage.COMPLETED
        else None
    )


def _answer(tx: Tx, before: Activation, effects: Sequence[Effect]) -> ActivationAnswer:
    saving.save(tx, effects)
    after = activations.get(tx, before.id)
    return views.activation(after, output_of(tx, after))
