"""Sign-in links that have been used, and sign-ins that have been ended."""

from datetime import timedelta
from uuid import UUID

from sqlalchemy import bindparam, delete, exists, func, select
from sqlalchemy.dialects.postgresql import insert

from store import events, projects
from store.schema import spent_logins
from store.transaction import Tx

_SPEND = (
    insert(spent_logins)
    .values(expires_at=func.to_timestamp(bindparam("until")))
    .on_conflict_do_nothing()
    .returning(spent_logins.c.id)
)
_IS_SPENT = select(exists().where(spent_logins.c.id == bindparam("login")))
# A day late, so that an API whose clock is behind does not take a forgotten link for a fresh one.
_FORGET = delete(spent_logins).where(spent_logins.c.expires_at < func.now() - timedelta(days=1))


def spend(tx: Tx, login_id: UUID, expires_at: float) -> bool:
    """Whether this call was the first."""
    tx.execute(_FORGET)
    return tx.first(_SPEND, id=login_id, until=expires_at) is not None


def is_spent(tx: Tx, login_id: UUID) -> bool:
    return bool(tx.scalar(_IS_SPENT, login=login_id))


def sign_out(tx: Tx, user_id: str, login_id: UUID, expires_at: float) -> None:
    spend(tx, login_id, expires_at)
    events.announce(tx, projects.roles_of(user_id), "changed")
