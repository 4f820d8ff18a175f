"""Engine keys. Each is random and long, so a plain hash of it is all that needs keeping."""

import secrets
from hashlib import sha256
from uuid import UUID, uuid4

from sqlalchemy import bindparam, delete, exists, insert, select

from domain.projects import EngineKey, NewEngineKey
from domain.wire import Page
from store.paging import Window, page
from store.schema import engine_keys, sessions
from store.transaction import Tx

# So that people and secret scanners know one.
PREFIX = "hek_"

_k = engine_keys.c
_reaches = exists().where(sessions.c.id == bindparam("session"), sessions.c.project_id == _k.project_id)
_FIND = select(engine_keys, _reaches.label("reaches")).where(_k.digest == bindparam("presented"))
_EXISTS = select(exists().where(_k.id == bindparam("key")))


def _digest(key: str) -> str:
    return sha256(key.encode()).hexdigest()


def create(tx: Tx, project_id: UUID, name: str, user_id: str) -> NewEngineKey:
    key = PREFIX + secrets.token_hex(24)
    made = {"id": uuid4(), "project_id": project_id, "name": name, "created_by": user_id}
    row = tx.one(insert(engine_keys).returning(engine_keys), **made, digest=_digest(key))
    return NewEngineKey(**row._asdict(), key=key)


def find(tx: Tx, key: str, session_id: UUID | None = None) -> tuple[EngineKey | None, bool]:
    """Also whether that session is its project's."""
    row = tx.first(_FIND, presented=_digest(key), session=session_id)
    return (EngineKey(**row._asdict()), row.reaches) if row else (None, False)


def stands(tx: Tx, key_id: UUID) -> bool:
    return bool(tx.scalar(_EXISTS, key=key_id))


def remove(tx: Tx, project_id: UUID, key_id: UUID | None = None) -> list[EngineKey]:
    """With no id, all of the project's."""
    gone = delete(engine_keys).filter_by(project_id=project_id, **{"id": key_id} if key_id else {})
    return [EngineKey(**row._asdict()) for row in tx.all(gone.returning(engine_keys))]


def of_project(tx: Tx, project_id: UUID, window: Window) -> Page[EngineKey]:
    query = select(engine_keys).filter_by(project_id=project_id)
    return page(tx, query, _k.position, window, lambda row: EngineKey(**row._asdict()))
