"""Who may call a route. Each route takes exactly one of the callers below, and a test holds it to that."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated
from urllib.parse import unquote
from uuid import UUID

from fastapi import Depends, Path, Request
from pydantic import BaseModel, TypeAdapter

from api import origins
from api.credentials import Person, lock_for
from api.services import Services, services_of
from domain.errors import Conflict, InvalidInput, Unauthenticated
from domain.offers import valid_traceparent
from domain.roles import Role, require
from domain.wire import MAX_ID_LENGTH
from store import idempotency, logins, projects
from store.database import Database
from store.idempotency import Keyed
from store.transaction import Tx

ProjectId = Annotated[UUID, Path(alias="projectId")]
SessionId = Annotated[UUID, Path(alias="sessionId")]
HandoffId = Annotated[UUID, Path(alias="handoffId")]
ActivationId = Annotated[UUID, Path(alias="activationId")]
WorkspaceId = Annotated[UUID, Path(alias="workspaceId")]

_ID = TypeAdapter(UUID)
_RESPOND_ASYNC = re.compile(r"(^|,)\s*respond-async\s*($|[,;])", re.IGNORECASE)


@dataclass(frozen=True)
class Caller:
    request: Request

    @property
    def services(self) -> Services:
        return services_of(self.request)

    @property
    def database(self) -> Database:
        return self.services.database

    @property
    def waits(self) -> bool:
        return not _RESPOND_ASYNC.search(",".join(self.request.headers.getlist("prefer")))

    @property
    def traceparent(self) -> str | None:
        return valid_traceparent(self.request.headers.get("traceparent"))

    @property
    def identity(self) -> str:
        return "engine"

    async def write[T](self, work: Callable[[Tx], T]) -> T:
        def awaited(tx: Tx) -> T:
            tx.awaited = self.waits
            return work(tx)

        return await self.database.write(awaited)

    async def write_once[M: BaseModel](
        self, body: BaseModel | None, result_type: type[M], work: Callable[[Tx], M]
    ) -> M:
        """A write that honours `Idempotency-Key`."""
        keyed = None
        if key := self.request.headers.get("idempotency-key"):
            if len(key) > MAX_ID_LENGTH:
                raise InvalidInput("Idempotency-Key", f"must be at most {MAX_ID_LENGTH} characters long")
            scope = f"{self.identity} {self.request.scope['path'].lower()}"
            session_id = self.request.path_params.get("sessionId")
            said = body.model_dump(mode="json") if body else None
            keyed = Keyed(scope, key, said, _ID.validate_python(session_id) if session_id else None)
        return await self.write(lambda tx: idempotency.once(tx, keyed, result_type, work))


@dataclass(frozen=True)
class User(Caller):
    person: Person

    @property
    def id(self) -> str:
        return self.person.user_id

    @property
    def identity(self) -> str:
        return f"user:{self.id}"


@dataclass(frozen=True)
class Member(User):
    project_id: UUID


@dataclass(frozen=True)
class Participant(Member):
    session_id: UUID


def is_secure(services: Services) -> bool:
    return services.public_url.lower().startswith("https:")


def cookie_name(services: Services) -> str:
    """The prefix makes browsers refuse a cookie of this name from a sibling host."""
    return ("__Host-" if is_secure(services) else "") + services.user_tokens.sign_ins.cookie_name


def presented_lock(request: Request) -> str | None:
    """Browsers send a cookie to every port of its host, so the page locks it with a key only it can read."""
    # In the query for a stream or a link, which can carry no header.
    return lock_for(request.headers.get("handoff-page-key") or request.query_params.get("pageKey"))


async def _person(request: Request) -> Person:
    services = services_of(request)
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() == "bearer":
        person = await _bearer(request, token)
    elif cookie := request.cookies.get(cookie_name(services)):
        person = services.user_tokens.sign_ins.verify("cookie", cookie)
        origins.require_own_page(request)
        if person.lock != presented_lock(request):
            raise Unauthenticated("This sign-in works only from the console that made it.")
        await services.database.read(check_signed_in, person)
    # Last, because Cloudflare Access may stand in front of a service whose people sign in another way.
    elif services.user_tokens.jwks_url and (token := request.headers.get("cf-access-jwt-assertion", "")):
        person = await _bearer(request, token)
    else:
        raise Unauthenticated("Send a JWT as `Authorization: Bearer <token>`.")
    # A browser's tabs share one credential, which may have changed since this one drew its user's name.
    shown = request.headers.get("handoff-shown-user")
    if shown is not None and unquote(shown) != person.user_id:
        raise Conflict("user_changed", f"This browser is now signed in as {person.user_id}.")
    return person


async def _bearer(request: Request, token: str) -> Person:
    person = await services_of(request).user_tokens.verify(token.strip())
    origins.require_trusted_sender(request)
    return person


def check_signed_in(tx: Tx, person: Person) -> None:
    if person.login_id and logins.is_spent(tx, person.login_id):
        raise Unauthenticated("You have signed out.")


@dataclass(frozen=True)
class Guard:
    """A dependency that lets a caller in. `credential` names its OpenAPI security scheme."""

    role: Role | None = None
    credential: str | None = "userToken"


class _Anyone(Guard):
    async def __call__(self, request: Request) -> Caller:
        return Caller(request)


class _WithServiceToken(Guard):
    async def __call__(self, request: Request) -> Caller:
        tokens = services_of(request).service_tokens
        if not tokens.accepts(request.headers.get(tokens.header, "")):
            raise Unauthenticated(f"Send the service token in the {tokens.header} header.")
        return Caller(request)


class _AnyUser(Guard):
    async def __call__(self, request: Request) -> User:
        return User(request, await _person(request))


class _InWorkspace(Guard):
    async def __call__(self, request: Request, workspace_id: WorkspaceId) -> User:
        user = User(request, await _person(request))
        role = await user.database.read(projects.role_in_workspace, workspace_id, user.id)
        require(role, self.role or Role.OWNER, "workspace")
        return user


class _InProject(Guard):
    async def __call__(self, request: Request, project_id: ProjectId) -> Member:
        member = Member(request, await _person(request), project_id)
        require(await member.database.read(projects.role_in, project_id, member.id), self.role or Role.OWNER)
        return member


class _InSession(Guard):
    async def __call__(self, request: Request, project_id: ProjectId, session_id: SessionId) -> Participant:
        user = Participant(request, await _person(request), project_id, session_id)
        await user.database.read(check_participant, user, self.role or Role.OWNER)
        return user


def check_participant(tx: Tx, user: Participant, role: Role) -> None:
    projects.require_in_session(tx, user.project_id, user.session_id, user.id, role)


Anyone = Annotated[Caller, Depends(_Anyone(credential=None))]
# For what spans projects, which no engine key opens.
Service = Annotated[Caller, Depends(_WithServiceToken(credential="serviceToken"))]
AnyUser = Annotated[User, Depends(_AnyUser())]
WorkspaceViewer = Annotated[User, Depends(_InWorkspace(Role.VIEWER))]
WorkspaceMaintainer = Annotated[User, Depends(_InWorkspace(Role.MAINTAINER))]
WorkspaceOwner = Annotated[User, Depends(_InWorkspace(Role.OWNER))]
Viewer = Annotated[Member, Depends(_InProject(Role.VIEWER))]
Developer = Annotated[Member, Depends(_InProject(Role.DEVELOPER))]
Maintainer = Annotated[Member, Depends(_InProject(Role.MAINTAINER))]
SessionViewer = Annotated[Participant, Depends(_InSession(Role.VIEWER))]
SessionDeveloper = Annotated[Participant, Depends(_InSession(Role.DEVELOPER))]
