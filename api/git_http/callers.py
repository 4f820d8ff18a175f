"""Who may fetch and push. Git sends a credential as the password of HTTP's Basic scheme."""

import base64
from dataclasses import dataclass
from typing import Annotated
from uuid import UUID

from fastapi import Depends, Request

from api import origins
from api.access import Caller, Guard, ProjectId
from api.engines import presented_key
from api.services import services_of
from domain.errors import NotFound, Unauthenticated
from domain.roles import Role, require
from store import engine_keys, projects

_ASK = "Give the service token, an engine key or your own token as the password. Any user name will do."


@dataclass(frozen=True)
class GitCaller(Caller):
    project_id: UUID
    role: Role


def _credential(request: Request) -> tuple[str, bool]:
    """Also whether it may be an engine's. A bearer token, which an identity proxy adds, is a person's."""
    scheme, _, value = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() == "bearer":
        return value.strip(), False
    try:
        user, _, password = base64.b64decode(value).decode().partition(":")
    except ValueError:
        raise Unauthenticated(_ASK) from None
    # People also write https://TOKEN@host.
    if scheme.lower() != "basic" or not (token := password.strip() or user.strip()):
        raise Unauthenticated(_ASK)
    return token, True


async def _role(request: Request, project_id: UUID) -> Role | None:
    services, (token, may_be_an_engine) = services_of(request), _credential(request)
    if may_be_an_engine and token.startswith(engine_keys.PREFIX):
        key = await presented_key(services.database, token)
        if key.project_id != project_id:
            raise NotFound("project")
    elif not (may_be_an_engine and services.service_tokens.accepts(token)):
        if "." not in token:  # Then it is no JWT, and the fault is not in a token's claims.
            raise Unauthenticated(f"That is no credential of this deployment. {_ASK}")
        person = await services.user_tokens.verify(token)
        return await services.database.read(projects.role_in, project_id, person.user_id)
    return Role.DEVELOPER if await services.database.read(projects.is_live, project_id) else None


class _WithPassword(Guard):
    async def __call__(self, request: Request, project_id: ProjectId) -> GitCaller:
        role = await _role(request, project_id)
        origins.require_trusted_sender(request)
        return GitCaller(request, project_id, require(role, self.role or Role.OWNER))


ROLE_TO_PUSH = Role.DEVELOPER
Fetcher = Annotated[GitCaller, Depends(_WithPassword(Role.VIEWER, "gitPassword"))]
Pusher = Annotated[GitCaller, Depends(_WithPassword(ROLE_TO_PUSH, "gitPassword"))]
