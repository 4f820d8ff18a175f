"""What the Python client and the MCP tools add to the bare HTTP request."""

import time
from collections import defaultdict
from collections.abc import Awaitable, Callable
from statistics import median
from typing import Any
from uuid import uuid4

import mcp
from handoff_client import AsyncClient, Client

from benchmarks import report
from benchmarks.system import HANDOFF
from benchmarks.wide.scene import Scene, new_agent
from service.failure import Failure

BARE, ASYNC, BLOCKING, MCP = WAYS = ("Bare request", "`AsyncClient`", "`Client`", "MCP tool")
_CONTEXT = {"draft": "It was night. " * 50}


async def compare(scene: Scene, repeats: int) -> None:
    report.progress("timing: clients")
    system, (project, session) = scene.system, scene.place
    token, path = system.settings.required("service_token"), f"/internal/sessions/{session}"
    bound = ["mcp", "--project", str(project), "--session", str(session), "--agent", "po"]
    seconds: defaultdict[str, defaultdict[str, list[float]]] = defaultdict(lambda: defaultdict(list))

    async def bare(method: str, route: str, **fields: Any) -> Any:
        where: dict[str, Any] = {
            "params" if method == "GET" else "json": {"projectId": str(project), **fields}
        }
        headers = scene.driver.as_engine | {"Idempotency-Key": str(uuid4())}
        async with system.http.request(
            method, f"{path}/{route}", headers=headers, raise_for_status=True, **where
        ) as answer:
            return await answer.json()

    async def tool(name: str, **arguments: Any) -> Any:
        result = await model.call_tool(name, arguments)
        if result.is_error:
            raise Failure(f"The tool {name} failed: {result.content}")
        return result.structured_content

    async def timed(call: str, way: str, act: Callable[[], Any]) -> Any:
        await system.drain()
        began = time.monotonic()
        # Nothing else runs on this loop meanwhile, so the blocking client may hold it.
        answer = act()
        answer = await answer if isinstance(answer, Awaitable) else answer
        seconds[call][way].append(time.monotonic() - began)
        return answer

    async def through_http() -> None:
        offer = {"fromAgent": "po", "toAgent": new_agent(), "context": _CONTEXT}
        route = "handoffs/" + (await timed("Offer", BARE, lambda: bare("POST", "handoffs", **offer)))["id"]
        await timed("Read", BARE, lambda: bare("GET", route))
        await timed("Withdraw", BARE, lambda: bare("POST", f"{route}/withdraw"))
        await timed("Wait, already ended", BARE, lambda: bare("GET", route, waitFor="completed"))
        ending = f"activations/{(await scene.active())['activationId']}/complete"
        await timed("Complete", BARE, lambda: bare("POST", ending, output=_CONTEXT))

    async def through_client(way: str, client: Client | AsyncClient) -> None:
        own = client.session(session).as_agent("po")
        offer = await timed("Offer", way, lambda: own.offer(new_agent(), context=_CONTEXT))
        await timed("Read", way, lambda: own.get(offer))
        await timed("Withdraw", way, lambda: own.withdraw(offer))
        await timed("Wait, already ended", way, lambda: own.wait(offer))
        active = (await scene.active())["activationId"]
        await timed("Complete", way, lambda: own.complete(_CONTEXT, activation_id=active))

    async def through_mcp() -> None:
        offer = await timed(
            "Offer", MCP, lambda: tool("offer_handoff", to_agent=new_agent(), context=_CONTEXT)
        )
        which = {"handoff_id": offer["handoff_id"]}
        await timed("Read", MCP, lambda: tool("handoff_status", **which))
        await timed("Withdraw", MCP, lambda: tool("withdraw_handoff", **which))
        await timed("Wait, already ended", MCP, lambda: tool("wait_for_handoff", **which))

    server = mcp.StdioServerParameters(command=HANDOFF, args=bound, env=system.environment)
    options: dict[str, Any] = {"engine_key": token, "project_id": project, "token_header": "X-Service-Token"}
    with Client(system.url, **options) as blocking:
        async with mcp.Client(server) as model, AsyncClient(system.url, **options) as awaiting:
            for done in range(1 + repeats):
                await through_http()
                await through_client(ASYNC, awaiting)
                await through_client(BLOCKING, blocking)
                await through_mcp()
                if not done:  # The first round warms up.
                    seconds.clear()

    report.table(
        ["Call, in the large project", *WAYS],
        (
            [call, *(f"{median(ways[way]) * 1000:.1f}" if ways[way] else "" for way in WAYS)]
            for call, ways in seconds.items()
        ),
    )
