from cli.parsing import Argument, Group

app = Group()


@app.command(
    Argument("--user", help="The owner. Default: the first of HANDOFF_ADMINS, or your login name."),
    Argument("--workspace", metavar="NAME", help="Default: My team."),
    Argument("--project", metavar="NAME", help="Default: this folder's name."),
)
def init(user: str | None, workspace: str | None, project: str | None) -> None:
    """Make a pipeline file, a workspace, a project and an engine key. It overwrites nothing."""
    from cli.setup.run import set_up

    set_up(user, workspace, project)
