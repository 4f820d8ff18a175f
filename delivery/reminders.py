"""When to come back to a workflow that is still not as it should be: ever less often."""

import time

from store.handoffs import OpenWorkflow

_SHORTEST_SECONDS, _LONGEST_SECONDS = 10, 60


class Reminders:
    def __init__(self) -> None:
        # For each: when it was first noted, and when it is due again.
        self._noted: dict[OpenWorkflow, tuple[float, float]] = {}

    def __contains__(self, workflow: OpenWorkflow) -> bool:
        return workflow in self._noted

    def due(self, found: set[OpenWorkflow], whole: bool) -> set[OpenWorkflow]:
        """Forgets those that were looked for and not found. Unless `whole`, only the urgent were."""
        for gone in [each for each in self._noted if each not in found and (whole or each.urgent)]:
            del self._noted[gone]
        now = time.monotonic()
        return {each for each in found if each not in self._noted or self._noted[each][1] <= now}

    def note(self, workflows: set[OpenWorkflow]) -> None:
        now = time.monotonic()
        for each in workflows:
            first, _ = self._noted.get(each, (now, now))
            self._noted[each] = first, now + min(max(now - first, _SHORTEST_SECONDS), _LONGEST_SECONDS)
