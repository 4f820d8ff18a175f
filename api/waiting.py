"""Holding an answer until the work has come far enough, or for some seconds."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Literal, Protocol
from uuid import UUID

from fastapi import Depends, Query

from api.access import Caller
from domain import views
from domain.events import EventType
from domain.handoffs import Address, HandoffReport, Stage, Status
from domain.lifecycle import LIVE, UNDER_WAY
from domain.records import Activation, HandoffRecord
from lifecycle import ending
from store import activations, erasing, events, handoffs
from store.database import DatabaseUnavailable
from store.transaction import Tx

PATIENCE_SECONDS = 5
# For a notice that came just before the wait began, or that was lost.
_FIRST_LOOK_SECONDS, _LATER_LOOK_SECONDS = 0.5, 10
_START_ENDINGS = (
    events.PROVISIONING_ENDED,
    *(EventType.AGENT_ACTIVATED, EventType.AGENT_ACTIVATION_FAILED, EventType.AGENT_STOPPED),
    *(EventType.EXECUTION_ACTIVATED, EventType.EXECUTION_ACTIVATION_FAILED),
)


class _Staged(Protocol):
    @property
    def stage(self) -> Stage | None: ...


async def _until[T](
    caller: Caller,
    topic: object,
    types: tuple[str, ...] | None,
    seconds: float,
    latest: T,
    read: Callable[[Tx], T],
    has_come: Callable[[T], bool],
) -> T:
    listener, deadline, look = caller.services.listener, time.monotonic() + seconds, _FIRST_LOOK_SECONDS
    with listener.subscribe(topic, types=types) as news:
        while not (has_come(latest) or listener.closing) and (left := deadline - time.monotonic()) > 0:
            await news.wait(min(left, look))
            look = _LATER_LOOK_SECONDS
            try:
                latest = await caller.database.read(read)
            except DatabaseUnavailable:
                break  # What was asked for is stored, so it is still a success.
    return latest


async def settled[S: _Staged](
    caller: Caller, topic: object, latest: S, read: Callable[[Tx], S], seconds: float | None = None
) -> S:
    """A route with nothing to answer until the start ends gives `seconds`, and `Prefer` does not apply."""
    seconds = seconds or (PATIENCE_SECONDS if caller.waits else 0)
    return await _until(
        caller, topic, _START_ENDINGS, seconds, latest, read, lambda now: now.stage not in UNDER_WAY
    )


async def start_settled(caller: Caller, started: Activation, seconds: float | None = None) -> Activation:
    topic = started.handoff_id or started.facts.session_id or started.facts.project_id
    return await settled(
        caller, topic, started, lambda tx: activations.latest(tx, started.workflow_id), seconds
    )


async def erased(caller: Caller, project_id: UUID) -> None:
    seconds, read = PATIENCE_SECONDS if caller.waits else 0, partial(erasing.is_erased, project_id=project_id)
    await _until(caller, project_id, (erasing.ERASED,), seconds, False, read, bool)


@dataclass(frozen=True)
class Wish:
    wait_for: str | None
    wait_seconds: float

    def has_come(self, handoff: HandoffRecord) -> bool:
        return handoff.state not in (Status.OFFERED, *(LIVE if self.wait_for == "completed" else ()))


async def _wish(
    wait_for: Annotated[Literal["decided", "completed"] | None, Query(alias="waitFor")] = None,
    wait_seconds: Annotated[float, Query(alias="waitSeconds", ge=0, le=60)] = 30,
) -> Wish:
    return Wish(wait_for, wait_seconds)


Waiting = Annotated[Wish, Depends(_wish)]


async def report(
    caller: Caller, address: Address, wish: Wish, still_allowed: Callable[[Tx], None] | None = None
) -> HandoffReport:
    """The handoff with its context and output, once what is waited for has come or can no longer come."""

    def read(tx: Tx) -> HandoffRecord:
        return handoffs.at(tx, address)

    def whole(tx: Tx) -> HandoffReport:
        handoff, context, offered = handoffs.whole(tx, address)
        found = views.report(handoff, context, offered, ending.output_of(tx, handoff.activation))
        if wish.wait_for and still_allowed:
            still_allowed(tx)
        return found

    if wish.wait_for:
        await _until(
            caller, address.id, None, wish.wait_seconds, await caller.database.read(read), read, wish.has_come
        )
    return await caller.database.read(whole)
