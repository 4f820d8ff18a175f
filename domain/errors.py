"""Every way in which a request is turned down."""

from collections.abc import Iterable, Mapping
from typing import Any, Self

from pydantic import ConfigDict

from domain.wire import Wire


class Problem(Wire):
    """The body of an error. Some reasons add fields of their own."""

    model_config = ConfigDict(extra="allow")

    status_code: int
    reason: str
    message: str


class Refusal(Exception):
    def __init__(self, status_code: int, reason: str, message: str, **details: Any) -> None:
        super().__init__(message)
        self.problem = Problem(status_code=status_code, reason=reason, message=message, **details)

    @classmethod
    def restored(cls, problem: Problem) -> Refusal:
        return Refusal(problem.status_code, problem.reason, problem.message, **problem.model_extra or {})


class InvalidInput(Refusal):
    def __init__(self, field: str, cause: str, reason: str = "invalid_input", **details: Any) -> None:
        super().__init__(400, reason, f"{field}: {cause}", field=field, **details)

    @classmethod
    def from_errors(cls, errors: Iterable[Mapping[str, Any]]) -> Self:
        """Names the first field that pydantic found wrong."""
        field, cause = explain(next(iter(errors)))
        return cls(field or "body", cause)


def explain(error: Mapping[str, Any]) -> tuple[str, str]:
    """The dotted path and the cause of one pydantic error."""
    return ".".join(str(part) for part in error["loc"]), error["msg"].removeprefix("Value error, ")


class Unauthenticated(Refusal):
    def __init__(self, message: str) -> None:
        super().__init__(401, "unauthenticated", message)


class NotFound(Refusal):
    def __init__(self, what: str) -> None:
        super().__init__(404, "not_found", f"No such {what}.")


class Conflict(Refusal):
    def __init__(self, reason: str, message: str, **details: Any) -> None:
        super().__init__(409, reason, message, **details)
