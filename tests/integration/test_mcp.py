"""`handoff mcp` as a real subprocess, called by the SDK's own client."""

import json
import signal
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from functools import partial
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread
from uuid import uuid4

import pytest
from anyio.from_thread import start_blocking_portal
from mcp import Client, MCPError, StdioServerParameters
from mcp.client.stdio import stdio_client

from service.embedded.process import LOOPBACK, free_port
from tests.support.deployment import HANDOFF, environment, handoff
from tests.support.project import ok
from tests.support.waiting import PATIENCE_SECONDS, eventually


def bound_to(project_id, session_id, agent):
    return ["mcp", "--project", str(project_id), "--session", str(session_id), "--agent", agent]


class Model:
    """What an agent framework holds: a client, and behind it the server's process."""

    def __init__(self, portal, client):
        self.tools = partial(portal.call, client.list_tools)
        self.call = lambda tool, **arguments: portal.call(client.call_tool, tool, arguments)

    def told(self, tool, **arguments):
        result = self.call(tool, **arguments)
        assert not result.is_error, result.content
        told = result.structured_content
        assert [each.text for each in result.content] == [
            told["message"],
            f"handoff_id: {told['handoff_id']}",
            *([f"output: {json.dumps(told['output'], ensure_ascii=False)}"] if "output" in told else []),
        ]
        return told

    def error(self, tool, **arguments):
        result = self.call(tool, **arguments)
        assert result.is_error, result.content
        return result.content[0].text


@contextmanager
def connected(project, agent="po", mode="auto", **settings):
    stack = project.deployment
    given = {
        "home": stack.folder / "no-home",
        "url": stack.url,
        "service_token": stack.settings["service_token"],
    }
    server = StdioServerParameters(
        command=HANDOFF,
        args=bound_to(project.id, project.session_id, agent),
        env=environment(**given | settings),
    )
    with (
        start_blocking_portal() as portal,
        portal.wrap_async_context_manager(Client(stdio_client(server, sys.stderr), mode=mode)) as client,
    ):
        yield Model(portal, client)


@pytest.fixture(scope="module")
def shared(stack):
    """One server for the tests that need no project of their own, since each takes a while to start."""
    project = stack.project()
    with connected(project, "PO") as model:
        yield project, model


def test_no_tool_accepts_or_chooses_who_calls(shared):
    _, model = shared

    tools = {tool.name: tool for tool in model.tools().tools}

    assert {name: list(tool.input_schema["properties"]) for name, tool in tools.items()} == {
        "offer_handoff": ["to_agent", "artifact_id", "context", "expires_in_seconds", "task"],
        "handoff_status": ["handoff_id"],
        "wait_for_handoff": ["handoff_id", "wait_for", "wait_seconds"],
        "withdraw_handoff": ["handoff_id", "note"],
    }
    assert all(tool.description for tool in tools.values())
    offering = tools["offer_handoff"].description
    assert "\n- ux-designer: UX Designer" in offering and "\n- po:" not in offering
    assert "ux-designer, " in tools["offer_handoff"].input_schema["properties"]["to_agent"]["description"]
    with pytest.raises(MCPError, match="No tool 'accept_handoff'"):
        model.call("accept_handoff")


def test_a_model_is_told_why_it_waits_and_then_that_the_target_is_active(shared):
    project, model = shared
    offer = {"to_agent": "arquiteto", "artifact_id": "backlog-1", "context": {"ideia": "図書館"}}

    waiting = model.told("offer_handoff", **offer)
    assert "no business rules yet" in waiting["message"]
    assert waiting["message"] == ok(project.engine_get(f"handoffs/{waiting['handoff_id']}"))["message"]

    project.cover_backlog()
    accepted = model.told("offer_handoff", **offer)
    assert (accepted["handoff_id"], accepted["status"]) == (waiting["handoff_id"], "accepted")
    eventually(
        lambda: "is active" in model.told("handoff_status", handoff_id=waiting["handoff_id"])["message"]
    )
    [start] = [call.body for call in project.engine_calls]
    assert (start["fromAgent"], start["artifactId"], start["context"]) == (
        "po",
        "backlog-1",
        offer["context"],
    )

    assert "agente_ja_ativo" in model.error("offer_handoff", **offer)
    assert "handoff_not_offered" in model.error("withdraw_handoff", handoff_id=waiting["handoff_id"])


