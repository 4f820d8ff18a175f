"""The OpenAPI document, with the credentials and the errors that the routes really have."""

from collections.abc import Iterator
from typing import Any

from fastapi import FastAPI
from fastapi.openapi.utils import get_openapi
from fastapi.routing import APIRoute, RouteContext, iter_route_contexts

from api import outbound_routes
from api.access import Guard
from domain.errors import Problem

_IDEMPOTENCY_KEY = {
    "name": "Idempotency-Key",
    "in": "header",
    "description": "The same key and body gives the first result; another body gives 422.",
    "schema": {"type": "string", "maxLength": 255},
}
_PREFER = {
    "name": "Prefer",
    "in": "header",
    "description": "`respond-async` answers as soon as the request is stored, before its effects.",
    "schema": {"type": "string"},
}
KEYED = {"parameters": [_IDEMPOTENCY_KEY]}
WAITS = {"parameters": [_PREFER]}
KEYED_AND_WAITS = {"parameters": [_IDEMPOTENCY_KEY, _PREFER]}

_ERRORS = {
    400: "The input is invalid; `field` names where.",
    401: "No credentials, or bad ones.",
    403: "The caller's role is too low, or the rules forbid it.",
    404: "It does not exist, or the caller has no role in its project.",
    409: "The state does not allow it; `reason` says why.",
    413: "The request is larger than 2 MiB.",
    422: "The Idempotency-Key was used with another body.",
    503: "A part that this needs is down. Try again.",
}


def guarded_routes(app: FastAPI) -> Iterator[tuple[RouteContext, list[Guard]]]:
    for route in iter_route_contexts(app.routes):
        if isinstance(route.original_route, APIRoute):
            yield route, [each.call for each in route.dependant.dependencies if isinstance(each.call, Guard)]


def document(app: FastAPI, service_token_header: str) -> dict[str, Any]:
    schema = get_openapi(
        title=app.title,
        version=app.version,
        summary=app.summary,
        routes=app.routes,
        webhooks=outbound_routes.router.routes,
    )
    components = schema["components"]
    for unused in ("HTTPValidationError", "ValidationError"):
        components["schemas"].pop(unused, None)
    components["schemas"]["Problem"] = Problem.model_json_schema()
    components["securitySchemes"] = {
        "userToken": {"type": "http", "scheme": "bearer", "bearerFormat": "JWT"},
        "serviceToken": {
            "type": "apiKey",
            "in": "header",
            "name": service_token_header,
            "description": "The service token, or an engine key.",
        },
    }
    components["securitySchemes"]["engineToken"] = components["securitySchemes"]["serviceToken"] | {
        "description": "What Handoff sends: HANDOFF_ENGINE_TOKEN, or else the service token."
    }
    for name, (path, answers) in outbound_routes.ANSWERS.items():
        operation = schema["webhooks"][name]["post"]
        operation |= {"operationId": name, "responses": answers}
        if path:
            operation |= {"summary": f"POST {path}", "x-path": path, "security": [{"engineToken": []}]}
    for route, guards in guarded_routes(app):
        for method in route.methods or ():
            if operation := schema["paths"].get(route.path_format, {}).get(method.lower()):
                _complete(operation, method, guards[0])
    return schema


def _complete(operation: dict[str, Any], method: str, guard: Guard) -> None:
    operation["security"] = [{guard.credential: []}] if guard.credential else []
    if guard.role:
        operation["x-role"] = guard.role.value
    parameters = operation.get("parameters", [])
    writes = method != "GET"
    possible = {
        400: bool(parameters) or "requestBody" in operation,
        401: bool(guard.credential),
        403: bool(guard.role) or writes,
        404: any(each["in"] == "path" for each in parameters),
        409: writes,
        413: writes,
        422: _IDEMPOTENCY_KEY in parameters,
        503: True,
    }
    operation["responses"].pop("422", None)
    content = {"application/json": {"schema": {"$ref": "#/components/schemas/Problem"}}}
    for status, description in _ERRORS.items():
        if possible[status]:
            operation["responses"][str(status)] = {"description": description, "content": content}
