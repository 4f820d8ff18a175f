"""How an offer ends, and how a failed handoff is resumed. The caller holds the project's lock."""

from typing import Any, Literal
from uuid import UUID

from domain.errors import Conflict, NotOffered, SessionClosed
from domain.events import EventType
from domain.handoffs import ENGINE, LIFECYCLE, Actor, Handoff, Stage, Status
from domain.progress import JobKind
from store import events, handoffs, jobs, notifications, outbox
from store.transaction import Row, Tx

Via = Literal["api", "signal", "operator"]


def end_offer(
    tx: Tx, row: Row, status: Status, actor: Actor, payload: dict[str, Any], note: str | None = None
) -> None:
    """The one way out of `offered`, for people, agents and the system alike."""
    handoffs.change(tx, row.id, status=status, decided_by=actor.model_dump(), note=note)
    if status == Status.ACCEPTED:
        jobs.add(
            tx,
            JobKind.AGENT,
            actor,
            id=row.id,
            handoff_id=row.id,
            workflow_id=row.workflow_id,
            project_id=row.project_id,
            session_id=row.session_id,
            agent=row.to_agent,
            on_behalf_of=actor.id if actor.kind == "user" else row.opener,
            stage=jobs.first_stage(tx, row.to_agent, row.has_repository),
        )
    type = EventType(f"handoff.{status}")
    events.append(tx, row.session_id, type, actor, {**events.about(row.id, row.to_agent), **payload})
    notifications.queue(tx, type, row.id)
    outbox.put(tx, row.workflow_id)


def withdraw_for(tx: Tx, row: Row, actor: Actor, note: str) -> None:
    if not expire_if_overdue(tx, row):
        end_offer(tx, row, Status.WITHDRAWN, actor, {"note": note}, note)


def expire_if_overdue(tx: Tx, row: Row) -> bool:
    if overdue := handoffs.is_overdue(row):
        end_offer(tx, row, Status.EXPIRED, LIFECYCLE, {"note": None})
    return overdue


def up_to_date(tx: Tx, row: Row) -> Row:
    return handoffs.by_id(tx, row.id) if expire_if_overdue(tx, row) else row


def pending_to(tx: Tx, project_id: UUID, agent: str) -> Row | None:
    row = handoffs.pending_to(tx, project_id, agent)
    return None if row is None or expire_if_overdue(tx, row) else row


def supersede(tx: Tx, row: Row, replacement_id: UUID | None) -> None:
    """By a newer offer or, with none, by the agent's start."""
    payload = {
        "motivo": "nova_oferta" if replacement_id else "agente_ativado",
        "substitutaId": str(replacement_id) if replacement_id else None,
    }
    end_offer(tx, row, Status.SUPERSEDED, LIFECYCLE, payload)


def make_way_for(tx: Tx, project_id: UUID, agent: str) -> None:
    """Before an agent starts other than by the accept of its pending offer."""
    jobs.require_idle(tx, project_id, agent)
    if pending := pending_to(tx, project_id, agent):
        supersede(tx, pending, None)


def is_repeat(row: Row, status: Status, actor: Actor) -> bool:
    return (row.status, row.decided_by) == (status, actor.model_dump())


def decide(tx: Tx, row: Row, status: Status, actor: Actor, note: str | None, via: Via) -> None:
    if not row.session_open:
        raise SessionClosed
    if is_repeat(row, status, actor):
        return
    row = up_to_date(tx, row)
    if row.status != Status.OFFERED:
        raise NotOffered(row.status, row.decided_by)
    end_offer(tx, row, status, actor, {"via": via, "note": note}, note)


def retry(tx: Tx, row: Row, actor: Actor, note: str | None) -> None:
    if not row.session_open:
        raise SessionClosed
    if row.stage != Stage.FAILED:
        if row.retried_by == actor.model_dump():
            return
        state = row.stage or row.status
        raise Conflict(
            "handoff_not_failed", f"Only a failed handoff can be retried, and this one is {state}."
        )
    by_person = actor.kind == "user"
    if row.stopped and not by_person:
        raise Conflict("handoff_stopped", "An operator stopped this handoff. Retry it over HTTP.")
    make_way_for(tx, row.project_id, row.to_agent)
    jobs.change(
        tx,
        row.id,
        stage=jobs.first_stage(tx, row.to_agent, row.has_repository),
        generation=row.generation + 1,
        retried_by=actor.model_dump(),
        provision_failures=0,
        last_error=None,
        live=True,
        stopped=False,
        revive=by_person,
    )
    payload = {**events.about(row.id, row.to_agent), "note": note}
    events.append(tx, row.session_id, EventType.RETRIED, actor, payload)
    outbox.put(tx, row.workflow_id)


def by_person(
    tx: Tx, address: handoffs.Address, action: Status | Literal["retry"], user_id: str, note: str | None
) -> Handoff:
    row = handoffs.lock(tx, address)
    if isinstance(action, Status):
        decide(tx, row, action, Actor.user(user_id), note, "api")
    else:
        retry(tx, row, Actor.user(user_id), note)
    return handoffs.get(tx, row.id)


def withdraw_by_engine(tx: Tx, address: handoffs.Address, note: str | None) -> Handoff:
    row = handoffs.lock(tx, address)
    # A manual offer's `fromAgent` is only derived: that agent neither made it nor withdrew it.
    decide(tx, row, Status.WITHDRAWN, ENGINE if row.manual else Actor.agent(row.from_agent), note, "api")
    return handoffs.get(tx, row.id)
