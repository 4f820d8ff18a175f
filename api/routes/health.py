"""Whether the service is alive, and whether it can do its job."""

from fastapi import APIRouter
from fastapi.responses import PlainTextResponse

from api.access import Anyone, Service
from domain.errors import Refusal
from domain.wire import Wire

router = APIRouter(tags=["health"])


class Health(Wire):
    status: str


@router.get("/healthz")
async def alive(_: Anyone) -> Health:
    return Health(status="alive")


@router.get("/readyz")
async def ready(caller: Anyone) -> Health:
    """200 once an offer can be carried through: Postgres takes writes, and Temporal and a worker answer."""
    if obstacle := await caller.services.obstacle():
        raise Refusal(503, "not_ready", obstacle)
    return Health(status="ready")


@router.get("/metrics", response_class=PlainTextResponse)
async def metrics(caller: Service) -> bytes:
    """This process's Prometheus metrics. HANDOFF_METRICS_PORT serves them with no token."""
    return await caller.services.metrics()
