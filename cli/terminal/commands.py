"""Signing in, and deciding handoffs from the terminal."""

from typing import Annotated

import typer

from cli.terminal.options import AsJson

app = typer.Typer()

Id = Annotated[str, typer.Argument(metavar="ID", help="A handoff's id, or a unique prefix of it.")]
Note = Annotated[str | None, typer.Option(help="Recorded with the decision.")]


@app.command()
def login(
    user: str, minutes: Annotated[int, typer.Option(min=1, max=1440, help="How long it is valid.")] = 10
) -> None:
    """Print a one-time link that signs USER in to the console."""
    from service import tokens
    from service.home import load_settings

    print(tokens.login_link(load_settings(), tokens.checked_user(user), minutes * 60))


@app.command()
def inbox(as_json: AsJson = False) -> None:
    """List the offers that wait for you, failed handoffs, and offers that left nobody at work."""
    from cli.terminal import handoffs

    handoffs.run(lambda api: handoffs.inbox(api, as_json))


@app.command()
def show(id: Id, as_json: AsJson = False) -> None:
    """Show a handoff, with its context and its agent's output."""
    from cli.terminal import handoffs

    handoffs.run(lambda api: handoffs.show(api, id, as_json))


@app.command()
def accept(
    id: Id,
    note: Note = None,
    context: Annotated[str | None, typer.Option(metavar="JSON", help="Replaces the offer's context.")] = None,
    revision: Annotated[int | None, typer.Option(help="The one that you read. Needed above 1.")] = None,
    as_json: AsJson = False,
) -> None:
    """Accept or approve an offer, and wait a few seconds for its agent to start."""
    from cli.arguments import context_of

    _act("accept", id, note, as_json, context=context_of(context), revision=revision)


@app.command()
def reject(id: Id, note: Note = None, as_json: AsJson = False) -> None:
    """Reject an offer."""
    _act("reject", id, note, as_json)


@app.command()
def retry(id: Id, note: Note = None, as_json: AsJson = False) -> None:
    """Resume a failed handoff."""
    _act("retry", id, note, as_json)


@app.command()
def stop(id: Id, note: Note = None, as_json: AsJson = False) -> None:
    """Stop a handoff's agent, or dismiss a handoff that failed or left nobody at work."""
    _act("stop", id, note, as_json)


def _act(action: str, id: str, note: str | None, as_json: bool, **more: object) -> None:
    from cli.terminal import handoffs

    handoffs.run(lambda api: handoffs.act(api, action, id, {"note": note, **more}, as_json))
