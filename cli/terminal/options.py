"""Options that several terminal commands take, and their way to the API."""

from contextlib import AbstractContextManager
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from cli.terminal.api import Api

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON, as the HTTP API gives it.")
workspace_option = click.option("--workspace", metavar="NAME", help="Or its id. Default: your only one.")
project_option = click.option(
    "--project", metavar="NAME", help="Or its id. Default: HANDOFF_PROJECT_ID, or your only one."
)


def connected() -> AbstractContextManager[Api]:
    """Imported here, so that the commands which call nothing do not load the client."""
    from cli.terminal import api

    return api.connected()
