"""Every error leaves as `{statusCode, reason, message, ...details}`."""

from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from domain.errors import InvalidInput, Refusal
from domain.wire import MAX_DEPTH

_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "1"}}


def install(app: FastAPI) -> None:
    for kind in (Refusal, RequestValidationError, HTTPException, Exception):
        app.add_exception_handler(kind, _respond)


async def _respond(_: Request, error: Exception) -> Response:
    problem = _as_refusal(error).problem
    headers = getattr(error, "headers", None) or _HEADERS.get(problem.status_code)
    return Response(problem.model_dump_json(), problem.status_code, headers, "application/json")


def _as_refusal(error: Exception) -> Refusal:
    match error:
        case Refusal():
            return error
        case RequestValidationError():
            return _invalid(error.errors()[0])
        case HTTPException(status_code=400):
            return InvalidInput("body", f"must be JSON in UTF-8, nested at most {MAX_DEPTH} levels deep")
        case HTTPException(status_code=413):
            return Refusal(413, "request_too_large", "A request must not be larger than 2 MiB.")
        case HTTPException():
            status = HTTPStatus(error.status_code)
            return Refusal(status.value, status.name.lower(), f"{status.phrase}.")
    return Refusal(500, "internal_error", "Something broke. The service's log has the details.")


def _invalid(error: dict[str, Any]) -> Refusal:
    if error["type"] == "json_invalid":
        return InvalidInput("body", f"is not JSON ({error['ctx']['error']} at character {error['loc'][1]})")
    if isinstance(error.get("input"), bytes):
        return InvalidInput("Content-Type", "must be application/json")
    return InvalidInput.from_errors([{**error, "loc": error["loc"][1:]}])
