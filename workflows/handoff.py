"""The life of one handoff."""

from collections.abc import Sequence
from typing import Any

from temporalio import workflow
from temporalio.common import RawValue

from domain.handoffs import OfferAnswer
from domain.progress import Step
from domain.signals import SignalName
from workflows import steps
from workflows.follower import Follower, as_resume

_PERSONAL = "{proof}, as `handoff sign` prints it."


TYPE = "Handoff"


@workflow.defn(name=TYPE)
class HandoffWorkflow(Follower):
    @workflow.init
    def __init__(self, *arguments: Any) -> None:
        super().__init__(as_resume(arguments))

    @workflow.run
    async def run(self, *arguments: Any) -> OfferAnswer | None:
        async with self.ending_visibly():
            if self._resume:
                await self.resume()
            else:
                self.progress = await steps.record(Step.RECORD_OFFER, arguments[0] if arguments else None)
            if self.progress.needs_judging:
                self.progress = await steps.record(Step.JUDGE, self.progress.project_id)
            # A repeat ends here, with the pending offer: only that offer's own workflow follows it.
            if self.progress.workflow_id == workflow.info().workflow_id:
                await self.follow()
        return self.progress.answer

    @workflow.signal(description=_PERSONAL)
    def accept(self, *arguments: Any) -> None:
        self.receive(SignalName.ACCEPT, arguments)

    @workflow.signal(description=_PERSONAL)
    def reject(self, *arguments: Any) -> None:
        self.receive(SignalName.REJECT, arguments)

    @workflow.signal(description="{note?}. Resumes a failed handoff.")
    def retry(self, *arguments: Any) -> None:
        self.receive(SignalName.RETRY, arguments)

    @workflow.signal(description="{note?}. Takes back a pending offer.")
    def withdraw(self, *arguments: Any) -> None:
        self.receive(SignalName.WITHDRAW, arguments)

    @workflow.signal(dynamic=True)
    def unknown(self, name: str, arguments: Sequence[RawValue]) -> None:
        self.receive(None, ())

    @workflow.query(description="The handoff as of the last step, or null before the first.")
    def state(self) -> OfferAnswer | None:
        return self.progress.answer if hasattr(self, "progress") else None
