"""The metrics alone over HTTP, on a port of their own."""

from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import PlainTextResponse
from starlette.routing import Route

from service.metrics import Metrics


def metrics_app(metrics: Metrics) -> Starlette:
    async def scrape(_: Request) -> PlainTextResponse:
        return PlainTextResponse(await metrics.render())

    return Starlette(routes=[Route("/metrics", scrape)])
