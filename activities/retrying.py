"""When a step is tried again."""

from datetime import timedelta

from temporalio import activity
from temporalio.exceptions import ApplicationError, ApplicationErrorCategory

from domain.workflows import LONGEST_BACKOFF

# Each attempt is a billed action on Temporal Cloud.
_LONGEST_WAIT = timedelta(minutes=5)
_LOCAL_QUEUE_SECONDS = 0.25


def is_local() -> bool:
    """Such an attempt holds one of the worker's few workflow slots, and shows nowhere until it has ended."""
    return activity.in_activity() and activity.info().is_local


def queue_seconds() -> float | None:
    """For a busy lock. A local activity that does not get its turn goes on as an ordinary one."""
    return _LOCAL_QUEUE_SECONDS if is_local() else None


def outage_wait(asked: timedelta | None = None) -> timedelta | None:
    """A tenth of the outage so far, by Temporal's clock. None leaves a short one to the retry policy."""
    info = activity.info()
    grown = min((info.started_time - info.scheduled_time) / 10, _LONGEST_WAIT)
    return max(grown, asked or grown) if grown > LONGEST_BACKOFF else asked


def again(message: str, type: str, delay: timedelta | None = None) -> ApplicationError:
    return ApplicationError(
        message, type=type, next_retry_delay=delay, category=ApplicationErrorCategory.BENIGN
    )
