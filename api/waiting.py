"""Holding an answer until the work that it began has ended, or for a few seconds."""

import time
from collections.abc import Callable
from typing import Protocol, TypeVar

from api.access import Caller
from domain.events import EventType
from domain.handoffs import UNDER_WAY, Stage
from domain.records import Activation
from store import events, handoffs
from store.database import DatabaseUnavailable
from store.transaction import Tx

PATIENCE_SECONDS = 5
# For a notice that came just before the wait began.
_LOOK_AGAIN_SECONDS = 0.5
_ENDINGS = (
    events.PROVISIONING_ENDED,
    *(EventType.AGENT_ACTIVATED, EventType.AGENT_ACTIVATION_FAILED),
    *(EventType.EXECUTION_ACTIVATED, EventType.EXECUTION_ACTIVATION_FAILED),
)


class _Staged(Protocol):
    @property
    def stage(self) -> Stage | None: ...


S = TypeVar("S", bound=_Staged)


async def settled(
    caller: Caller, topic: object, latest: S, read: Callable[[Tx], S], seconds: float | None = None
) -> S:
    """A route that has nothing to answer until the work ends gives `seconds`, and `Prefer` does not apply."""
    seconds = seconds or (PATIENCE_SECONDS if caller.waits else 0)
    listener, deadline = caller.services.listener, time.monotonic() + seconds
    with listener.subscribe(topic, types=_ENDINGS) as news:
        while (
            latest.stage in UNDER_WAY and not listener.closing and (left := deadline - time.monotonic()) > 0
        ):
            await news.wait(min(left, _LOOK_AGAIN_SECONDS))
            try:
                latest = await caller.database.read(read)
            except DatabaseUnavailable:
                break  # What was asked for is stored, so it is still a success.
    return latest


async def start_settled(caller: Caller, started: Activation, seconds: float | None = None) -> Activation:
    topic = started.facts.session_id or started.facts.project_id
    return await settled(
        caller,
        topic,
        started,
        lambda tx: handoffs.work(tx, started.workflow_id).activation or started,
        seconds,
    )
