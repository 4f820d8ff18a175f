"""What the lists can be narrowed by."""

import re
from datetime import UTC, datetime
from typing import Annotated, Any, Literal
from uuid import UUID

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from domain.handoffs import Stage, Status
from domain.wire import AgentId, Identifier, Title, Wire


def _with_its_plus(typed: Any) -> Any:
    """In a query that nobody encoded, the + of an offset arrives as a space."""
    return (
        re.sub(r"(:\d\d(\.\d+)?) (\d\d:?\d\d)$", r"\1+\3", typed.strip()) if isinstance(typed, str) else typed
    )


Moment = Annotated[
    datetime,
    BeforeValidator(_with_its_plus),
    AfterValidator(lambda moment: moment if moment.tzinfo else moment.replace(tzinfo=UTC)),
]


class _Period(Wire):
    project_id: UUID | None = None
    since: Moment | None = Field(None, description="From this time on. With no offset, it is UTC.")
    until: Moment | None = Field(None, description="Before this time.")
    order: Literal["oldest", "newest"] = "oldest"

    @model_validator(mode="before")
    @classmethod
    def _without_blanks(cls, given: Any) -> Any:
        """A form sends the fields that were left empty."""
        if not isinstance(given, dict):
            return given
        return {name: value for name, value in given.items() if not isinstance(value, str) or value.strip()}


class AuditFilter(_Period):
    type: Identifier | None = None


class HandoffFilter(_Period):
    state: Status | Stage | None = None
    id_prefix: Annotated[str, Field(pattern=r"^(-?[0-9a-fA-F]){0,32}-?$")] | None = None
    session_id: UUID | None = None
    to_agent: AgentId | None = None
    from_agent: AgentId | None = None
    decided_by: Identifier | None = Field(None, description="An actor's id.")
    q: Title | None = Field(None, description="Text in its ids, names, task or note, whatever the case.")
    needs_attention: bool | None = Field(
        None, description="It waits, has failed, is stuck, or has left nobody at work."
    )
