"""The `handoff` command."""

import gc
import json
import os
import sys
from datetime import UTC, datetime
from typing import Literal

from cli.parsing import Argument, Group, flag, number
from service.failure import Failure
from service.footprint import import_without, prepare_to_serve

_PARTS = (
    *("cli.terminal.commands", "cli.terminal.records", "cli.terminal.teams"),
    *("cli.setup.commands", "cli.pipeline", "cli.operations", "cli.mcp.commands"),
)


app = Group("A durable service for passing work between AI agents.", parts=_PARTS, package="handoff")


@app.command(flag("--keep", "Leave the stack up to look at."))
def demo(keep: bool) -> None:
    """Tell the whole story on a throwaway embedded stack."""
    from cli.demo.run import run_demo
    from service.lifetime import run_until_stopped

    run_until_stopped(lambda stop: run_demo(stop, keep))


@app.command(flag("--demo-engine", "Use a scripted engine, and make a sample project."))
def up(demo_engine: bool) -> None:
    """Migrate, then run the API and a worker, on embedded servers where none are configured."""
    prepare_to_serve()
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
    prepare_to_serve()
    from service.process import run_alone

    run_alone(part)


@app.command(Argument("host"), Argument("port", type=int), name="guard-temporal-ui", hidden=True)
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


@app.command(
    Argument("user"),
    number("--hours", 0.001, 87600, default=12, help="How long it is valid. Default: %(default)s."),
)
def token(user: str, hours: float) -> None:
    """Print a JWT for USER."""
    import_without("jwt", "cryptography")
    from service import tokens

    print(tokens.issue_at_a_glance(tokens.checked_user(user), round(hours * 3600)))


@app.command(
    Argument("signal"),
    Argument("workflow_id"),
    Argument("user"),
    Argument("--note"),
    number("--revision", 1, help="Of an offer that has been amended."),
)
def sign(signal: str, workflow_id: str, user: str, note: str | None, revision: int | None) -> None:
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
        app.run("handoff", sys.argv[1:])
        print(end="", flush=True)
    except KeyboardInterrupt:
        sys.exit(130)
    except BrokenPipeError:  # As after `| head`. What is left to print goes nowhere.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
    except Failure as failure:
        sys.exit(f"handoff: {failure}")
    except OSError as error:
        sys.exit(f"handoff: {error.filename}: {error.strerror}" if error.filename else f"handoff: {error}")
    finally:
        gc.freeze()  # Collecting garbage on the way out would be a quarter of a short command's time.
