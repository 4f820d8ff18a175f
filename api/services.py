"""What the routes work with. `cli` puts it together."""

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


def services_of(request: Request) -> Services:
    services: Services = request.app.state.services
    return services
