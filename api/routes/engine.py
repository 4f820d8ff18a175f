"""The engine's routes."""

from collections.abc import Callable
from typing import Any
from uuid import UUID, uuid4

from fastapi import APIRouter

from api import waiting
from api.access import ActivationId, HandoffId, SessionId
from api.engines import Engine, EngineCaller
from api.inputs import BySeq, ProjectQuery
from api.openapi import KEYED, KEYED_AND_WAITS
from api.waiting import Waiting, settled
from domain import decisions
from domain.backlog import Coverage, ModuleMap, NewModuleMap, NewStory, Story
from domain.events import EngineRequest, Event, NewEvent
from domain.handoffs import ENGINE, ActivationAnswer, Address, Handoff, HandoffReport, OfferAnswer, Status
from domain.offers import AgentOffer, Offer, OfferRequest
from domain.projects import Session
from domain.repositories import Repository
from domain.wire import ErrorText, Json, Note, Page
from lifecycle import backlog as writing
from lifecycle import deciding, ending, judging, offering, tracing
from lifecycle.offering import Offered
from store import backlog, events, repositories, sessions
from store.transaction import Tx

router = APIRouter(prefix="/internal/sessions/{sessionId}", tags=["engine"])


class Withdrawal(EngineRequest):
    note: Note | None = None


class Completion(EngineRequest):
    output: Json = None


class Failure(EngineRequest):
    error: ErrorText


@router.post("/handoffs", status_code=201, openapi_extra=KEYED_AND_WAITS)
async def offer_handoff(engine: Engine, session_id: SessionId, body: AgentOffer) -> OfferAnswer:
    """`aceiteAutomatico` is this request's verdict, and `message` is a sentence for the offering model."""
    where: dict[str, Any] = {"project_id": engine.project(body.project_id), "session_id": session_id}
    request_id = uuid4()
    with tracing.span("offer", engine.traceparent, id=request_id, agent=body.to_agent, **where) as span:
        offer = Offer.model_construct(**vars(body) | where, traceparent=span.traceparent)
        offered = await _recorded_and_judged(engine, request_id, body, offer)
        answer, request = offering.answer(*offered), offered[0]
    return await settled(
        engine, answer.id, answer, lambda tx: offering.answer(*offering.as_it_stands(tx, request))
    )


async def _recorded_and_judged(
    engine: EngineCaller, request_id: UUID, body: AgentOffer, offer: Offer
) -> Offered:
    async def write(work: judging.Recording) -> Offered:
        done: list[Offered] = []

        def once(tx: Tx) -> OfferRequest:
            done.append(work(tx))
            return done[-1][0]

        request = await engine.write_once(body, OfferRequest, once)
        is_ours = done and request.id == request_id
        return done[-1] if is_ours else await engine.database.read(offering.repeated, request.id)

    request, handoff = await judging.record_and_try(
        write, lambda tx: offering.by_agent(tx, request_id, offer)
    )
    if handoff and not request.verdict:
        return await judging.judge(engine.database, offer.project_id, request.id)
    return request, handoff


@router.post("/handoffs/{handoffId}/withdraw", status_code=201, openapi_extra=KEYED)
async def withdraw_handoff(
    engine: Engine, session_id: SessionId, handoff_id: HandoffId, body: Withdrawal | None = None
) -> Handoff:
    body = body or Withdrawal()
    address = Address(engine.project(body.project_id), session_id, handoff_id)
    handoff = await engine.write_once(
        body, Handoff, lambda tx: deciding.withdraw_by_engine(tx, address, body.note)
    )
    decisions.require_decided(handoff, Status.WITHDRAWN)
    return handoff


@router.post("/activations/{activationId}/complete", status_code=201)
async def complete_activation(
    engine: Engine, session_id: SessionId, activation_id: ActivationId, body: Completion | None = None
) -> ActivationAnswer:
    """The same report again is a success. It may come before the start has been answered."""
    body = body or Completion()
    address = Address(engine.project(body.project_id), session_id, activation_id)
    return await engine.write(lambda tx: ending.complete(tx, address, body.output))


@router.post("/activations/{activationId}/fail", status_code=201)
async def fail_activation(
    engine: Engine, session_id: SessionId, activation_id: ActivationId, body: Failure
) -> ActivationAnswer:
    address = Address(engine.project(body.project_id), session_id, activation_id)
    return await engine.write(lambda tx: ending.fail(tx, address, body.error))


@router.post("/events", status_code=201, openapi_extra=KEYED)
async def add_event(engine: Engine, session_id: SessionId, body: NewEvent) -> Event:
    where = engine.project(body.project_id), session_id
    return await engine.write_once(body, Event, lambda tx: writing.add_event(tx, *where, body))


@router.post("/stories", status_code=201, openapi_extra=KEYED)
async def add_story(engine: Engine, session_id: SessionId, body: NewStory) -> Story:
    where = engine.project(body.project_id), session_id
    return await engine.write_once(body, Story, lambda tx: writing.add_story(tx, *where, body))


@router.post("/module-map", status_code=201, openapi_extra=KEYED)
async def add_module_map(engine: Engine, session_id: SessionId, body: NewModuleMap) -> ModuleMap:
    where = engine.project(body.project_id), session_id
    return await engine.write_once(body, ModuleMap, lambda tx: writing.add_module_map(tx, *where, body))


@router.post("/close", status_code=201)
async def close_own_session(
    engine: Engine, session_id: SessionId, body: EngineRequest | None = None
) -> Session:
    project_id = engine.project(body.project_id if body else None)
    return await engine.write(lambda tx: ending.close_session(tx, project_id, session_id, ENGINE))


@router.get("/handoffs/{handoffId}")
async def read_handoff(
    engine: Engine, session_id: SessionId, handoff_id: HandoffId, wish: Waiting, named: ProjectQuery = None
) -> HandoffReport:
    return await waiting.report(
        engine, Address(engine.project(named), session_id, handoff_id), wish, engine.check_key
    )


@router.get("/events")
async def read_events(
    engine: Engine, session_id: SessionId, window: BySeq, named: ProjectQuery = None
) -> Page[Event]:
    return await _read(engine, named, session_id, lambda tx, _: events.after(tx, session_id, window))


@router.get("/coverage")
async def read_coverage(engine: Engine, session_id: SessionId, named: ProjectQuery = None) -> Coverage:
    return await _read(engine, named, session_id, backlog.coverage)


@router.get("/repository")
async def read_repository(
    engine: Engine, session_id: SessionId, named: ProjectQuery = None
) -> Repository | None:
    return await _read(engine, named, session_id, repositories.get)


async def _read[T](
    engine: EngineCaller, named: UUID | None, session_id: UUID, read: Callable[[Tx, UUID], T]
) -> T:
    def in_session(tx: Tx) -> T:
        return read(tx, sessions.get(tx, engine.project(named), session_id).project_id)

    return await engine.database.read(in_session)
