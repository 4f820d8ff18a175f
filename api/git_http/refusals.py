"""Errors as git shows them: it prints a body in plain text, and hides any other."""

from collections.abc import Callable, Coroutine
from typing import Any

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import PlainTextResponse
from fastapi.routing import APIRoute

from api import origins
from domain.errors import NotFound, Refusal


class Unavailable(Refusal):
    def __init__(self, message: str) -> None:
        super().__init__(503, "repository_unavailable", message)


def as_text(request: Request, refusal: Refusal) -> Response:
    status, headers = refusal.problem.status_code, {"X-Content-Type-Options": "nosniff"}
    # A browser would ask for the password, keep it, and send it for any page that asks.
    if status == 401 and not origins.is_from_browser(request):
        headers["WWW-Authenticate"] = 'Basic realm="Handoff", charset="UTF-8"'
    if status == 503:
        headers["Retry-After"] = "1"
    return PlainTextResponse(f"{refusal.problem.message}\n", status, headers)


class GitRoute(APIRoute):
    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def handle_for_git(request: Request) -> Response:
            try:
                return await handle(request)
            except Refusal as refusal:
                return as_text(request, refusal)
            except RequestValidationError:  # The project's id is all that is parsed.
                return as_text(request, NotFound("project"))

        return handle_for_git
