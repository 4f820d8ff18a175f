"""The operator's commands."""

from datetime import timedelta
from pathlib import Path

from cli.parsing import Argument, Group, flag, number

app = Group()


@app.command(
    number(
        "--stuck-after",
        0,
        10**8,
        default=60,
        metavar="SECONDS",
        help="How long work may wait before it is stuck. Default: %(default)s.",
    ),
    flag("--test-notifications", "Send a message to each [[notify]] destination."),
)
def doctor(stuck_after: int, test_notifications: bool) -> None:
    """Check every part, list stuck and failed handoffs, and say what to do. It changes no data."""
    import asyncio

    from operations import report
    from operations.doctor import examine

    findings = asyncio.run(examine(timedelta(seconds=stuck_after), test_notifications=test_notifications))
    print(report.render(findings))
    raise SystemExit(1 if report.problems(findings) else 0)


@app.command(Argument("folder", type=Path, metavar="DIR", help="A new or empty folder."))
def backup(folder: Path) -> None:
    """Copy the database and the repositories into DIR. Handoff may be running."""
    from operations.backup import back_up

    back_up(folder.expanduser().absolute())


@app.command(Argument("folder", type=Path, metavar="DIR", help="What `handoff backup` made."))
def restore(folder: Path) -> None:
    """Load the backup in DIR into an empty database. It overwrites nothing."""
    from operations.restore import restore_from

    restore_from(folder.expanduser().absolute())
