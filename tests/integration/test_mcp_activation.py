"""`handoff mcp` with an engine key and an activation, spoken to in raw JSON-RPC, as any client may."""

import json
import subprocess
from contextlib import contextmanager
from itertools import count
from uuid import uuid4

import pytest
from mcp import types

from tests.support.deployment import HANDOFF, environment, handoff
from tests.support.project import ok


class Server:
    def __init__(self, process):
        self._process, self._ids = process, count(1)
        about = {"capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
        self.ask("initialize", protocolVersion="2025-06-18", **about)
        self._send(method="notifications/initialized")

    def _send(self, **message):
        print(json.dumps({"jsonrpc": "2.0", **message}), file=self._process.stdin, flush=True)

    def begin(self, tool, **arguments):
        self._send(id=next(self._ids), method="tools/call", params={"name": tool, "arguments": arguments})

    def answer(self):
        return json.loads(self._process.stdout.readline())["result"]

    def ask(self, method, **params):
        self._send(id=next(self._ids), method=method, params=params)
        return self.answer()

    def call(self, tool, **arguments):
        self.begin(tool, **arguments)
        return self.answer()

    def told(self, tool, **arguments):
        result = self.call(tool, **arguments)
        assert not result.get("isError"), result
        return result["structuredContent"]

    def error(self, tool, **arguments):
        result = self.call(tool, **arguments)
        assert result["isError"], result
        return result["content"][0]["text"]


@contextmanager
def serving(project, active):
    stack, key = project.deployment, ok(project.post(f"{project.path}/engine-keys", {"name": "MCP"}))["key"]
    bound = ["--session", project.session_id, "--agent", active["toAgent"], "--task", "t-1"]
    command = [HANDOFF, "mcp", *bound, "--activation", active["activationId"]]
    env = environment(home=stack.folder / "no-home", url=stack.url, engine_key=key)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "encoding": "utf-8"}
    with subprocess.Popen(command, env=env, **pipes) as process:
        try:
            yield Server(process)
        finally:
            process.kill()


@pytest.fixture(scope="module")
def shared(stack):
    project = stack.project()
    with serving(project, project.activate("staff")) as server:
        yield project, server


def read(project, told):
    return ok(project.engine_get(f"handoffs/{told['handoff_id']}"))


@pytest.fixture
def tools(shared):
    listed = [types.Tool.model_validate(tool) for tool in shared[1].ask("tools/list")["tools"]]
    assert "finish" in [tool.name for tool in listed] and "done" in listed[0].input_schema["properties"]
    return listed


def test_googles_sdk_converts_the_schemas_and_loses_nothing(tools):
    from google.genai._mcp_utils import mcp_to_gemini_tools

    for tool, converted in zip(tools, mcp_to_gemini_tools(tools), strict=True):
        [declared] = converted.function_declarations
        assert {
            name: (each.type.lower(), each.description)
            for name, each in declared.parameters.properties.items()
        } == {
            name: (each["type"], each["description"])
            for name, each in tool.input_schema["properties"].items()
        }


def test_openais_sdk_can_make_every_schema_strict(tools):
    from agents.mcp import MCPServerStdio, MCPUtil

    never_started = MCPServerStdio({"command": HANDOFF})
    for tool in tools:
        converted = MCPUtil.to_function_tool(tool, never_started, convert_schemas_to_strict=True)

        assert converted.strict_json_schema
        assert converted.params_json_schema["required"] == list(tool.input_schema["properties"])


def test_text_that_is_cut_in_an_emoji_is_mended_and_an_id_is_refused(shared):
    project, server = shared
    cut, mended = "😀 \\ud83d \ud83d", "😀 \\ud83d \ufffd"

    for sent, stored in ((cut, mended), ({"a": cut}, {"a": mended}), (json.dumps([cut]), [mended])):
        offer = server.told("offer_handoff", to_agent="qa", context=sent)
        assert read(project, offer)["context"] == stored

    withdrawn = server.told("withdraw_handoff", handoff_id=offer["handoff_id"], note=cut)
    assert read(project, withdrawn)["note"] == mended
    assert "artifact_id: is cut" in server.error("offer_handoff", to_agent="qa", artifact_id=cut)


def test_a_wait_ends_with_its_time_a_decision_or_the_output(shared):
    project, server = shared
    offer = server.told("offer_handoff", to_agent="infra", task="t-2")
    which = {"handoff_id": offer["handoff_id"]}
    assert server.told("wait_for_handoff", **which, wait_seconds="0.05")["status"] == "offered"

    server.begin("wait_for_handoff", **which, wait_for="decided", wait_seconds=600)
    ok(project.decide("accept", read(project, offer)))
    assert server.answer()["structuredContent"]["status"] == "accepted"
    server.begin("wait_for_handoff", **which, wait_seconds=600)
    active = project.until(read(project, offer), "active")
    ok(project.report(active, "complete", output={"host": "図"}))

    result = server.answer()
    assert result["content"][-1]["text"] == 'output: {"host": "図"}'
    assert (result["structuredContent"]["output"], active["task"]) == ({"host": "図"}, "t-2")


def test_done_ends_the_activation_with_the_offer(project):
    active = project.activate("staff")
    with serving(project, active) as server:
        server.told("offer_handoff", to_agent="infra", done="false")
        assert project.read(active)["stage"] == "active"

        offers = [server.told("offer_handoff", to_agent="qa", done="true") for _ in range(2)]

        assert "activation_ended" in server.error("finish", output="Another end")
    assert offers[0] == offers[1] and read(project, offers[0])["task"] == "t-1"
    assert project.read(active)["stage"] == "completed"


def test_a_stopped_agent_can_offer_no_more(project):
    active = project.activate("staff")
    with serving(project, active) as server:
        ok(project.act_on(active, "stop"))

        assert "activation_ended" in server.error("offer_handoff", to_agent="qa")


def test_finish_reports_the_output_and_may_be_repeated(project):
    active = project.activate("staff")
    with serving(project, active) as server:
        assert "did you mean output?" in server.error("finish", result="Would be lost")
        for output in ('{"approved": true}', {"approved": True}):
            assert server.told("finish", output=output)["stage"] == "completed"

    assert project.read(active)["output"] == {"approved": True}


def test_with_neither_a_key_nor_a_project_one_line_says_what_is_needed(tmp_path):
    started = handoff("mcp", "--session", uuid4(), "--agent", "po", home=tmp_path)

    [line] = started.stderr.splitlines()
    assert started.returncode == 1 and "HANDOFF_ENGINE_KEY" in line and "--project" in line
