"""The operator's commands."""

from datetime import timedelta
from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer()


@app.command()
def doctor(
    stuck_after: Annotated[
        int,
        typer.Option(min=0, max=10**8, metavar="SECONDS", help="How long work may wait before it is stuck."),
    ] = 60,
    test_notifications: Annotated[
        bool, typer.Option("--test-notifications", help="Send a message to each [[notify]] destination.")
    ] = False,
) -> None:
    """Check every part, list stuck and failed handoffs, and say what to do. It changes no data."""
    import asyncio

    from operations import report
    from operations.doctor import examine

    findings = asyncio.run(examine(timedelta(seconds=stuck_after), test_notifications=test_notifications))
    print(report.render(findings))
    raise typer.Exit(1 if report.problems(findings) else 0)


@app.command()
def backup(folder: Annotated[Path, typer.Argument(metavar="DIR", help="A new or empty folder.")]) -> None:
    """Copy the database and the repositories into DIR. Handoff may be running."""
    from operations.backup import back_up

    back_up(folder.expanduser().absolute())


@app.command()
def restore(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="What `handoff backup` made.")],
) -> None:
    """Load the backup in DIR into an empty database. It overwrites nothing."""
    from operations.restore import restore_from

    restore_from(folder.expanduser().absolute())
