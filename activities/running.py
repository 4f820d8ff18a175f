"""What every activity does around its own work."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager

from temporalio import activity
from temporalio.exceptions import ApplicationError, ApplicationErrorCategory

from domain.errors import Refusal
from store.database import DatabaseUnavailable

_HEARTBEAT_SECONDS = 2


@contextmanager
def step() -> Iterator[str]:
    """Yields the workflow's id: a step acts on its own workflow's handoff, and on no other."""
    loop = asyncio.get_running_loop()
    timer: asyncio.TimerHandle

    def beat() -> None:
        nonlocal timer
        activity.heartbeat()
        timer = loop.call_later(_HEARTBEAT_SECONDS, beat)

    # The first beat waits too, so that a quick step costs no extra call to the server.
    timer = loop.call_later(_HEARTBEAT_SECONDS, beat)
    try:
        yield activity.info().workflow_id or ""
    except Refusal as refusal:
        problem = refusal.problem
        raise ApplicationError(
            problem.message,
            problem,
            type=problem.reason,
            non_retryable=not isinstance(refusal, DatabaseUnavailable),
            category=ApplicationErrorCategory.BENIGN,
        ) from None
    finally:
        timer.cancel()
