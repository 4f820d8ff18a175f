"""Judging the auto-accept: once for each request, in a transaction after the offer's own."""

from collections.abc import Callable
from dataclasses import replace
from uuid import UUID

import structlog
from sqlalchemy import bindparam, select, update

from domain import auto_accept
from domain.auto_accept import ProjectFacts, Reason
from domain.events import EventType
from domain.handoffs import AUTO_ACCEPT, Outcome, Status, Verdict
from store import backlog, decisions, events, handoffs, offers, projects, repositories
from store.database import Database, DatabaseUnavailable
from store.offers import Receipt
from store.schema import offer_receipts
from store.transaction import Row, Tx

log = structlog.get_logger()

_this = offer_receipts.c.id == bindparam("request")
_UNJUDGED = select(offer_receipts).where(_this, offer_receipts.c.verdict.is_(None))
_KEEP_VERDICT = update(offer_receipts).where(_this)


async def judge(
    database: Database, project_id: UUID, request_id: UUID, workflow: str | None = None
) -> Receipt:
    """If the attempt breaks, that is the verdict, and the offer waits for a person."""
    try:
        return await database.write(_once, project_id, request_id, workflow, _weigh)
    except DatabaseUnavailable:
        raise
    except Exception as error:
        log.exception("auto_accept.broke", handoff_id=str(request_id))
        cause = f"The automatic accept broke with {type(error).__name__}; the service's log has the details."
        return await database.write(
            _once, project_id, request_id, workflow, lambda tx, row: _broke(tx, row, cause)
        )


def _once(
    tx: Tx, project_id: UUID, request_id: UUID, workflow: str | None, reach: Callable[[Tx, Row], Verdict]
) -> Receipt:
    tx.own_workflow = workflow
    tx.lock(project_id)
    request = tx.first(_UNJUDGED, request=request_id)
    if request is None:
        receipt = offers.find_receipt(tx, request_id)
        assert receipt
        return receipt
    row = decisions.up_to_date(tx, handoffs.by_id(tx, request.handoff_id))
    verdict = reach(tx, row)
    tx.execute(_KEEP_VERDICT, request=request_id, verdict=verdict.model_dump())
    tx.facts.append(offers.judged(row, verdict))
    offers.keep_latest_verdict(tx, row, verdict)
    if verdict.criterion:
        payload = {"automatico": True, "emNomeDe": row.opener, "criterio": verdict.criterion.model_dump()}
        decisions.end_offer(tx, row, Status.ACCEPTED, AUTO_ACCEPT, payload)
    row = handoffs.by_id(tx, row.id)
    if row.id == request_id and (change := tx.changes.get(row.workflow_id)):
        tx.changes[row.workflow_id] = replace(change, start=handoffs.progress(tx, row))
    return Receipt(id=request_id, answer=handoffs.answer(tx, row, Outcome(request.outcome), verdict))


def _weigh(tx: Tx, row: Row) -> Verdict:
    repository = repositories.get(tx, row.project_id) if row.has_repository else None
    facts = ProjectFacts(
        coverage=backlog.coverage_tally(tx, row.project_id),
        repository_provider=repository.provider if repository else None,
        has_git_connection=repositories.has_connection(tx, row.project_id),
        opener_role=projects.role_in(tx, row.project_id, row.opener),
    )
    return auto_accept.judge(tx.pipeline, handoffs.view(tx, row), facts)


def _broke(tx: Tx, row: Row, cause: str) -> Verdict:
    payload = {**events.about(row.id, row.to_agent), "origem": "infra", "error": cause}
    events.append(tx, row.session_id, EventType.AUTO_ACCEPT_FAILED, AUTO_ACCEPT, payload)
    return Verdict.no(Reason.BROKE)
