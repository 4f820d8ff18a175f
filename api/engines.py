"""The engine as a caller: with the service token in every project, or with a key in that key's own."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated
from uuid import UUID

from fastapi import Depends, Request

from api.access import Caller, Guard, SessionId
from api.services import services_of
from domain.errors import InvalidInput, NotFound, Unauthenticated
from domain.projects import EngineKey
from store import engine_keys
from store.database import Database
from store.transaction import Tx


@dataclass(frozen=True)
class EngineCaller(Caller):
    key: EngineKey | None

    def project(self, named: UUID | None) -> UUID:
        if self.key and named not in (None, self.key.project_id):
            raise NotFound("project")
        if not (project_id := self.key.project_id if self.key else named):
            raise InvalidInput("projectId", "is needed with the service token")
        return project_id

    def check_key(self, tx: Tx) -> None:
        if self.key and not engine_keys.stands(tx, self.key.id):
            raise Unauthenticated("This engine key has been revoked.")

    async def write[T](self, work: Callable[[Tx], T]) -> T:
        """Checked again under the project's lock, so that nothing commits after its key's revocation."""

        def checked(tx: Tx) -> T:
            result = work(tx)
            self.check_key(tx)
            return result

        return await super().write(checked)


async def presented_key(database: Database, token: str, session_id: UUID | None = None) -> EngineKey:
    key, reaches_session = await database.read(engine_keys.find, token, session_id)
    if key is None:
        raise Unauthenticated("This engine key has been revoked, or is not one of this deployment's.")
    if session_id and not reaches_session:
        raise NotFound("session")
    return key


async def _engine(request: Request, session_id: UUID | None) -> EngineCaller:
    services = services_of(request)
    header = services.service_tokens.header
    if services.service_tokens.accepts(token := request.headers.get(header, "")):
        return EngineCaller(request, None)
    if not token.startswith(engine_keys.PREFIX):
        raise Unauthenticated(f"Send the service token, or an engine key, in the {header} header.")
    return EngineCaller(request, await presented_key(services.database, token, session_id))


class _InSession(Guard):
    async def __call__(self, request: Request, session_id: SessionId) -> EngineCaller:
        return await _engine(request, session_id)


class _Anywhere(Guard):
    async def __call__(self, request: Request) -> EngineCaller:
        return await _engine(request, None)


Engine = Annotated[EngineCaller, Depends(_InSession(credential="serviceToken"))]
EngineWithNoSession = Annotated[EngineCaller, Depends(_Anywhere(credential="serviceToken"))]
