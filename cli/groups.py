"""Groups of commands."""

from collections.abc import Sequence
from importlib import import_module
from typing import Any

import click


class Group(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        """In the order in which they are written, and not by name."""
        return list(self.commands)

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except KeyboardInterrupt:  # Click would exit with 1, as for a failure.
            ctx.exit(130)


class Gathering(Group):
    """It also has the commands of each part's `app`. Parts are imported only until the command is found."""

    def __init__(self, *, parts: Sequence[str], **options: Any) -> None:
        super().__init__(**options)
        self._parts = iter(parts)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        self._gather(until=cmd_name)
        return super().get_command(ctx, cmd_name)

    def list_commands(self, ctx: click.Context) -> list[str]:
        self._gather(until=None)
        return super().list_commands(ctx)

    def _gather(self, until: str | None) -> None:
        while until not in self.commands and (part := next(self._parts, None)):
            self.commands.update(import_module(part).app.commands)


def group(parent: click.Group, name: str, help: str) -> Group:
    parent.add_command(made := Group(name, help=help))
    return made
