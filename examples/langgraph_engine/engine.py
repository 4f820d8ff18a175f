"""The engine's side of the protocol: takes agent/start, and runs that agent's turn once.

Reads HANDOFF_SERVICE_TOKEN, HANDOFF_ENGINE_URL (where it listens) and HANDOFF_URL.
"""

import hmac
import os
from typing import Annotated
from urllib.parse import urlsplit
from uuid import UUID

import httpx
import langsmith
import uvicorn
from agents import AGENTS, Session, graph
from fastapi import BackgroundTasks, Depends, FastAPI, Header, HTTPException

TOKEN = os.environ["HANDOFF_SERVICE_TOKEN"]
HANDOFF_URL = os.environ.get("HANDOFF_URL", "http://127.0.0.1:8400")


def from_handoff(x_service_token: Annotated[str, Header()] = "") -> None:
    if not hmac.compare_digest(x_service_token.encode(), TOKEN.encode()):
        raise HTTPException(401, "Send the service token.")


app = FastAPI(dependencies=[Depends(from_handoff)], openapi_url=None)
# In memory. An engine that must finish its turns after a crash stores the key and the body before it answers.
taken: set[str] = set()


@app.post("/internal/sessions/{session_id}/agent/start", status_code=202)
async def start_agent(
    session_id: UUID, start: dict, idempotency_key: Annotated[str, Header()], background: BackgroundTasks
) -> dict:
    if idempotency_key in taken:
        return {"started": False}
    if obstacle := obstacle_to(start):
        print(f"refused: {obstacle}", flush=True)
        raise HTTPException(422, obstacle)  # Final: Handoff fails the handoff, and does not call again.
    taken.add(idempotency_key)
    background.add_task(take_turn, str(session_id), idempotency_key, start)
    return {"started": True}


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


async def take_turn(session_id: str, key: str, start: dict) -> None:
    headers = {"X-Service-Token": TOKEN}
    async with httpx.AsyncClient(base_url=HANDOFF_URL, headers=headers, timeout=15, trust_env=False) as http:
        session = Session(http, start["projectId"], session_id, key)
        try:
            outcome = (await graph.ainvoke({"start": start}, context=session))["outcome"]
        except httpx.HTTPStatusError as error:
            outcome = f"Handoff refused: {error.response.text}"
    print(f"{start['agent']}: {outcome}", flush=True)


if __name__ == "__main__":
    langsmith.configure(enabled=False)  # Or LANGSMITH_TRACING would send each turn to another host.
    address = urlsplit(os.environ["HANDOFF_ENGINE_URL"])
    uvicorn.run(app, host=address.hostname, port=address.port, access_log=False)
