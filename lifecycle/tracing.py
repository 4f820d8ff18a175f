"""A handoff's spans. With tracing off, an offer's `traceparent` is only passed on, and nothing is loaded.

A span holds ids and states, never a context, a note or an error's text.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from importlib.util import find_spec
from threading import Thread
from typing import TYPE_CHECKING, Any

import structlog

from domain.records import Activation, HandoffRecord, Observation
from store.transaction import Tx

if TYPE_CHECKING:
    from opentelemetry.trace import Tracer

log = structlog.get_logger()

_tracer: Tracer | None = None


@dataclass
class Span:
    # For what it causes.
    traceparent: str | None
    # What it came to, where that is no success.
    trouble: str | None = None


@contextmanager
def exporting() -> Iterator[None]:
    """As the standard variables say. A platform may set them for every process, so a lack is no error."""
    global _tracer

    def setting(name: str) -> str:
        return (
            os.getenv(f"OTEL_EXPORTER_OTLP_TRACES_{name}") or os.getenv(f"OTEL_EXPORTER_OTLP_{name}", "")
        ).strip()

    exporter = os.getenv("OTEL_TRACES_EXPORTER", "").strip().lower()
    if exporter == "none" or not (exporter or setting("ENDPOINT")):
        yield
        return
    if not (
        {exporter, setting("PROTOCOL")} <= {"", "otlp", "http/protobuf"} and find_spec("opentelemetry.sdk")
    ):
        log.warning("tracing.off", cause="Traces need the extra `otel`, and OTLP over http/protobuf.")
        yield
        return
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor

    if "service.name" not in os.getenv("OTEL_RESOURCE_ATTRIBUTES", ""):
        os.environ.setdefault("OTEL_SERVICE_NAME", "handoff")
    # Not the global one, with which FastAPI would record addresses and errors that quote their input.
    provider = TracerProvider(shutdown_on_exit=False)
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    _tracer = provider.get_tracer("handoff")
    try:
        yield
    finally:
        # A collector that is down must not hold up the exit.
        (flushing := Thread(target=provider.shutdown, daemon=True)).start()
        flushing.join(1)


@contextmanager
def span(
    name: str, parent: str | None, period: tuple[datetime, datetime] | None = None, **about: object
) -> Iterator[Span]:
    if _tracer is None:
        yield Span(parent)
        return
    from opentelemetry import trace
    from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

    headers, carrier = TraceContextTextMapPropagator(), {"traceparent": parent or ""}
    began, ended = (int(each.timestamp() * 1e9) for each in period) if period else (None, None)
    attributes = {f"handoff.{key}": str(value) for key, value in about.items() if value}
    started = _tracer.start_span(name, headers.extract(carrier), attributes=attributes, start_time=began)
    headers.inject(carrier, trace.set_span_in_context(started))
    ours = Span(carrier["traceparent"] or None)
    try:
        yield ours
    except BaseException as error:
        ours.trouble = type(error).__name__
        raise
    finally:
        if ours.trouble:
            started.set_status(trace.StatusCode.ERROR, ours.trouble)
        started.end(ended)


def about(activation: Activation) -> dict[str, Any]:
    where = {"project_id": activation.facts.project_id, "session_id": activation.facts.session_id}
    return where | {"id": activation.handoff_id, "activation_id": activation.id, "agent": activation.agent}


def record_waits(tx: Tx) -> None:
    """A wait may last days and outlive any process, so its span is made when it has ended."""
    for seen in tx.observations:
        if seen.name == Observation.WAITED:
            offer: HandoffRecord = seen.fields["offer"]
            period, by = (offer.created_at, offer.facts.now), offer.decided_by and offer.decided_by.kind
            with span("wait", offer.traceparent, period, id=offer.id, status=offer.status, decided_by=by):
                pass
