"""The operator's commands."""

from datetime import timedelta
from pathlib import Path

import click

app = click.Group()


@app.command()
@click.option(
    "--stuck-after",
    type=click.IntRange(min=0, max=10**8),
    default=60,
    show_default=True,
    metavar="SECONDS",
    help="How long work may wait before it is stuck.",
)
@click.option("--test-notifications", is_flag=True, help="Send a message to each [[notify]] destination.")
def doctor(stuck_after: int, test_notifications: bool) -> None:
    """Check every part, list stuck and failed handoffs, and say what to do. It changes no data."""
    import asyncio

    from operations import report
    from operations.doctor import examine

    findings = asyncio.run(examine(timedelta(seconds=stuck_after), test_notifications=test_notifications))
    print(report.render(findings))
    raise SystemExit(1 if report.problems(findings) else 0)


@app.command()
@click.argument("folder", type=click.Path(path_type=Path), metavar="DIR", help="A new or empty folder.")
def backup(folder: Path) -> None:
    """Copy the database and the repositories into DIR. Handoff may be running."""
    from operations.backup import back_up

    back_up(folder.expanduser().absolute())


@app.command()
@click.argument("folder", type=click.Path(path_type=Path), metavar="DIR", help="What `handoff backup` made.")
def restore(folder: Path) -> None:
    """Load the backup in DIR into an empty database. It overwrites nothing."""
    from operations.restore import restore_from

    restore_from(folder.expanduser().absolute())
