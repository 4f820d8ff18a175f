import asyncio
import http.client
import json
import socket
import subprocess
import sys
from pathlib import Path
from uuid import uuid4

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from domain.events import EventType
from service.embedded.process import LOOPBACK
from tests.support.project import ok, refusal
from tests.support.waiting import eventually

MIB = 1024 * 1024
ANY_TEXT = st.text(
    st.characters(exclude_categories=()) | st.sampled_from("\x00\ud800'\"%\\$:{}"), max_size=20
)


def raw_post(project, route, content, content_type="application/json"):
    headers = project.deployment.as_engine | {"Content-Type": content_type}
    url = f"/internal/sessions/{project.session_id}/{route}"
    return project.deployment.http.post(url, content=content, headers=headers)


def raw_offer(project, **more):
    """Escaped as ASCII, so that lone surrogates and NaN get through to the server."""
    return raw_post(
        project, "handoffs", json.dumps({"projectId": project.id, "fromAgent": "po", "toAgent": "qa"} | more)
    )


def nested(depth):
    return {"in": nested(depth - 1)} if depth > 1 else {}


def test_a_context_may_be_one_mebibyte_and_64_levels_deep(project):
    for context in ({"x": "y" * (MIB - 8)}, nested(64)):
        assert project.read(project.offer(context=context))["context"] == context


@pytest.mark.parametrize("context", ["text", "", [1, {"a": None}], [], 0, False], ids=repr)
def test_a_context_is_any_json_value(project, context):
    offer = project.offer(context=context)
    assert project.offer(context=context)["id"] == offer["id"]
    ok(project.decide("accept", offer))
    project.until(offer, "active")
    assert (
        repr(project.read(offer)["context"]) == repr(project.engine_calls[0].body["context"]) == repr(context)
    )


def test_half_an_emoji_in_free_text_is_replaced_over_http_and_through_temporal(project):
    assert project.read(ok(raw_offer(project, context=["cut \ud83d"])))["context"] == ["cut \ufffd"]

    async def start():
        offer = {"projectId": project.id, "sessionId": project.session_id, "context": "cut \ud83d"}
        client = await project.deployment.temporal()
        await client.start_workflow(
            "Handoff",
            offer | {"fromAgent": "po", "toAgent": "staff"},
            id=f"handoff-{id}",
            task_queue="handoffs",
        )

    id = uuid4()
    asyncio.run(start())
    eventually(lambda: len(project.events()) == 2)
    assert project.read({"sessionId": project.session_id, "id": id})["context"] == "cut \ufffd"


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("context", {"x": "y" * (MIB - 7)}),
        ("context", nested(65)),
        ("context", {"x": float("inf")}),
        ("artifactId", "\ud800"),
        ("toAgent", "x" * 101),
        ("toAgent", " "),
        ("toAgent", "a\x1b[2Jb"),
        ("artifactId", "x" * 256),
        ("expiresInSeconds", 0),
        ("expiresInSeconds", 1e300),
        ("expiresInSeconds", True),
        ("seAusente", "yes"),
        ("projectId", "1"),
    ],
    ids=lambda value: ascii(value)[:20],
)
def test_what_is_past_a_limit_is_refused_with_the_field_named(project, field, value):
    refused = raw_offer(project, **{field: value})
    assert (*refusal(refused), refused.json()["field"]) == (400, "invalid_input", field)
    assert project.events() == []


@pytest.mark.parametrize(
    "content", [b"", b"{", b"\xff\xfe\xfd", b"[" * 200_000, b"9" * 5000, b"null"], ids=len
)
def test_a_body_that_is_no_json_object_is_refused(project, content):
    assert refusal(raw_post(project, "handoffs", content)) == (400, "invalid_input")


def test_a_forgotten_content_type_is_named_and_a_byte_order_mark_is_harmless(project):
    body = json.dumps({"projectId": project.id, "fromAgent": "po", "toAgent": "qa"})
    assert (
        "application/json"
        in raw_post(project, "handoffs", body, "application/x-www-form-urlencoded").json()["message"]
    )
    ok(raw_post(project, "handoffs", body.encode("utf-8-sig")))


@pytest.mark.parametrize("chunked", [False, True])
def test_an_oversized_request_is_refused_without_reading_the_rest(stack, project, chunked):
    framing = "Transfer-Encoding: chunked" if chunked else f"Content-Length: {100 * MIB}"
    head = (
        f"POST /internal/sessions/{project.session_id}/handoffs HTTP/1.1\r\nHost: x\r\n{framing}\r\n"
        f"X-Service-Token: {stack.settings['service_token']}\r\nContent-Type: application/json\r\n\r\n"
    )
    with socket.create_connection((LOOPBACK, stack.settings["port"]), timeout=20) as connection:
        connection.sendall(
            head.encode() + (b"%x\r\n" % (100 * MIB) + b" " * (2 * MIB + 1) if chunked else b"")
        )
        response = http.client.HTTPResponse(connection)
        response.begin()
        assert (response.status, json.load(response)["reason"]) == (413, "request_too_large")


