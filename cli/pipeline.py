"""Showing, checking and trying out a pipeline file, with no server."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING

from cli.parsing import Argument, Group

if TYPE_CHECKING:
    from domain.pipeline import Pipeline

app = Group()
pipelines = app.group("pipeline", "Show, check or try out a pipeline file.")


@pipelines.command()
def show() -> None:
    """Print the pipeline in force, as a file to start your own from."""
    from service import pipeline_file
    from service.home import load_settings

    path = load_settings().pipeline
    pipeline_file.load(path)
    print(pipeline_file.read_text(path), end="")


@pipelines.command(Argument("file", type=Path))
def check(file: Path) -> None:
    """Name the key and the cause of each mistake in FILE."""
    pipeline = _checked(file)
    print(f"{file} is valid. Agents: {len(pipeline.agents)}. Auto-accept rules: {len(pipeline.auto_accept)}.")


@pipelines.command(
    Argument("file", type=Path),
    Argument("--from", dest="source", metavar="AGENT", required=True, help="The offering agent."),
    Argument("--to", dest="target", metavar="AGENT", required=True, help="The agent that is offered to."),
    Argument("--context", metavar="JSON", help="The offer's context."),
    Argument("--task"),
)
def test(file: Path, source: str, target: str, context: str | None, task: str | None) -> None:
    """Say whether FILE would accept this offer with no click, and which rule or condition decides."""
    from cli.trial import try_offer

    print(try_offer(_checked(file), source, target, context, task))


def _checked(file: Path) -> Pipeline:
    from domain.pipeline_check import InvalidPipeline, parse_pipeline
    from service import pipeline_file

    try:
        return parse_pipeline(pipeline_file.read_text(file))
    except InvalidPipeline as invalid:
        for mistake in invalid.mistakes:
            print(f"{file}: {mistake}", file=sys.stderr)
        raise SystemExit(1) from None
