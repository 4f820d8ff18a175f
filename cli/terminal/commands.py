"""Signing in, and deciding handoffs from the terminal."""

from cli.parsing import Argument, Group, number
from cli.terminal.options import json_option

app = Group()

id_argument = Argument("id", help="A handoff's id, or a unique prefix of it.")
note_option = Argument("--note", help="Recorded with the decision.")


@app.command(
    Argument("user"),
    number("--minutes", 1, 1440, default=10, help="How long it is valid. Default: %(default)s."),
)
def login(user: str, minutes: int) -> None:
    """Print a one-time link that signs USER in to the console."""
    from service import tokens
    from service.home import load_settings

    print(tokens.login_link(load_settings(), tokens.checked_user(user), minutes * 60))


@app.command(json_option)
def inbox(as_json: bool) -> None:
    """List the offers that wait for you, failed handoffs, and offers that left nobody at work."""
    from cli.terminal import handoffs

    handoffs.run(lambda api: handoffs.inbox(api, as_json))


@app.command(id_argument, json_option)
def show(id: str, as_json: bool) -> None:
    """Show a handoff, with its context and its agent's output."""
    from cli.terminal import handoffs

    handoffs.run(lambda api: handoffs.show(api, id, as_json))


@app.command(
    id_argument,
    note_option,
    Argument("--context", metavar="JSON", help="Replaces the offer's context."),
    Argument("--revision", type=int, help="The one that you read. Needed above 1."),
    json_option,
)
def accept(id: str, note: str | None, context: str | None, revision: int | None, as_json: bool) -> None:
    """Accept or approve an offer, and wait a few seconds for its agent to start."""
    from cli.arguments import context_of

    _act("accept", id, note, as_json, context=context_of(context), revision=revision)


@app.command(id_argument, note_option, json_option)
def reject(id: str, note: str | None, as_json: bool) -> None:
    """Reject an offer."""
    _act("reject", id, note, as_json)


@app.command(id_argument, note_option, json_option)
def retry(id: str, note: str | None, as_json: bool) -> None:
    """Resume a failed handoff."""
    _act("retry", id, note, as_json)


@app.command(id_argument, note_option, json_option)
def stop(id: str, note: str | None, as_json: bool) -> None:
    """Stop a handoff's agent, or dismiss a handoff that failed or left nobody at work."""
    _act("stop", id, note, as_json)


def _act(action: str, id: str, note: str | None, as_json: bool, **more: object) -> None:
    from cli.terminal import handoffs

    handoffs.run(lambda api: handoffs.act(api, action, id, {"note": note, **more}, as_json))
