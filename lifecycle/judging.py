"""Judging an offer, once for each request. Whatever becomes of that, the offer stands."""

from collections.abc import Awaitable, Callable, Collection
from functools import partial
from typing import NamedTuple
from uuid import UUID

import structlog

from domain import auto_accept, conditions, decisions, lifecycle
from domain.auto_accept import Reason
from domain.errors import Refusal
from domain.events import EventType
from domain.handoffs import AUTO_ACCEPT, Verdict
from domain.records import HandoffRecord
from lifecycle import isolated, offering, saving
from lifecycle.offering import Offered
from store import policy, requests
from store.database import Database, DatabaseUnavailable
from store.transaction import Tx

log = structlog.get_logger()


class _Costly(NamedTuple):
    """Conditions that must not be evaluated under the lock, or on the event loop that other projects need."""

    expressions: list[str]
    inputs: conditions.Inputs


_Reaching = Callable[[Tx, HandoffRecord], Verdict | _Costly]
Recording = Callable[[Tx], Offered]


async def record_and_try(
    write: Callable[[Recording], Awaitable[Offered]], record: Recording, step_of: str | None = None
) -> Offered:
    """Mostly one transaction does both. What is costly to judge, or breaks, is left for `judge`."""

    def both(tx: Tx) -> Offered:
        offered = record(tx)
        outcome = _judged(tx, offered, step_of, _weigh)
        return offered if isinstance(outcome, _Costly) else outcome

    try:
        return await write(both)
    except Refusal:
        raise
    except Exception:
        return await write(record)


async def judge(
    database: Database, project_id: UUID, request_id: UUID, step_of: str | None = None
) -> Offered:
    """If the attempt breaks, that is the verdict, and the offer waits for a person."""

    async def judged(reach: _Reaching) -> Offered:
        outcome = await database.write(_once, project_id, request_id, step_of, reach)
        if isinstance(outcome, _Costly):
            return await judged(partial(_weigh, holding=await isolated.evaluate(project_id, *outcome)))
        return outcome

    try:
        return await judged(_weigh)
    except DatabaseUnavailable:
        raise
    except Exception as error:
        log.exception("auto_accept.broke", handoff_id=str(request_id))
        return await judged(partial(_broke, type(error).__name__))


def _once(
    tx: Tx,
    project_id: UUID,
    request_id: UUID,
    step_of: str | None,
    reach: _Reaching,
) -> Offered | _Costly:
    tx.lock(project_id)
    return _judged(tx, offering.as_it_stands(tx, requests.get(tx, request_id)), step_of, reach)


def _judged(tx: Tx, offered: Offered, step_of: str | None, reach: _Reaching) -> Offered | _Costly:
    request, handoff = offered
    if request.verdict or not handoff or handoff.manual:
        return offered
    handoff = saving.up_to_date(tx, handoff, step_of)
    if isinstance(verdict := reach(tx, handoff), _Costly):
        return verdict
    offering.keep(tx, request := request.model_copy(update={"verdict": verdict}))
    handoff = handoff.after(effects := decisions.judged(handoff, verdict))
    saving.save(tx, effects, step_of=step_of, first=handoff if handoff.id == request.id else None)
    return request, handoff


def _weigh(tx: Tx, handoff: HandoffRecord, holding: Collection[str] | None = None) -> Verdict | _Costly:
    rules = auto_accept.rules_of(handoff)
    expressions = auto_accept.expressions_of(rules)
    if expressions and holding is None:
        inputs = policy.condition_inputs(tx, handoff)
        if conditions.may_be_costly(expressions, inputs):
            return _Costly(expressions, inputs)
        holding = set(conditions.holding(expressions, inputs))
    limit = max((rule.max_in_a_row for rule in rules), default=0)
    in_a_row = policy.automatic_in_a_row(tx, handoff, limit) if limit else 0
    return auto_accept.judge(handoff, policy.project_facts(tx, handoff.facts, holding or (), in_a_row))


def _broke(error: str, tx: Tx, handoff: HandoffRecord) -> Verdict:
    cause = f"The automatic accept broke with {error}; the service's log has the details."
    event = lifecycle.log(handoff, EventType.AUTO_ACCEPT_FAILED, AUTO_ACCEPT, origem="infra", error=cause)
    saving.save(tx, [event])
    return Verdict.no(Reason.BROKE)
