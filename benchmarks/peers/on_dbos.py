"""DBOS: an async workflow of steps, which receives the decision as a message and answers by events."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager

from dbos import DBOS, SetWorkflowID
from fastapi import APIRouter

from benchmarks.peers.front import routes_to
from benchmarks.peers.steps import Accept, Steps
from domain.handoffs import Handoff, OfferAnswer, Stage, Status
from domain.offers import Offer
from service.settings import Settings

_A_WEEK = 7 * 24 * 3600


def _step[**P, T](method: Callable[P, Awaitable[T]]) -> Callable[P, Awaitable[T]]:
    @DBOS.step(name=method.__name__, retries_allowed=True)
    async def step(*args: P.args, **kwargs: P.kwargs) -> T:
        return await method(*args, **kwargs)

    return step


class OnDbos:
    def __init__(self, steps: Steps) -> None:
        record_offer, judge = _step(steps.record_offer), _step(steps.judge)
        record_accept = _step(steps.record_accept)
        provision, activate = _step(steps.provision), _step(steps.activate)

        @DBOS.workflow()
        async def hand_off(workflow_id: str, offer: Offer) -> None:
            handoff: Handoff = await record_offer(workflow_id, offer)
            if handoff.verdict is None:
                handoff = await judge(workflow_id, offer)
            # Each caller gets one event, so that none is written ahead of the engine's call for nothing.
            unanswered: str | None = "offer"
            if handoff.status == Status.OFFERED:
                await DBOS.set_event_async("offer", handoff)
                accept: Accept = await DBOS.recv_async(timeout_seconds=_A_WEEK)
                handoff, unanswered = await record_accept(workflow_id, accept), "accept"
                if not accept.waits:
                    await DBOS.set_event_async("accept", handoff)
                    unanswered = None
            if handoff.stage == Stage.PROVISIONING:
                await provision(workflow_id)
            handoff = await activate(workflow_id)
            if unanswered:
                await DBOS.set_event_async(unanswered, handoff)

        self._hand_off = hand_off

    async def offer(self, workflow_id: str, offer: Offer) -> OfferAnswer:
        with SetWorkflowID(workflow_id):
            await DBOS.start_workflow_async(self._hand_off, workflow_id, offer)
        answer: OfferAnswer = await DBOS.get_event_async(workflow_id, "offer")
        return answer

    async def accept(self, workflow_id: str, accept: Accept) -> Handoff:
        await DBOS.send_async(workflow_id, accept)
        answer: Handoff = await DBOS.get_event_async(workflow_id, "accept")
        return answer


@asynccontextmanager
async def running(settings: Settings, steps: Steps) -> AsyncIterator[APIRouter]:
    DBOS(
        config={
            "name": "handoff",
            "system_database_url": settings.required("database_url"),
            "log_level": "WARNING",
            # The least it allows. By default, the notice of an event is held back for 10 ms.
            "notification_coalesce_sec": 0.001,
        }
    )
    peer = OnDbos(steps)
    DBOS.launch()
    try:
        yield routes_to(peer)
    finally:
        DBOS.destroy()
