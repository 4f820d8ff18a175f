"""Options that several terminal commands take, and their way to the API."""

from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from cli.terminal.api import Api

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, as the HTTP API gives it.")]
InWorkspace = Annotated[
    str | None, typer.Option("--workspace", metavar="NAME", help="Or its id. Default: your only one.")
]
InProject = Annotated[
    str | None,
    typer.Option(
        "--project", metavar="NAME", help="Or its id. Default: HANDOFF_PROJECT_ID, or your only one."
    ),
]


def group(parent: typer.Typer, name: str, help: str) -> typer.Typer:
    made = typer.Typer(help=help, no_args_is_help=True, rich_markup_mode=None)
    parent.add_typer(made, name=name)
    return made


def connected() -> AbstractContextManager[Api]:
    """Imported here, so that the commands which call nothing do not load the client."""
    from cli.terminal import api

    return api.connected()
