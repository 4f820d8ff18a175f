"""The engine's side of the protocol: runs each agent's turn once, until it ends or is stopped.

Reads HANDOFF_SERVICE_TOKEN, HANDOFF_ENGINE_URL (where it listens) and HANDOFF_URL.
"""

import asyncio
import hmac
import os
from contextlib import suppress
from typing import Annotated
from urllib.parse import urlsplit
from uuid import UUID

import httpx
import langsmith
import uvicorn
from agents import AGENTS, Session, graph
from fastapi import Depends, FastAPI, Header, HTTPException

TOKEN = os.environ["HANDOFF_SERVICE_TOKEN"]
HANDOFF_URL = os.environ.get("HANDOFF_URL", "http://127.0.0.1:8400")


def from_handoff(x_service_token: Annotated[str, Header()] = "") -> None:
    if not hmac.compare_digest(x_service_token.encode(), TOKEN.encode()):
        raise HTTPException(401, "Send the service token.")


app = FastAPI(dependencies=[Depends(from_handoff)], openapi_url=None)
# By activation id; None if its stop came first. In memory: a crash loses the turns, which then time out.
turns: dict[str, asyncio.Task | None] = {}


@app.post("/internal/sessions/{session_id}/agent/start", status_code=202)
async def start_agent(session_id: UUID, start: dict) -> dict:
    if start["activationId"] in turns:
        return {"started": False}
    if obstacle := obstacle_to(start):
        print(f"refused: {obstacle}", flush=True)
        raise HTTPException(422, obstacle)  # Final: Handoff fails the handoff, and does not call again.
    turns[start["activationId"]] = asyncio.create_task(take_turn(str(session_id), start))
    return {"started": True}


@app.post("/internal/sessions/{session_id}/agent/stop")
async def stop_agent(stop: dict) -> dict:
    turn = turns.setdefault(stop["activationId"], None)
    return {"stopped": bool(turn and turn.cancel())}


@app.post("/internal/sessions/{session_id}/execution/start")
async def start_execution() -> None:
    raise HTTPException(422, "This engine has no execution phase.")  # A 404 would be tried again.


def obstacle_to(start: dict) -> str | None:
    if start.get("agent") not in AGENTS:
        return f"The agents are {', '.join(AGENTS)}."
    if not (start.get("context") or {}).get("changes"):
        return "The context must list the release's `changes`."
    if start["agent"] != "planner" and (start.get("repository") or {}).get("provider") != "local":
        return "This agent needs a local repository."
    return None


async def take_turn(session_id: str, start: dict) -> None:
    headers = {"X-Service-Token": TOKEN}
    async with httpx.AsyncClient(base_url=HANDOFF_URL, headers=headers, timeout=15, trust_env=False) as http:
        session = Session(http, start["projectId"], session_id, start["activationId"])
        try:
            outcome = (await graph.ainvoke({"start": start}, context=session))["outcome"]
        except Exception as error:
            refused = isinstance(error, httpx.HTTPStatusError)
            outcome = f"Handoff refused: {error.response.text}" if refused else repr(error)
            with suppress(httpx.HTTPError):  # It has ended already, or its timeout will end it.
                await session.report("fail", error=outcome[:2000])
    print(f"{start['agent']}: {outcome}", flush=True)


if __name__ == "__main__":
    langsmith.configure(enabled=False)  # Or LANGSMITH_TRACING would send each turn to another host.
    address = urlsplit(os.environ["HANDOFF_ENGINE_URL"])
    uvicorn.run(app, host=address.hostname, port=address.port, access_log=False)
