"""The ASGI application."""

import asyncio
from functools import cache
from importlib.metadata import version

from fastapi import FastAPI
from fastapi.middleware.cors import CORSMiddleware

from api import errors, openapi
from api.body_limit import BodyLimit
from api.console import files, signing_in
from api.console import routes as console
from api.git_http import routes as git_http
from api.git_http.places import Places
from api.routes import (
    activations,
    agents,
    audit,
    engine,
    events,
    execution,
    git,
    handoffs,
    health,
    projects,
    sessions,
)
from api.services import Services


def create_app(services: Services) -> FastAPI:
    app = FastAPI(
        title="Handoff",
        summary="A durable service for passing work between AI agents",
        version=version("handoff"),
        # These two pages would load scripts from other hosts.
        docs_url=None,
        redoc_url=None,
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.services = services
    app.state.stream_readers = asyncio.Semaphore(events.STREAM_READERS)
    app.state.git_places = Places()
    errors.install(app)
    for routes in (engine, handoffs, activations, events, sessions, projects, agents, git, execution, health):
        app.include_router(routes.router)
    for routes in (audit, git_http, console, signing_in, files):
        app.include_router(routes.router)
    app.add_middleware(BodyLimit)
    if services.cors_origins:
        app.add_middleware(
            CORSMiddleware, allow_origins=services.cors_origins, allow_methods=["*"], allow_headers=["*"]
        )
    app.openapi = cache(lambda: openapi.document(app, services.service_tokens.header))  # type: ignore[method-assign]
    return app
