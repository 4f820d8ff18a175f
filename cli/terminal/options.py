"""Options that several terminal commands take, and their way to the API."""

from contextlib import AbstractContextManager
from typing import TYPE_CHECKING

from cli.parsing import Argument, flag

if TYPE_CHECKING:
    from cli.terminal.api import Api

json_option = flag("--json", "Print JSON, as the HTTP API gives it.", dest="as_json")
workspace_option = Argument("--workspace", metavar="NAME", help="Or its id. Default: your only one.")
project_option = Argument(
    "--project", metavar="NAME", help="Or its id. Default: HANDOFF_PROJECT_ID, or your only one."
)


def connected() -> AbstractContextManager[Api]:
    """Imported here, so that the commands which call nothing do not load the client."""
    from cli.terminal import api

    return api.connected()
