"""One structured line for each fact: JSON, or readable columns on a terminal."""

import logging
import sys
from typing import Any

import structlog
from pydantic.alias_generators import to_snake

from store.transaction import Tx

log = structlog.get_logger()

# What people and agents wrote stays in the database.
_LOGGED = ("handoffId", "sessionId", "toAgent", "actor", "reason", "motivo", "aceito", "error", "seconds")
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
            foreign_pre_chain=[structlog.stdlib.add_logger_name],
        )
    )
    logging.basicConfig(level=max(number, logging.WARNING), handlers=[libraries], force=True)


def log_facts(tx: Tx) -> None:
    for fact in tx.facts:
        log.info(fact.name, **{_NAMES[name]: value for name, value in fact.fields.items() if name in _NAMES})
