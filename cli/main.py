"""The `handoff` command."""

import gc
import json
import sys
from datetime import UTC, datetime
from typing import Annotated, Literal

import typer

from cli import operations, pipeline
from cli.mcp import commands as mcp
from cli.setup import commands as setup
from cli.terminal import commands as terminal
from cli.terminal import records, teams
from service.failure import Failure

app = typer.Typer(
    help="A durable service for passing work between AI agents.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.add_typer(pipeline.app, name="pipeline")
for group in (setup, terminal, teams, records, operations, mcp):
    app.add_typer(group.app)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"handoff {version('handoff')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    pass


@app.command()
def demo(
    keep: Annotated[bool, typer.Option("--keep", help="Leave the stack up to look at.")] = False,
) -> None:
    """Tell the whole story on a throwaway embedded stack."""
    from cli.demo.run import run_demo
    from service.lifetime import run_until_stopped

    run_until_stopped(lambda stop: run_demo(stop, keep))


@app.command()
def up(
    demo_engine: Annotated[
        bool, typer.Option("--demo-engine", help="Use a scripted engine, and make a sample project.")
    ] = False,
) -> None:
    """Migrate, then run the API and a worker, on embedded servers where none are configured."""
    from cli.up import run_up

    run_up(demo_engine)


@app.command()
def api() -> None:
    """Run the HTTP API and the console."""
    _run_alone("api")


@app.command()
def worker() -> None:
    """Run a worker."""
    _run_alone("worker")


def _run_alone(part: Literal["api", "worker"]) -> None:
    # If it can, structlog loads rich for tracebacks that these never print: 4 MiB in each process.
    sys.modules.setdefault("rich", None)  # type: ignore[arg-type]
    from service.process import run_alone

    run_alone(part)


@app.command(hidden=True)
def guard_temporal_ui(host: str, port: int) -> None:
    """Serve the Temporal UI of HOST and PORT on HANDOFF_PORT, but not to other sites' pages. For Compose."""
    import asyncio

    from service.embedded.temporal_ui import guard
    from service.lifetime import run_until_stopped
    from service.server import listen
    from service.settings import from_environment

    settings = from_environment()
    listening = listen(settings.host, settings.port, "HANDOFF_PORT")

    async def serve(stop: asyncio.Event) -> None:
        async with guard(listening, lambda: (host, port), settings.temporal_ui_url):
            await stop.wait()

    run_until_stopped(serve)


@app.command()
def migrate() -> None:
    """Bring the database up to date, and register the search attributes with Temporal."""
    import asyncio

    from service import connections
    from service.home import load_settings

    settings = load_settings()
    asyncio.run(connections.migrate_database(settings))
    print("The database is up to date.")
    asyncio.run(connections.migrate_temporal(settings))
    print("The search attributes are registered.")


@app.command()
def token(
    user: str, hours: Annotated[float, typer.Option(min=0.001, max=87_600, help="How long it is valid.")] = 12
) -> None:
    """Print a JWT for USER."""
    from service import tokens

    print(tokens.issue_at_a_glance(tokens.checked_user(user), round(hours * 3600)))


@app.command()
def sign(
    signal: str,
    workflow_id: str,
    user: str,
    note: str | None = None,
    revision: Annotated[int | None, typer.Option(min=1, help="Of an offer that has been amended.")] = None,
) -> None:
    """Print the argument of an accept or reject signal, to paste into the Temporal UI or CLI."""
    from domain import proofs, signals
    from domain.wire import MAX_NOTE_LENGTH
    from service import tokens
    from service.home import load_settings

    if signal not in (signals.SignalName.ACCEPT, signals.SignalName.REJECT):
        raise Failure(f"Only accept and reject are signed, not {signal!r}.")
    secret = load_settings().required("signal_secret")
    if note and len(note) > MAX_NOTE_LENGTH:
        raise Failure(f"--note: must be at most {MAX_NOTE_LENGTH} characters long.")
    who, now = tokens.checked_user(user), datetime.now(UTC)
    proof = proofs.sign(
        secret, workflow_id.strip(), signal, who, now, note=note, revision=revision, via="operator"
    )
    print(json.dumps({"proof": proof}))


def main() -> None:
    gc.set_threshold(50_000)  # Imports make many objects and little garbage.
    try:
        app(prog_name="handoff")
    except Failure as failure:
        sys.exit(f"handoff: {failure}")
    except OSError as error:
        sys.exit(f"handoff: {error.filename}: {error.strerror}" if error.filename else f"handoff: {error}")
    finally:
        gc.freeze()  # Collecting garbage on the way out would be a quarter of a short command's time.
