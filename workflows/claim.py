"""The workflow that marks a namespace as one deployment's. Temporal lets only one of an id run."""

from temporalio import workflow

TYPE = "HandoffDeployment"
ID = "deployment"


@workflow.defn(name=TYPE)
class ClaimWorkflow:
    @workflow.run
    async def run(self) -> None:
        workflow.set_current_details("Keeps other deployments of Handoff out of this namespace.")
        await workflow.wait_condition(lambda: False)

    @workflow.query(description="Answered for as long as the deployment has a worker.")
    def served(self) -> bool:
        return True
