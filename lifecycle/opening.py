"""Opening a session: by a person, by the engine with a key, or for execution."""

from typing import Any
from uuid import UUID

from domain.errors import Refusal
from domain.events import AuditType
from domain.handoffs import ENGINE, Actor
from domain.projects import EngineKey, Session
from domain.roles import ROLE_TO_DECIDE, suffices
from store import audit, projects, sessions
from store.transaction import Tx


def by_person(tx: Tx, project_id: UUID, user_id: str, name: str | None) -> Session:
    projects.lock_as(tx, project_id, user_id, ROLE_TO_DECIDE)
    return _logged(tx, sessions.create(tx, project_id, user_id, name), Actor.user(user_id))


def by_engine(tx: Tx, engine_key: EngineKey, key: str, name: str | None) -> Session:
    project_id, maker = engine_key.project_id, engine_key.created_by
    tx.lock(project_id)
    if not suffices(projects.role_in(tx, project_id, maker), ROLE_TO_DECIDE):
        message = f"This key's maker, {maker}, is no longer a developer here. Use a new key."
        raise Refusal(403, "insufficient_role", message)
    if session := sessions.first_open(tx, project_id, key=key):
        return session
    session = sessions.create(tx, project_id, maker, name, key=key)
    return _logged(tx, session, ENGINE, onBehalfOf=maker, keyId=str(engine_key.id))


def for_execution(tx: Tx, project_id: UUID, user_id: str) -> Session:
    return sessions.first_open(tx, project_id, kind="execution") or _logged(
        tx, sessions.create(tx, project_id, user_id, "Execution", "execution"), Actor.user(user_id)
    )


def _logged(tx: Tx, session: Session, by: Actor, **said: Any) -> Session:
    """With no name or key: those may be a customer's, and the feed is never erased."""
    audit.log(tx, session.project_id, AuditType.SESSION_OPENED, by, session.id, kind=session.kind, **said)
    return session
