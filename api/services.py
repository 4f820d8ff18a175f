"""What the routes work with. `service` puts it together."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from pathlib import Path

from starlette.requests import Request

from api.credentials import ServiceTokens, UserTokens
from store.database import Database
from store.listener import Listener


@dataclass(frozen=True)
class Services:
    database: Database
    listener: Listener
    user_tokens: UserTokens
    # Who may create a workspace. None is anyone with a token.
    admins: frozenset[str] | None
    service_tokens: ServiceTokens
    # What keeps an offer from being carried through, if anything.
    obstacle: Callable[[], Awaitable[str | None]]
    repos_dir: Path
    adopt_dir: Path | None
    cors_origins: tuple[str, ...]
    public_url: str
    temporal_ui_url: str | None
    temporal_namespace: str
    # In Prometheus's text format.
    metrics: Callable[[], Awaitable[bytes]]

    def may_create_workspaces(self, user_id: str) -> bool:
        return self.admins is None or user_id in self.admins


def services_of(request: Request) -> Services:
    services: Services = request.app.state.services
    return services
