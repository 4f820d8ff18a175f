"""Closing a session ends everything that is open in it."""

from uuid import UUID

from sqlalchemy import func, select, update

from domain.handoffs import LIFECYCLE, UNDER_WAY
from domain.projects import Session
from store import decisions, handoffs, jobs, outbox, schema, sessions
from store.transaction import Tx


def close_session(tx: Tx, project_id: UUID, session_id: UUID) -> Session:
    tx.lock(project_id)
    if (session := sessions.get(tx, project_id, session_id)).status == "closed":
        return session
    closed = update(schema.sessions).values(status="closed", closed_at=func.clock_timestamp())
    tx.execute(closed.where(schema.sessions.c.id == session_id))

    pending = handoffs.ROWS.where(schema.handoffs.c.session_id == session_id, handoffs.IS_OFFERED)
    for row in tx.all(pending.order_by(schema.handoffs.c.position)):
        decisions.withdraw_for(tx, row, LIFECYCLE, "The session was closed.")

    in_session = schema.jobs.c.session_id == session_id
    for job in tx.all(select(schema.jobs).where(in_session, schema.jobs.c.stage != "active")):
        if job.stage in UNDER_WAY:
            jobs.fail(tx, job, "The session was closed before the engine took the start.")
        if job.stage in UNDER_WAY or (job.handoff_id and not job.stopped):
            outbox.put(tx, job.workflow_id)
    tx.execute(update(schema.jobs).where(in_session, schema.jobs.c.live).values(live=False))
    return sessions.get(tx, project_id, session_id)
