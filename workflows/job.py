"""What a person starts with no handoff: an agent, provisioning, or execution."""

from typing import Any

from temporalio import workflow

from workflows.follower import Follower, as_resume

TYPE = "HandoffJob"


@workflow.defn(name=TYPE)
class JobWorkflow(Follower):
    @workflow.init
    def __init__(self, *arguments: Any) -> None:
        super().__init__(as_resume(arguments))

    @workflow.run
    async def run(self, *arguments: Any) -> str:
        async with self.ending_visibly():
            await self.resume()
            await self.follow()
        return self.progress.state
