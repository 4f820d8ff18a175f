"""One structured line for each fact: JSON, or readable columns on a terminal."""

import logging
import sys
from contextlib import suppress
from typing import Any

import structlog
from pydantic.alias_generators import to_snake
from structlog.typing import EventDict

from domain.errors import InvalidInput
from domain.events import EventType
from domain.records import Observation
from domain.workflows import handoff_id_of
from store.transaction import Tx

log = structlog.get_logger()

# What people and agents wrote stays in the database.
_LOGGED = (
    "handoffId",
    "sessionId",
    "toAgent",
    "actor",
    "reason",
    "motivo",
    "aceito",
    "error",
    "seconds",
    "activationId",
)
_NAMES = {name: to_snake(name) for name in _LOGGED}


def configure(level: str) -> None:
    number = logging.getLevelNamesMapping()[level.upper()]
    rendering: list[Any] = (
        [
            structlog.dev.ConsoleRenderer(
                exception_formatter=structlog.dev.plain_traceback, repr_native_str=True
            )
        ]
        if sys.stderr.isatty()
        else [structlog.processors.format_exc_info, structlog.processors.JSONRenderer()]
    )
    processors: list[Any] = [
        _name_the_handoff,
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper(fmt="iso"),
        *rendering,
    ]
    structlog.configure(
        processors=processors,
        wrapper_class=structlog.make_filtering_bound_logger(number),
        logger_factory=structlog.WriteLoggerFactory(sys.stderr),
        cache_logger_on_first_use=True,
    )
    libraries = logging.StreamHandler()
    libraries.setFormatter(
        structlog.stdlib.ProcessorFormatter(
            processors=[structlog.stdlib.ProcessorFormatter.remove_processors_meta, *processors],
            foreign_pre_chain=[structlog.stdlib.add_logger_name, _name_the_workflow],
        )
    )
    logging.basicConfig(level=max(number, logging.WARNING), handlers=[libraries], force=True)
    logging.captureWarnings(True)


def _name_the_workflow(_: object, __: str, line: EventDict) -> EventDict:
    """Temporal's SDK attaches the workflow to the records that it logs."""
    record = vars(line["_record"])
    about = record.get("temporal_activity") or record.get("temporal_workflow") or {}
    if "workflow_id" in about:
        line["workflow_id"] = about["workflow_id"]
    return line


def _name_the_handoff(_: object, __: str, line: EventDict) -> EventDict:
    """So that one filter on `handoff_id` also finds the lines that know only the workflow."""
    if "workflow_id" in line:
        with suppress(InvalidInput):
            line.setdefault("handoff_id", str(handoff_id_of(line["workflow_id"])))
    return line


def log_observations(tx: Tx) -> None:
    for seen in (each for each in tx.observations if each.name != Observation.WAITED):
        fields = {_NAMES[name]: value for name, value in seen.fields.items() if name in _NAMES}
        if seen.name == EventType.AGENT_FAILED:
            del fields["error"]  # The agent's own words.
        log.info(seen.name, **fields)
