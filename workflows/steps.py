"""How each step is run: its timeouts and retries, in one place."""

from datetime import timedelta
from typing import Any

from temporalio import workflow
from temporalio.common import RetryPolicy
from temporalio.exceptions import ActivityError, ApplicationError, is_cancelled_exception

from domain.progress import Progress, Step

_ONCE = RetryPolicy(maximum_attempts=1)
_UNTIL_DONE = RetryPolicy(initial_interval=timedelta(seconds=0.5), maximum_interval=timedelta(seconds=8))
# The first attempt is local, so these waits (1.5, 3 and 6 s) spread five attempts over about 10 s.
_PROVISIONING = RetryPolicy(initial_interval=timedelta(seconds=1.5), maximum_interval=timedelta(seconds=6))
_STEP_TIMEOUT = timedelta(seconds=10)
# An effect may take long. A dead worker is noticed by its missing heartbeat, not by this.
_EFFECT_TIMEOUT = timedelta(days=1)
_HEARTBEAT_TIMEOUT = timedelta(seconds=8)


async def try_locally(step: Step, *args: Any, summary: str | None = None) -> Progress | None:
    """One attempt with no trip through the server. None if it is worth another."""
    try:
        progress: Progress = await workflow.execute_local_activity(
            step,
            args=args,
            result_type=Progress,
            start_to_close_timeout=_STEP_TIMEOUT,
            retry_policy=_ONCE,
            summary=summary,
        )
    except (ActivityError, ApplicationError) as error:
        if is_cancelled_exception(error) or refusal_in(error):
            raise
        return None
    return progress


async def record(step: Step, *args: Any) -> Progress:
    """The retries are an ordinary activity's: they show in the UI, and a long outage adds no history."""
    progress: Progress = await try_locally(step, *args) or await workflow.execute_activity(
        step,
        args=args,
        result_type=Progress,
        start_to_close_timeout=_STEP_TIMEOUT,
        retry_policy=_UNTIL_DONE,
    )
    return progress


def start_effect(step: Step, generation: int | None, summary: str) -> workflow.ActivityHandle[Progress]:
    return workflow.start_activity(
        step,
        generation,
        result_type=Progress,
        start_to_close_timeout=_EFFECT_TIMEOUT,
        heartbeat_timeout=_HEARTBEAT_TIMEOUT,
        retry_policy=_PROVISIONING if step == Step.PROVISION else _UNTIL_DONE,
        summary=summary,
    )


def refusal_in(error: BaseException) -> ApplicationError | None:
    """A local activity raises its error bare, an ordinary one as the cause."""
    cause = error.cause if isinstance(error, ActivityError) else error
    return cause if isinstance(cause, ApplicationError) and cause.non_retryable else None
