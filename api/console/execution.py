"""The project page's panel on execution."""

from datetime import datetime
from typing import Any
from uuid import UUID

from api.console.controls import Remark
from domain import links
from domain.errors import Refusal
from domain.handoffs import Kind, Stage
from domain.projects import Project
from domain.records import Activation
from domain.wire import Wire
from lifecycle import starting
from store import activations, backlog
from store.console import project as stored
from store.transaction import Tx

_MODULES = 24


class Plan(Wire):
    modules: list[str]
    module_count: int
    budget: int | None


class Sent(Plan):
    session_id: UUID
    stuck: bool
    last_error: str | None
    by: str
    created_at: datetime


class Execution(Wire):
    # What the engine last took, while its session is open.
    running: Sent | None
    # Oldest first: each waits for the one before it.
    starting: list[Sent]
    failed: Sent | None
    has_ended: bool
    # What activating would send, where that is something else.
    next: Plan | None
    obstacles: list[Remark]
    latest_id: UUID | None


def panel(tx: Tx, project: Project) -> Execution:
    latest = stored.latest_execution(tx, project.id)
    is_open = bool(latest and latest.facts.session_open)
    taken = stored.latest_execution(tx, project.id, Stage.ACTIVE) if is_open else None
    running = taken if taken and taken.facts.session_open else None
    under_way = activations.under_way(tx, project.id, Kind.EXECUTION) if is_open else []
    modules = backlog.module_names(tx, project.id)
    asked = {"modules": modules, "taskBudgetMicros": project.task_budget_micros}
    current = under_way[-1] if under_way else running
    return Execution(
        running=running and _sent(running),
        starting=list(map(_sent, under_way)),
        failed=_sent(latest) if latest and is_open and latest.stage == Stage.FAILED else None,
        has_ended=bool(latest) and not is_open,
        next=Plan(**_plan(asked)) if modules and asked != (current and current.execution) else None,
        # Activating names only the first obstacle. Someone who is planning wants both.
        obstacles=[_obstacle(tx, project.id, each) for each in starting.why_no_execution(tx, project.id)],
        latest_id=latest and latest.id,
    )


def _plan(asked: dict[str, Any]) -> dict[str, Any]:
    modules = asked["modules"]
    return {"modules": modules[:_MODULES], "module_count": len(modules), "budget": asked["taskBudgetMicros"]}


def _sent(start: Activation) -> Sent:
    return Sent(
        **_plan(start.execution or {}),
        session_id=start.facts.session_id,
        stuck=start.stage == Stage.ACTIVATING and start.last_error is not None,
        last_error=start.last_error,
        by=start.on_behalf_of,
        created_at=start.created_at,
    )


def _obstacle(tx: Tx, project_id: UUID, refusal: Refusal) -> Remark:
    text = refusal.problem.message
    if refusal.problem.reason == "no_module_map":
        return Remark(text=text)
    pending = stored.pending(tx, project_id)
    for agent in tx.pipeline.repository_agents:
        if offer := next((each for each in pending if each.agent == agent), None):
            page = links.handoff_page(project_id, offer.session_id, offer.card_id)
            return Remark(text=text, page=page, label="Open that handoff")
    return Remark(text=text, page=links.provisioning_page(project_id), label="Open the provisioning page")
