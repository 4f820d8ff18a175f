"""The API, put together from the settings."""

from fastapi import FastAPI

from api.app import create_app
from api.credentials import ServiceTokens
from api.services import Services
from service import home
from service.tokens import user_tokens
from service.wiring import Wiring


def build_app(wiring: Wiring) -> FastAPI:
    settings = wiring.settings
    accepted = tuple(filter(None, (settings.service_token, settings.service_token_also_accepted)))
    services = Services(
        database=wiring.database,
        listener=wiring.listener,
        user_tokens=user_tokens(settings),
        admins=home.admins(settings),
        service_tokens=ServiceTokens(settings.service_token_header, accepted),
        obstacle=wiring.obstacle,
        repos_dir=settings.repositories,
        adopt_dir=settings.adopt_dir,
        cors_origins=settings.cors_origins,
        public_url=settings.public_url,
        temporal_ui_url=settings.temporal_ui_url,
        temporal_namespace=settings.temporal_namespace,
        metrics=wiring.metrics.render,
    )
    return create_app(services)