@settings(max_examples=60, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(text=ANY_TEXT)
def test_any_text_is_kept_with_whole_characters_or_refused_with_its_field_named(project, text):
    whole = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")

    def kept(response, field, read):
        if response.status_code == 400:
            assert response.json()["field"] == field
        else:
            assert read(ok(response)) == whole

    def post(path, **body):
        headers = project.deployment.as_user(project.owner) | {"Content-Type": "application/json"}
        return project.deployment.http.post(path, content=json.dumps(body), headers=headers)

    rule = {"projectId": project.id, "type": "artifact.business_rule", "actorKind": "agent", "actorId": "po"}
    kept(raw_offer(project, artifactId=text), "artifactId", lambda offer: offer["artifactId"])
    kept(
        raw_offer(project, context={text: text}),
        "context",
        lambda offer: project.read(offer)["context"][whole],
    )
    kept(
        post(f"{project.session}/handoffs/{project.offer()['id']}/reject", note=text),
        "note",
        lambda it: it["note"],
    )
    kept(post(f"{project.path}/sessions", name=text), "name", lambda session: session["name"])
    written = raw_post(project, "events", json.dumps(rule | {"payload": {"title": text}}))
    if written.status_code == 400:
        assert written.json()["field"] in ("payload", "payload.title")
    else:
        assert project.get(f"{project.path}/coverage")["rules"][-1]["title"] == whole


def test_the_engine_cannot_write_handoffs_own_events_or_pass_for_a_person(project):
    for type in EventType:
        written = project.engine_post("events", type=type, actorKind="agent", actorId="po", payload={})
        assert refusal(written) == (400, "reserved_event_type")
    assert (
        project.engine_post("events", type="x", actorKind="user", actorId="a", payload={}).status_code == 400
    )
    untitled = project.engine_post(
        "events", type="artifact.business_rule", actorKind="agent", actorId="po", payload={}
    )
    assert untitled.json()["field"] == "payload.title"
    assert project.events() == []


def test_pages_cover_everything_once_and_in_order(stack, project):
    offers = [project.offer(f"agent-{number}")["id"] for number in range(205)]
    stack.project().offer()

    listed, cursor = [], ""
    while cursor is not None:
        page = project.get(f"/handoffs?state=offered&limit=70&cursor={cursor}")
        listed, cursor = listed + [each["id"] for each in page["items"]], page["nextCursor"]

    assert listed == offers
    assert [each["id"] for each in project.get(f"/handoffs?idPrefix={offers[7][:11].upper()}")["items"]] == [
        offers[7]
    ]
    assert len(project.get(f"{project.session}/events")["items"]) == 50
    assert len(project.get(f"{project.session}/events?limit=999")["items"]) == 200
    assert [each["seq"] for each in ok(project.engine_get("events", afterSeq=203))["items"]] == [204, 205]
    for query in ("cursor=x", "limit=0", "state=lost", "idPrefix=%25"):
        assert refusal(project.request("GET", f"/handoffs?{query}")) == (400, "invalid_input")
    assert refusal(project.request("GET", "/nowhere")) == (404, "not_found")


def test_the_routes_answer_as_the_openapi_document_says(stack, project, tmp_path):
    ids = {"workspaceId": project.workspace_id, "projectId": project.id, "sessionId": project.session_id}
    ids |= {"handoffId": project.offer()["id"], "body.projectId": project.id}
    project.add_module_map()
    config = tmp_path / "schemathesis.toml"
    config.write_text("[parameters]\n" + "".join(f'"{name}" = "{value}"\n' for name, value in ids.items()))
    headers = stack.as_user(project.owner) | stack.as_engine
    checks = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
    command = [
        *(
            Path(sys.executable).with_name("schemathesis"),
            "--config-file",
            config,
            "run",
            f"{stack.url}/openapi.json",
        ),
        *(f"--header={name}: {value}" for name, value in headers.items()),
        *("--seed=1", "--max-examples=15", "--phases=coverage,fuzzing", f"--checks={checks}"),
        # The stream never ends, and a closed session would turn every later write into the same 409.
        "--exclude-path-regex=/(stream|close)$",
        "--generation-database=none",
        "--suppress-health-check=all",
    ]

    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    assert run.returncode == 0, run.stdout[-6000:]
