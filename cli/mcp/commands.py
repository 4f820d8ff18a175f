import signal
from importlib.util import find_spec
from typing import Annotated
from uuid import UUID

import typer

from service.failure import Failure

app = typer.Typer()


@app.command()
def mcp(
    project: Annotated[UUID, typer.Option(help="The project's id.")],
    session: Annotated[UUID, typer.Option(help="The session's id.")],
    agent: Annotated[str, typer.Option(help="The agent that makes the offers.")],
) -> None:
    """Serve one agent's handoff tools to an MCP client, over standard input and output."""
    if find_spec("mcp") is None:
        raise Failure("This needs the optional extra `mcp`. In Handoff's source, run: pip install '.[mcp]'")

    import asyncio

    from cli.mcp.server import serve

    # The SDK's read of standard input cannot be cancelled, and there is nothing to save: Ctrl-C just ends it.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    asyncio.run(serve(project, session, agent))
