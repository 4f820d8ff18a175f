import signal
from importlib.util import find_spec
from typing import Annotated
from uuid import UUID

import typer

from service.failure import Failure

app = typer.Typer()


@app.command()
def mcp(
    session: Annotated[UUID, typer.Option(help="The session's id.")],
    agent: Annotated[str, typer.Option(help="The agent that makes the offers.")],
    project: Annotated[
        UUID | None,
        typer.Option(envvar="HANDOFF_PROJECT_ID", help="The project's id. An engine key needs none."),
    ] = None,
    activation: Annotated[
        UUID | None, typer.Option(help="The agent's activation, which the model can then end.")
    ] = None,
    task: Annotated[str | None, typer.Option(help="The task of offers that name none.")] = None,
    engine_key: Annotated[
        str | None,
        typer.Option(
            envvar="HANDOFF_ENGINE_KEY",
            help="Sent in place of the service token. Prefer the variable, which `ps` does not show.",
        ),
    ] = None,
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
