"""Why execution cannot start in a project that has no repository."""

from collections.abc import Collection
from uuid import UUID

from domain.errors import Conflict, Refusal
from domain.handoffs import Stage, Status
from domain.links import provisioning_page
from domain.pipeline import Pipeline


def no_module_map() -> Refusal:
    return Refusal(400, "no_module_map", "The project has no module map yet, so there is nothing to execute.")


def why_no_repository(
    pipeline: Pipeline, project_id: UUID, states: Collection[tuple[str, str]], bootstrap: str | None
) -> Conflict:
    """`states` has the target and the state (stage, else status) of the project's handoffs."""

    def refuse(reason: str, advice: str, **details: str) -> Conflict:
        code = reason.replace("-", "_")
        return Conflict(code, f"Execution needs a repository, and the project has none. {advice}", **details)

    for agent in pipeline.repository_agents:
        if (agent, Status.OFFERED) in states:
            advice = f"Accept the pending handoff to {pipeline.name_of(agent)}: that creates it."
            return refuse(f"accept_{agent}_handoff", advice)
    theirs = {state for target, state in states if target in pipeline.repository_agents}
    if Stage.PROVISIONING in theirs:
        return refuse("provisioning_in_progress", "It is being created now; try again in a moment.")
    page = provisioning_page(project_id)
    by_hand = "create or adopt one on the project's provisioning page."
    accepted = theirs & set(Stage)
    if accepted and bootstrap == "failed":
        return refuse("provisioning_failed", f"Creating it failed: {by_hand}", provisioningPage=page)
    if accepted or bootstrap == "forgotten" or not pipeline.repository_agents:
        return refuse("no_repository", by_hand.capitalize(), provisioningPage=page)
    first = pipeline.repository_agents[0]
    advice = f"It is created when a handoff to {pipeline.name_of(first)} is accepted; or {by_hand}"
    return refuse(f"no_{first}_handoff", advice, provisioningPage=page)
