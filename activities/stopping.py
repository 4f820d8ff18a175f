"""Tells the engine to stop an agent."""

from datetime import timedelta

import structlog

from activities.engine import Engine, Unavailable
from domain.calls import AgentStopCall
from lifecycle import ending
from store.database import Database
from store.queues import STOPS, Message

log = structlog.get_logger()

_LONGEST_WAIT_SECONDS = 8


async def tell_to_stop(database: Database, engine: Engine, due: Message) -> Unavailable | None:
    """None once the engine has taken it, or has turned out to have no use for it."""
    body = AgentStopCall(**due.data, activation_id=due.id, reason=due.type)
    answer = await engine.stop(due.data["sessionId"], body)
    if not isinstance(answer, Unavailable):
        await database.write(ending.record_stop_answer, due.id, answer is None)
        return None
    log.warning("engine.stop_undelivered", activation_id=str(due.id), error=answer.error)
    delay = answer.retry_after or timedelta(seconds=min(2 ** min(due.attempts - 1, 9), _LONGEST_WAIT_SECONDS))
    await database.write(STOPS.postpone, due.id, delay, answer.error)
    return answer
