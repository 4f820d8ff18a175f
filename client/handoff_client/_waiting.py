"""Waiting for a handoff, for an engine and a person alike."""

import math
import time
from collections.abc import Mapping
from typing import Any, Literal

from handoff_client._http import Api, Duration, pauses, seconds
from handoff_client.errors import NotCompleted, WaitTimeout
from handoff_client.models import HandoffDetail

Until = Literal["decided", "completed"]

# Shorter than the minute after which proxies cut off a silent request.
_HELD_SECONDS = 25


async def wait[H: HandoffDetail](
    api: Api, kind: type[H], path: str, query: Mapping[str, Any], until: Until, timeout: Duration | None
) -> H:
    deadline, upcoming = time.monotonic() + (math.inf if timeout is None else seconds(timeout)), pauses()
    while True:
        began = time.monotonic()
        left = max(deadline - began, 0)
        held = round(min(left, _HELD_SECONDS), 3)
        asked = {**query, "waitFor": until, "waitSeconds": held}
        handoff = kind.model_validate(await api.patient(left).get(path, asked, held))
        if handoff.ended or (until == "decided" and handoff.status != "offered"):
            return handoff
        if (now := time.monotonic()) >= deadline:
            raise WaitTimeout(f"The handoff to {handoff.to_agent} is still {handoff.state}.", handoff)
        if now - began < held:  # Handoff answers early while it shuts down.
            await api.sleep(min(next(upcoming), deadline - now))


def output_of(handoff: HandoffDetail) -> Any:
    if handoff.stage == "completed":
        return handoff.output
    why = handoff.last_error if handoff.stage else handoff.note
    said = f"The handoff to {handoff.to_agent} is {handoff.state}"
    raise NotCompleted(f"{said}: {why}" if why else f"{said}.", handoff)
