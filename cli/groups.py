"""Groups of commands."""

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


def group(parent: click.Group, name: str, help: str) -> Group:
    parent.add_command(made := Group(name, help=help))
    return made
