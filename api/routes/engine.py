"""The engine's routes."""

from collections.abc import Callable
from typing import TypeVar
from uuid import UUID, uuid4

from fastapi import APIRouter

from api import waiting
from api.access import ActivationId, Caller, Engine, HandoffId, SessionId
from api.inputs import BySeq, ProjectQuery
from api.openapi import KEYED, KEYED_AND_WAITS
from api.waiting import Waiting, settled
from domain import decisions
from domain.backlog import Coverage, ModuleMap, NewModuleMap, NewStory, Story
from domain.events import EngineRequest, Event, NewEvent
from domain.handoffs import ActivationAnswer, Address, Handoff, HandoffReport, OfferAnswer, Status
from domain.offers import AgentOffer, Offer, OfferRequest
from domain.repositories import Repository
from domain.wire import ErrorText, Json, Note, Page
from lifecycle import backlog as writing
from lifecycle import deciding, ending, judging, offering
from store import backlog, events, repositories, sessions
from store.transaction import Tx

router = APIRouter(prefix="/internal/sessions/{sessionId}", tags=["engine"])

T = TypeVar("T")


class Withdrawal(EngineRequest):
    note: Note | None = None


class Completion(EngineRequest):
    output: Json = None


class Failure(EngineRequest):
    error: ErrorText


@router.post("/handoffs", status_code=201, openapi_extra=KEYED_AND_WAITS)
async def offer_handoff(engine: Engine, session_id: SessionId, body: AgentOffer) -> OfferAnswer:
    """`aceiteAutomatico` is this request's verdict, and `message` is a sentence for the offering model."""
    offer, request_id = Offer.model_construct(**vars(body), session_id=session_id), uuid4()
    offered = None

    def record(tx: Tx) -> OfferRequest:
        nonlocal offered
        offered = offering.by_agent(tx, request_id, offer)
        return offered[0]

    request = await engine.write_once(body, OfferRequest, record)
    if offered is None:
        offered = await engine.database.read(offering.repeated, request.id)
    if offered[1] and not offered[0].verdict:
        offered = await judging.judge(engine.database, body.project_id, request.id)
    answer, request = offering.answer(*offered), offered[0]
    return await settled(
        engine, answer.id, answer, lambda tx: offering.answer(*offering.as_it_stands(tx, request))
    )


@router.post("/handoffs/{handoffId}/withdraw", status_code=201, openapi_extra=KEYED)
async def withdraw_handoff(
    engine: Engine, session_id: SessionId, handoff_id: HandoffId, body: Withdrawal
) -> Handoff:
    address = Address(body.project_id, session_id, handoff_id)
    handoff = await engine.write_once(
        body, Handoff, lambda tx: deciding.withdraw_by_engine(tx, address, body.note)
    )
    decisions.require_decided(handoff, Status.WITHDRAWN)
    return handoff


@router.post("/activations/{activationId}/complete", status_code=201)
async def complete_activation(
    engine: Engine, session_id: SessionId, activation_id: ActivationId, body: Completion
) -> ActivationAnswer:
    """The same report again is a success. It may come before the start has been answered."""
    address = Address(body.project_id, session_id, activation_id)
    return await engine.database.write(ending.complete, address, body.output)


@router.post("/activations/{activationId}/fail", status_code=201)
async def fail_activation(
    engine: Engine, session_id: SessionId, activation_id: ActivationId, body: Failure
) -> ActivationAnswer:
    address = Address(body.project_id, session_id, activation_id)
    return await engine.database.write(ending.fail, address, body.error)


@router.post("/events", status_code=201, openapi_extra=KEYED)
async def add_event(engine: Engine, session_id: SessionId, body: NewEvent) -> Event:
    return await engine.write_once(body, Event, lambda tx: writing.add_event(tx, session_id, body))


@router.post("/stories", status_code=201, openapi_extra=KEYED)
async def add_story(engine: Engine, session_id: SessionId, body: NewStory) -> Story:
    return await engine.write_once(body, Story, lambda tx: writing.add_story(tx, session_id, body))


@router.post("/module-map", status_code=201, openapi_extra=KEYED)
async def add_module_map(engine: Engine, session_id: SessionId, body: NewModuleMap) -> ModuleMap:
    return await engine.write_once(body, ModuleMap, lambda tx: writing.add_module_map(tx, session_id, body))


@router.get("/handoffs/{handoffId}")
async def read_handoff(
    engine: Engine, session_id: SessionId, handoff_id: HandoffId, project_id: ProjectQuery, wish: Waiting
) -> HandoffReport:
    return await waiting.report(engine, Address(project_id, session_id, handoff_id), wish)


@router.get("/events")
async def read_events(
    engine: Engine, session_id: SessionId, project_id: ProjectQuery, window: BySeq
) -> Page[Event]:
    return await _read(engine, project_id, session_id, lambda tx: events.after(tx, session_id, window))


@router.get("/coverage")
async def read_coverage(engine: Engine, session_id: SessionId, project_id: ProjectQuery) -> Coverage:
    return await _read(engine, project_id, session_id, lambda tx: backlog.coverage(tx, project_id))


@router.get("/repository")
async def read_repository(
    engine: Engine, session_id: SessionId, project_id: ProjectQuery
) -> Repository | None:
    return await _read(engine, project_id, session_id, lambda tx: repositories.get(tx, project_id))


async def _read(engine: Caller, project_id: UUID, session_id: UUID, read: Callable[[Tx], T]) -> T:
    def in_session(tx: Tx) -> T:
        sessions.get(tx, project_id, session_id)
        return read(tx)

    return await engine.database.read(in_session)
