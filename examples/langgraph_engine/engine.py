"""Serves the graph to Handoff, at HANDOFF_ENGINE_URL. `Engine` reads its other variables."""

import logging
import os
from urllib.parse import urlsplit

import langsmith
import uvicorn
from agents import AGENTS, graph
from handoff_client import AsyncTurn, Engine, Offer

engine = Engine()


@engine.agent(*AGENTS)
async def take_turn(turn: AsyncTurn) -> Offer | dict:
    changes = turn.context.get("changes") if isinstance(turn.context, dict) else None
    if not (changes and isinstance(changes, list)):
        raise ValueError("The context must list the release's `changes`.")
    return (await graph.ainvoke({"agent": turn.agent, "changes": changes}, context=turn))["result"]


if __name__ == "__main__":
    langsmith.configure(enabled=False)  # Or LANGSMITH_TRACING would send each turn to another host.
    logging.basicConfig(format="%(message)s")
    logging.getLogger("handoff_client").setLevel(logging.INFO)
    address = urlsplit(os.environ["HANDOFF_ENGINE_URL"])
    uvicorn.run(engine, host=address.hostname, port=address.port, access_log=False)
