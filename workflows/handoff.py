"""The life of one handoff, and of a start that has none."""

from collections.abc import Sequence
from typing import Any

from temporalio import workflow
from temporalio.common import RawValue
from temporalio.exceptions import ApplicationError

from domain.handoffs import AwaitedAnswer, OfferAnswer, Stage, Status
from domain.signals import SignalName
from domain.workflows import ACCEPTED, HANDOFF_WORKFLOW, JOB_WORKFLOW, Step, WorkflowState
from workflows.payloads import callers_traceparent
from workflows.run import Run


@workflow.defn(name=HANDOFF_WORKFLOW)
class HandoffWorkflow(Run):
    @workflow.run
    async def run(self, *arguments: Any) -> OfferAnswer | None:
        async with self.ending_visibly():
            await record_offer(self, *arguments)
            await try_auto_accept(self)
            while await self.goes_on():  # Again after a retry.
                await wait_for_decision(self)
                await provision_repository(self)
                await activate_agent(self)
                await wait_for_outcome(self)
            return await result(self)

    @workflow.signal(description="{proof}, as `handoff sign` prints it.")
    def accept(self, *arguments: Any) -> None:
        self.receive(SignalName.ACCEPT, arguments)

    @workflow.signal(description="{proof}, as `handoff sign` prints it.")
    def reject(self, *arguments: Any) -> None:
        self.receive(SignalName.REJECT, arguments)

    @workflow.signal(description="{note?}. Resumes a failed handoff, or calls the engine at once.")
    def retry(self, *arguments: Any) -> None:
        self.receive(SignalName.RETRY, arguments)

    @workflow.signal(description="{note?}. Takes back a pending offer.")
    def withdraw(self, *arguments: Any) -> None:
        self.receive(SignalName.WITHDRAW, arguments)

    @workflow.signal(description="{note?}. Stops an agent that is active or being started.")
    def stop(self, *arguments: Any) -> None:
        self.receive(SignalName.STOP, arguments)

    @workflow.signal(dynamic=True)
    def unknown(self, name: str, arguments: Sequence[RawValue]) -> None:
        self.receive(None, ())

    @workflow.update(name=ACCEPTED, description="For Handoff's own use. It decides nothing.")
    def accepted(self, work: WorkflowState) -> None:
        self.expect(work)

    @workflow.query(description="The handoff as of the last step, or null before the first.")
    def state(self) -> OfferAnswer | None:
        return self.work.answer if hasattr(self, "work") else None


@workflow.defn(name=JOB_WORKFLOW)
class DirectStartWorkflow(Run):
    """What a person starts with no handoff: an agent, provisioning, or execution."""

    @workflow.run
    async def run(self, *arguments: Any) -> str:
        async with self.ending_visibly():
            await self.resume()
            while await self.goes_on():
                await provision_repository(self)
                await activate_agent(self)
        return self.work.state


async def record_offer(run: Run, offer: Any = None, *_: Any) -> None:
    """One that came over HTTP is recorded already."""
    await (run.resume() if run.resumed else run.record(Step.RECORD_OFFER, offer, callers_traceparent()))


async def try_auto_accept(run: Run) -> None:
    if run.work.needs_judging:
        await run.record(Step.JUDGE, run.work.project_id)


async def wait_for_decision(run: Run) -> None:
    """A person's, a withdrawal, a newer offer or the deadline."""
    while run.work.state == Status.OFFERED:
        await run.wait_for_news()


async def provision_repository(run: Run) -> None:
    if run.work.state == Stage.PROVISIONING:
        await run.carry_out(Step.PROVISION, "Make the repository")


async def activate_agent(run: Run) -> None:
    if run.work.state == Stage.ACTIVATING:
        await run.carry_out(Step.ACTIVATE, "Tell the engine to start")


async def wait_for_outcome(run: Run) -> None:
    """The agent's end, for a caller that awaits it; or, after a refused start, a retry."""
    while run.work.state in (Stage.ACTIVE, Stage.FAILED) and run.work.open:
        await run.wait_for_news()


async def result(run: Run) -> OfferAnswer | None:
    answer = run.work.answer
    if not (answer and run.work.awaited and run.work.workflow_id == workflow.info().workflow_id):
        return answer
    if run.work.state != Stage.COMPLETED:
        raise ApplicationError(answer.message, answer, type=run.work.state, non_retryable=True)
    await run.record(Step.READ_OUTPUT)
    return AwaitedAnswer(**vars(answer), output=run.work.output)
