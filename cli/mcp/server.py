"""The tools as an MCP server, over standard input and output."""

import io
import json
import sys
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any

import anyio
from mcp import MCPError, types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server
from pydantic import BaseModel, ValidationError

from cli.client import ApiClient
from cli.mcp import arguments
from cli.mcp.tools import Binding, Finished, Result, Tools
from domain.errors import explain
from service.failure import Failure
from service.home import load_settings


@dataclass(frozen=True)
class Tool:
    arguments: type[arguments.Arguments]
    run: Callable[[Tools, Any], Awaitable[BaseModel]]
    result: type[BaseModel] = Result
    read_only: bool = False
    hidden_arguments: frozenset[str] = frozenset()

    @property
    def schema(self) -> dict[str, Any]:
        return self.arguments.plain_schema(self.hidden_arguments)

    def listed(self, name: str) -> types.Tool:
        return types.Tool(
            name=name,
            description=" ".join((self.arguments.__doc__ or "").split()),
            input_schema=self.schema,
            output_schema=self.result.model_json_schema(),
            annotations=types.ToolAnnotations(read_only_hint=self.read_only, open_world_hint=False),
        )


def _catalogue(may_end: bool) -> dict[str, Tool]:
    """None accepts: that is for a person, or for the pipeline's rules."""
    hidden = frozenset(() if may_end else ["done"])
    return {
        "offer_handoff": Tool(arguments.OfferArguments, Tools.offer, hidden_arguments=hidden),
        "handoff_status": Tool(arguments.StatusArguments, Tools.status, read_only=True),
        "wait_for_handoff": Tool(arguments.WaitArguments, Tools.wait, read_only=True),
        "withdraw_handoff": Tool(arguments.WithdrawArguments, Tools.withdraw),
    } | ({"finish": Tool(arguments.FinishArguments, Tools.finish, Finished)} if may_end else {})


class _MendedInput(anyio.AsyncFile[str]):
    """The SDK would refuse the whole message for one emoji that a client has cut in two."""

    async def readline(self) -> str:
        return arguments.mended(await super().readline())


def _connect(binding: Binding, engine_key: str) -> ApiClient:
    settings = load_settings()
    if not (engine_key.isascii() and engine_key.isprintable()):
        raise Failure("HANDOFF_ENGINE_KEY holds a character that no key has.")
    if engine_key:
        return ApiClient(settings.public_url, {settings.service_token_header: engine_key})
    if not binding.project_id:
        raise Failure("Set HANDOFF_ENGINE_KEY; or, to use the service token, give --project.")
    return ApiClient.as_engine(settings.public_url, settings)


async def serve(binding: Binding, engine_key: str) -> None:
    """Until the client closes standard input."""
    api, catalogue = _connect(binding, engine_key), _catalogue(may_end=binding.activation_id is not None)
    stdin = _MendedInput(io.TextIOWrapper(sys.stdin.buffer, encoding="utf-8", errors="replace"))
    async with api, stdio_server(stdin) as (reading, writing):
        tools = Tools(api, binding)
        server: Server[Any] = Server(
            "handoff",
            version=version("handoff"),
            instructions=f"You are the agent {binding.agent}. These tools pass your work to another agent.",
            on_list_tools=lambda *_: _list(catalogue, tools),
            on_call_tool=lambda _, call: _call(catalogue, tools, call),
        )
        await server.run(reading, writing, server.create_initialization_options())


async def _list(catalogue: dict[str, Tool], tools: Tools) -> types.ListToolsResult:
    listed = {name: tool.listed(name) for name, tool in catalogue.items()}
    if targets := await tools.targets():
        lines = (f"- {each['id']}: {each['description'] or each['name']}" for each in targets)
        offer = listed["offer_handoff"]
        offer.description = "\n".join([f"{offer.description} You may offer to:", *lines])
        # Not an `enum`, which would shut out a name, or an agent that the pipeline allows unlisted.
        ids = ", ".join(each["id"] for each in targets)
        offer.input_schema["properties"]["to_agent"]["description"] += f" One of: {ids}."
    return types.ListToolsResult(tools=list(listed.values()))


async def _call(
    catalogue: dict[str, Tool], tools: Tools, call: types.CallToolRequestParams
) -> types.CallToolResult:
    if (tool := catalogue.get(call.name)) is None:
        raise MCPError(types.INVALID_PARAMS, f"No tool {call.name!r}. The tools are {', '.join(catalogue)}.")
    try:
        told = (await tool.run(tools, tool.arguments.model_validate(call.arguments or {}))).model_dump(
            mode="json"
        )
    except ValidationError as error:
        causes = "; ".join(": ".join(filter(None, explain(each))) for each in error.errors())
        stop = "" if causes.endswith((".", "?")) else "."
        return _error(f"{causes}{stop} The arguments are {', '.join(tool.schema['properties'])}.")
    except Failure as failure:
        return _error(str(failure))
    # Many frameworks show a model only the text, so what it needs next is there too.
    texts = [told["message"]]
    texts += [f"handoff_id: {told['handoff_id']}"] if "handoff_id" in told else []
    texts += [f"output: {json.dumps(told['output'], ensure_ascii=False)}"] if "output" in told else []
    return types.CallToolResult(
        content=[types.TextContent(text=text) for text in texts], structured_content=told
    )


def _error(text: str) -> types.CallToolResult:
    return types.CallToolResult(content=[types.TextContent(text=text)], is_error=True)
