"""Starting a project's execution."""

from typing import Annotated
from uuid import UUID

from fastapi import APIRouter
from pydantic import Field

from api.access import Maintainer
from api.openapi import KEYED_AND_WAITS
from api.waiting import start_settled
from domain.handoffs import Stage
from domain.wire import Wire
from lifecycle import starting
from store import activations
from store.transaction import Tx

router = APIRouter(prefix="/projects/{projectId}/execution", tags=["execution"])


class Budget(Wire):
    # The largest integer that every JSON reader keeps exact.
    task_budget_micros: Annotated[int, Field(ge=0, le=2**53 - 1, strict=True)] | None = None


class ExecutionStart(Wire):
    session_id: UUID
    modules: list[str]
    status: Stage
    last_error: str | None


class _Begun(Wire):
    # Its stored answer is erased with this session.
    id: UUID
    activation_id: UUID


@router.post("/activate", status_code=201, openapi_extra=KEYED_AND_WAITS)
async def activate_execution(user: Maintainer, body: Budget | None = None) -> ExecutionStart:
    """With no budget, the stored one stays. A request that equals one still under way joins it."""
    budget = body.task_budget_micros if body else None

    def begin(tx: Tx) -> _Begun:
        begun = starting.execution_of(tx, user.project_id, budget, user.id)
        return _Begun(id=begun.facts.session_id, activation_id=begun.id)

    first = await user.write_once(body or Budget(), _Begun, begin)
    started = await start_settled(user, await user.database.read(activations.get, first.activation_id))
    where = {
        "session_id": started.facts.session_id,
        "status": started.stage,
        "last_error": started.last_error,
    }
    return ExecutionStart.model_validate(where | (started.execution or {}))