@pytest.mark.parametrize("context", [{"n": 1}, [1, "two"], "Plain text"])
def test_an_offer_as_models_send_it_is_the_same_as_a_clean_one(shared, context):
    project, model = shared
    clean = model.told("offer_handoff", to_agent="dev-lead", context=context, expires_in_seconds=3600)

    sent = model.told(
        "offer_handoff",
        to_agent="Dev Lead",
        context=context if isinstance(context, str) else json.dumps(context),
        expires_in_seconds="3600",
        artifact_id="",
        task=None,
        toolCallId="call_1",
    )

    assert sent == clean
    assert ok(project.engine_get(f"handoffs/{sent['handoff_id']}"))["context"] == context
    model.told("withdraw_handoff", handoff_id=sent["handoff_id"], note="")


def test_the_status_of_a_rejection_has_the_note(shared):
    project, model = shared
    handoff_id = model.told("offer_handoff", to_agent="qa", expires_in_seconds=600)["handoff_id"]
    rejected = ok(project.post(f"{project.session}/handoffs/{handoff_id}/reject", {"note": "Too early"}))

    told = model.told("handoff_status", handoff_id=handoff_id)

    assert told["message"] == 'The offer to QA was rejected with the note "Too early".'
    assert rejected["expiresAt"]


def test_the_status_says_how_an_agent_ended_and_it_can_then_be_offered_to_again(shared):
    project, model = shared
    for stage, said, end in (
        ("completed", "and Criativo has completed.", partial(project.report, action="complete", output=[1])),
        ("failed", "but Criativo failed (No disk).", partial(project.report, action="fail", error="No disk")),
        ("stopped", "and Criativo was stopped.", partial(project.act_on, action="stop")),
    ):
        handoff_id = model.told("offer_handoff", to_agent="criativo")["handoff_id"]
        accepted = ok(project.post(f"{project.session}/handoffs/{handoff_id}/accept"))
        ok(end(project.until(accepted, "active")))

        told = model.told("handoff_status", handoff_id=handoff_id)

        assert (told["status"], told["stage"]) == ("accepted", stage)
        assert told["message"] == f"The handoff to Criativo was accepted, {said}"


def test_an_agent_withdraws_its_own_offer_and_may_say_so_twice(shared):
    project, model = shared
    handoff_id = model.told("offer_handoff", to_agent="infra")["handoff_id"]

    for _ in range(2):
        told = model.told("withdraw_handoff", handoff_id=handoff_id, note="null")
        assert told["message"] == 'The offer to Infra was withdrawn with the note "null".'
    events = [each for each in project.events("handoff.withdrawn") if each["payload"]["toAgent"] == "infra"]
    assert [event["actor"]["id"] for event in events] == ["po"]


def test_it_withdraws_no_offer_of_another_agent_a_person_or_another_session(shared):
    project, model = shared
    project.activate("po", source="criativo")
    manual = ok(project.post(f"{project.session}/handoffs", {"toAgent": "staff"}))
    anothers = project.offer("ux-designer", "criativo")
    elsewhere = project.in_new_session().offer("dev-lead", "po")
    assert manual["fromAgent"] == "po"
    assert model.told("offer_handoff", to_agent="staff")["handoff_id"] == manual["id"]

    for offer, said in ((manual, "only its own"), (anothers, "only its own"), (elsewhere, "No such handoff")):
        assert said in model.error("withdraw_handoff", handoff_id=offer["id"])
        assert project.read(offer)["status"] == "offered"


@pytest.mark.parametrize(
    ("tool", "arguments", "said"),
    [
        ("offer_handoff", {"to_agent": "dev-backend"}, "offer to its lead, dev-lead"),
        ("offer_handoff", {"to_agent": "po"}, "cannot offer to itself"),
        ("offer_handoff", {}, "to_agent: Field required"),
        (
            "offer_handoff",
            {"to_agent": "qa", "fromAgent": "staff"},
            "The arguments are to_agent, artifact_id",
        ),
        ("offer_handoff", {"to_agent": "qa", "contxt": "text"}, "did you mean context? The arguments are"),
        ("offer_handoff", {"to_agent": "qa", "done": True}, "done: is not available"),
        ("handoff_status", {"handoff_id": "00000000-0000-4000-8000-000000000000"}, "No such handoff"),
        ("handoff_status", {"handoff_id": "../events"}, "handoff_id: Input should be a valid UUID"),
        ("withdraw_handoff", {"handoff_id": "x/../..?a=#"}, "handoff_id: Input should be a valid UUID"),
    ],
)
def test_a_refusal_is_a_tool_error_that_names_its_cause_and_leaves_nothing(shared, tool, arguments, said):
    project, model = shared
    before = project.events()

    assert said in model.error(tool, **arguments)
    assert project.events() == before


