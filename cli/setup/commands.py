from typing import Annotated

import typer

app = typer.Typer()


@app.command()
def init(
    user: Annotated[
        str | None, typer.Option(help="The owner. Default: the first of HANDOFF_ADMINS, or your login name.")
    ] = None,
    workspace: Annotated[str | None, typer.Option(metavar="NAME", help="Default: My team.")] = None,
    project: Annotated[str | None, typer.Option(metavar="NAME", help="Default: this folder's name.")] = None,
) -> None:
    """Make a pipeline file, a workspace, a project and an engine key. It overwrites nothing."""
    from cli.setup.run import set_up

    set_up(user, workspace, project)
