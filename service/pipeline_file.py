"""Reads the pipeline file."""

from importlib.resources import files
from pathlib import Path

from domain.pipeline import Pipeline
from domain.pipeline_check import InvalidPipeline, parse_pipeline
from service.failure import Failure


def read_text(path: Path | None) -> str:
    """With no path, the built-in pipeline."""
    try:
        return (path or files("domain") / "default_pipeline.toml").read_text(encoding="utf-8-sig")
    except OSError as error:
        raise Failure(f"The pipeline file {path} cannot be read: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise Failure(
            f"The pipeline file {path} is not UTF-8, which TOML requires. Save it as UTF-8."
        ) from None


def load(path: Path | None) -> Pipeline:
    try:
        return parse_pipeline(read_text(path))
    except InvalidPipeline as invalid:
        first, *others = invalid.mistakes
        more = f" ({len(others)} more: `handoff pipeline check` lists them all)" if others else ""
        raise Failure(f"HANDOFF_PIPELINE {path}: {first}{more}") from None
