import subprocess
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from uuid import uuid4

import pytest
from opentelemetry import trace
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.sdk.trace import TracerProvider
from temporalio.client import Client

from service.embedded.process import LOOPBACK
from tests.support.engine import in_turn
from tests.support.project import ok
from tests.support.waiting import eventually
from tests.support.workflows import Workflow

TRACE, CALLER = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"
PARENT = f"00-{TRACE}-{CALLER}-01"


@pytest.fixture
def collected(monkeypatch):
    """What an OTLP collector has been sent."""
    bodies = []

    class Collector(BaseHTTPRequestHandler):
        def do_POST(self):
            bodies.append(self.rfile.read(int(self.headers["content-length"])))
            self.send_response(200)
            self.end_headers()

    with ThreadingHTTPServer((LOOPBACK, 0), Collector) as server:
        Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", f"http://{LOOPBACK}:{server.server_port}")
        monkeypatch.setenv("OTEL_BSP_SCHEDULE_DELAY", "50")
        yield bodies
        server.shutdown()


def spans_in(bodies):
    resources = [
        each for body in bodies for each in ExportTraceServiceRequest.FromString(body).resource_spans
    ]
    spans = [span for each in resources for scope in each.scope_spans for span in scope.spans]
    return sorted(spans, key=lambda span: span.start_time_unix_nano)


def test_one_trace_runs_from_the_offer_to_the_engine_across_processes(deploy, collected):
    deployment = deploy()
    deployment.start("worker"), deployment.start("api")
    project = deployment.project()
    project.engine_answers(in_turn(503, 200))

    offer = project.offer("arquiteto", context={"card": "4111-1111"}, headers={"traceparent": PARENT})
    ok(project.decide("accept", offer, {"note": "a private note"}))
    eventually(lambda: len(spans_in(collected)) == 5)

    root, *rest = spans = spans_in(collected)
    assert [span.name for span in spans] == ["offer", "wait", "provision", "agent/start", "agent/start"]
    assert {span.trace_id.hex() for span in spans} == {TRACE} and root.parent_span_id.hex() == CALLER
    assert {span.parent_span_id for span in rest} == {root.span_id}
    assert [span.status.message for span in spans[3:]] == ["The engine answered HTTP 503.", ""]
    assert [call.headers["traceparent"] for call in project.engine_calls] == [
        f"00-{TRACE}-{span.span_id.hex()}-01" for span in spans[3:]
    ]
    for private in ("4111-1111", "a private note", deployment.settings["service_token"]):
        assert private.encode() not in b"".join(collected)


@pytest.mark.parametrize(
    ("sent", "passed_on"), [(PARENT, PARENT), ("nonsense", None), (f"00-{'0' * 32}-{CALLER}-01", None)]
)
def test_with_tracing_off_an_offers_traceparent_is_passed_on(project, sent, passed_on):
    project.activate(headers={"traceparent": sent})
    workflow = Workflow.offer(project, "qa", traceparent=sent)
    workflow.decide("accept")
    workflow.result()
    assert [call.headers.get("traceparent") for call in project.engine_calls] == [passed_on] * 2


@pytest.mark.filterwarnings("ignore:The opentelemetry._logs")
async def test_the_trace_of_temporals_own_interceptor_reaches_the_engine(project):
    from temporalio.contrib.opentelemetry import TracingInterceptor

    project.cover_backlog()
    settings, tracer = project.deployment.settings, TracerProvider().get_tracer("engine")
    client = await Client.connect(
        settings["temporal_address"],
        namespace=settings["temporal_namespace"],
        interceptors=[TracingInterceptor(tracer)],
    )
    with tracer.start_as_current_span("turn") as turn:
        offer = Workflow(project, "").argument("arquiteto")
        await client.execute_workflow("Handoff", offer, id=f"handoff-{uuid4()}", task_queue="handoffs")
    [call] = project.engine_calls
    assert call.headers["traceparent"].split("-")[1] == trace.format_trace_id(
        turn.get_span_context().trace_id
    )


def test_with_tracing_off_its_sdk_is_not_loaded():
    code = (
        "import sys, service.api, service.worker, lifecycle.tracing as t\n"
        "with t.exporting(), t.span('offer', None): sys.exit('opentelemetry.sdk' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