@contextmanager
def relaying(project, port):
    """Passes requests on to the API, and loses the answers to the next `losing` POSTs."""

    class Relay(BaseHTTPRequestHandler):
        losing = 0

        def pass_on(self):
            body = self.rfile.read(int(self.headers.get("content-length", 0)))
            answer = project.deployment.http.request(
                self.command, self.path, content=body, headers=dict(self.headers)
            )
            if self.command == "POST" and Relay.losing:
                Relay.losing -= 1
                return
            self.send_response(answer.status_code)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(answer.content)

        do_GET = do_POST = pass_on

    with HTTPServer((LOOPBACK, port), Relay) as server:
        Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield Relay
        finally:
            server.shutdown()


def test_an_outage_is_a_tool_error_and_a_lost_answer_is_safe_to_repeat(project):
    port = free_port()
    with connected(project, url=f"http://{LOOPBACK}:{port}") as model, ExitStack() as exits:
        assert "does not answer" in model.error("handoff_status", handoff_id=str(uuid4()))
        relay = exits.enter_context(relaying(project, port))
        relay.losing = 1
        assert "repeating it is safe" in model.error("offer_handoff", to_agent="staff")
        [made] = project.get(f"{project.session}/handoffs")
        ok(project.decide("reject", made, {"note": "No"}))

        # Without the key, this would be a second offer; without a new read, it would say "waits".
        repeated = model.told("offer_handoff", to_agent="staff")
        assert (repeated["handoff_id"], repeated["status"]) == (made["id"], "rejected")

        second = model.told("offer_handoff", to_agent="staff")["handoff_id"]
        relay.losing = 1
        assert "repeating it is safe" in model.error("withdraw_handoff", handoff_id=second)
        assert model.told("withdraw_handoff", handoff_id=second)["status"] == "withdrawn"
    assert project.event_types() == [
        f"handoff.{each}" for each in ("offered", "rejected", "offered", "withdrawn")
    ]


def test_a_client_of_the_older_protocol_is_served_and_a_wrong_token_is_a_tool_error(project):
    with connected(project, mode="legacy", service_token="not-the-service-token") as model:
        assert "unauthenticated" in model.error("offer_handoff", to_agent="staff")


@pytest.mark.parametrize(("agent", "said"), [(" ", "--agent: "), ("po", "HANDOFF_SERVICE_TOKEN is not set")])
def test_a_bad_start_gets_one_line(tmp_path, agent, said):
    started = handoff(*bound_to(uuid4(), uuid4(), agent), home=tmp_path, port=free_port())

    [line] = started.stderr.splitlines()
    assert (started.returncode, started.stdout) == (1, "") and said in line


def test_ctrl_c_ends_a_server_that_waits_for_its_client(tmp_path):
    command = [HANDOFF, *bound_to(uuid4(), uuid4(), "po")]
    env = environment(home=tmp_path, port=free_port(), service_token=uuid4().hex)
    with subprocess.Popen(
        command, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as server:
        print('{"jsonrpc": "2.0", "id": 1, "method": "ping"}', file=server.stdin, flush=True)
        assert '"id":1' in server.stdout.readline()

        server.send_signal(signal.SIGINT)

        assert server.wait(PATIENCE_SECONDS) == -signal.SIGINT


def test_without_the_extra_one_line_says_how_to_get_it(tmp_path):
    hidden = "import sys; sys.modules['mcp'] = None; from cli.main import main; main()"
    command = [sys.executable, "-c", hidden, *bound_to(uuid4(), uuid4(), "po")]

    started = subprocess.run(command, env=environment(home=tmp_path), capture_output=True, text=True)

    [line] = started.stderr.splitlines()
    assert (started.returncode, started.stdout) == (1, "") and "pip install '.[mcp]'" in line
