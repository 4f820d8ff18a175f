"""The tools as an MCP server, over standard input and output."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any
from uuid import UUID

from mcp import MCPError, types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server
from pydantic import BaseModel, TypeAdapter, ValidationError

from cli.client import ApiClient, Json
from cli.mcp.tools import Arguments, OfferArguments, StatusArguments, Tools, WithdrawArguments
from domain.errors import explain
from domain.wire import AgentId
from service.failure import Failure
from service.home import load_settings
from service.settings import checked


class Result(BaseModel):
    message: str
    handoff_id: UUID
    status: str
    stage: str | None


@dataclass(frozen=True)
class Tool:
    arguments: type[Arguments]
    run: Callable[[Tools, Any], Awaitable[Json]]
    read_only: bool = False

    def listed(self, name: str) -> types.Tool:
        schema = self.arguments.model_json_schema()
        return types.Tool(
            name=name,
            description=" ".join(schema.pop("description").split()),
            input_schema=schema,
            output_schema=Result.model_json_schema(),
            annotations=types.ToolAnnotations(read_only_hint=self.read_only, open_world_hint=False),
        )


# None accepts: that is for a person, or for the pipeline's rules.
TOOLS = {
    "offer_handoff": Tool(OfferArguments, Tools.offer),
    "handoff_status": Tool(StatusArguments, Tools.status, read_only=True),
    "withdraw_handoff": Tool(WithdrawArguments, Tools.withdraw),
}


async def serve(project_id: UUID, session_id: UUID, agent: str) -> None:
    """Until the client closes standard input."""
    settings, agent = load_settings(), checked("--agent", TypeAdapter(AgentId), agent)
    api = ApiClient.as_engine(settings.public_url, settings)
    async with api, stdio_server() as (reading, writing):
        tools = Tools(api, project_id, session_id, agent)
        server: Server[Any] = Server(
            "handoff",
            version=version("handoff"),
            instructions=f"You are the agent {agent}. These tools pass your work to another agent.",
            on_list_tools=lambda *_: _list(tools),
            on_call_tool=lambda _, call: _call(tools, call),
        )
        await server.run(reading, writing, server.create_initialization_options())


async def _list(tools: Tools) -> types.ListToolsResult:
    listed = {name: tool.listed(name) for name, tool in TOOLS.items()}
    if targets := await tools.targets():
        lines = (f"- {each['id']}: {each['description'] or each['name']}" for each in targets)
        offer = listed["offer_handoff"]
        offer.description = "\n".join([f"{offer.description} You may offer to:", *lines])
    return types.ListToolsResult(tools=list(listed.values()))


async def _call(tools: Tools, call: types.CallToolRequestParams) -> types.CallToolResult:
    if (tool := TOOLS.get(call.name)) is None:
        raise MCPError(types.INVALID_PARAMS, f"No tool {call.name!r}. The tools are {', '.join(TOOLS)}.")
    try:
        handoff = await tool.run(tools, tool.arguments.model_validate(call.arguments or {}))
    except ValidationError as error:
        causes = "; ".join(": ".join(explain(each)) for each in error.errors())
        return _error(f"{causes}. The arguments are {', '.join(tool.arguments.model_fields)}.")
    except Failure as failure:
        return _error(str(failure))
    result = Result(handoff_id=handoff["id"], **handoff)
    # Many frameworks show a model only the text, so the id is there too.
    texts = (result.message, f"handoff_id: {result.handoff_id}")
    return types.CallToolResult(
        content=[types.TextContent(text=text) for text in texts],
        structured_content=result.model_dump(mode="json"),
    )


def _error(text: str) -> types.CallToolResult:
    return types.CallToolResult(content=[types.TextContent(text=text)], is_error=True)
