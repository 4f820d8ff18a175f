import signal
from importlib.util import find_spec
from uuid import UUID

import click

from service.failure import Failure

app = click.Group()


@app.command()
@click.option("--session", type=click.UUID, required=True, help="The session's id.")
@click.option("--agent", required=True, help="The agent that makes the offers.")
@click.option(
    "--project",
    type=click.UUID,
    show_envvar=True,
    envvar="HANDOFF_PROJECT_ID",
    help="The project's id. An engine key needs none.",
)
@click.option("--activation", type=click.UUID, help="The agent's activation, which the model can then end.")
@click.option("--task", help="The task of offers that name none.")
@click.option(
    "--engine-key",
    show_envvar=True,
    envvar="HANDOFF_ENGINE_KEY",
    help="Sent in place of the service token. Prefer the variable, which `ps` does not show.",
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
