"""LangGraph: a node for each step and an interrupt for the decision, checkpointed before each next node."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import Any, TypedDict

from fastapi import APIRouter
from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.postgres.aio import AsyncPostgresSaver
from langgraph.graph import END, START, StateGraph
from langgraph.types import Command, interrupt
from psycopg import AsyncConnection
from psycopg.rows import DictRow, dict_row
from psycopg_pool import AsyncConnectionPool

from benchmarks.peers.front import routes_to
from benchmarks.peers.steps import Accept, Steps
from domain.handoffs import Handoff, OfferAnswer, Stage, Status
from domain.offers import Offer
from service.settings import Settings

_AFTER: dict[str, str] = {
    Status.OFFERED: "decide",
    Stage.PROVISIONING: "provision",
    Stage.ACTIVATING: "activate",
}


class State(TypedDict, total=False):
    id: str
    offer: dict[str, Any]
    handoff: dict[str, Any]
    next: str


def _node(step: Callable[[State], Awaitable[Handoff]]) -> Any:
    async def node(state: State) -> State:
        handoff = await step(state)
        following = _AFTER.get(handoff.state, END) if handoff.verdict else "judge"
        return {"handoff": handoff.model_dump(mode="json"), "next": following}

    return node


async def _next(state: State) -> str:
    return state["next"]


def _thread(workflow_id: str) -> RunnableConfig:
    return {"configurable": {"thread_id": workflow_id}}


class OnLangGraph:
    def __init__(self, steps: Steps, checkpointer: AsyncPostgresSaver) -> None:
        nodes: dict[str, Callable[[State], Awaitable[Handoff]]] = {
            "record": lambda state: steps.record_offer(state["id"], Offer(**state["offer"])),
            "judge": lambda state: steps.judge(state["id"], Offer(**state["offer"])),
            "decide": lambda state: steps.record_accept(state["id"], Accept(**interrupt("Accept?"))),
            "provision": lambda state: steps.provision(state["id"]),
            "activate": lambda state: steps.activate(state["id"]),
        }
        graph = StateGraph(State).add_edge(START, "record")
        for name, step in nodes.items():
            graph.add_node(name, _node(step)).add_conditional_edges(name, _next)
        self._graph = graph.compile(checkpointer)
        self._running: set[asyncio.Task[None]] = set()

    async def offer(self, workflow_id: str, offer: Offer) -> OfferAnswer:
        start: State = {"id": workflow_id, "offer": offer.model_dump(mode="json")}
        state = await self._graph.ainvoke(start, _thread(workflow_id), durability="sync")
        return OfferAnswer(**state["handoff"])

    async def accept(self, workflow_id: str, accept: Accept) -> Handoff:
        resume: Command[Any] = Command(resume=accept.model_dump(mode="json"))
        if accept.waits:
            state = await self._graph.ainvoke(resume, _thread(workflow_id), durability="sync")
            return Handoff(**state["handoff"])
        decided: asyncio.Future[State] = asyncio.Future()

        async def run() -> None:
            async for update in self._graph.astream(
                resume, _thread(workflow_id), stream_mode="updates", durability="sync"
            ):
                if "decide" in update:
                    decided.set_result(update["decide"])

        self._running.add(task := asyncio.create_task(run()))
        task.add_done_callback(self._running.discard)
        return Handoff(**(await decided)["handoff"])


@asynccontextmanager
async def running(settings: Settings, steps: Steps) -> AsyncIterator[APIRouter]:
    options = {"autocommit": True, "prepare_threshold": 0, "row_factory": dict_row}
    pool: AsyncConnectionPool[AsyncConnection[DictRow]] = AsyncConnectionPool(
        settings.required("database_url"), min_size=4, max_size=20, kwargs=options, open=False
    )
    async with pool:
        checkpointer = AsyncPostgresSaver(pool)
        await checkpointer.setup()
        yield routes_to(OnLangGraph(steps, checkpointer))
