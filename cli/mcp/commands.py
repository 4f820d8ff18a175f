import signal
from importlib.util import find_spec
from uuid import UUID

from cli.parsing import Argument, Group
from service.failure import Failure
from service.variables import given

app = Group()


def uuid(typed: str) -> UUID:
    return UUID(typed.strip())


@app.command(
    Argument("--session", type=uuid, required=True, help="The session's id."),
    Argument("--agent", required=True, help="The agent that makes the offers."),
    Argument(
        "--project",
        type=uuid,
        help="Its id. Default: HANDOFF_PROJECT_ID. An engine key needs none.",
        default=given().get("project_id"),
    ),
    Argument("--activation", type=uuid, help="The agent's activation, which the model can then end."),
    Argument("--task", help="The task of offers that name none."),
    Argument(
        "--engine-key",
        help="Sent in place of the service token. Prefer HANDOFF_ENGINE_KEY, which `ps` does not show.",
        default=given().get("engine_key"),
    ),
)
def mcp(
    session: UUID,
    agent: str,
    project: UUID | None,
    activation: UUID | None,
    task: str | None,
    engine_key: str | None,
) -> None:
    """Serve one agent's handoff tools to an MCP client, over standard input and output."""
    if find_spec("mcp") is None:
        raise Failure("This needs the optional extra `mcp`. In Handoff's source, run: pip install '.[mcp]'")

    import asyncio

    from cli.mcp.server import serve
    from cli.mcp.tools import Binding

    binding = Binding.checked(project, session, agent, activation, task)
    # The SDK's read of standard input cannot be cancelled, and there is nothing to save: Ctrl-C just ends it.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    asyncio.run(serve(binding, (engine_key or "").strip()))
