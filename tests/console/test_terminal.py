import json
import re
import subprocess
import sys
from collections import Counter

import pytest

from service.embedded.process import free_port
from tests.support.deployment import environment, handoff
from tests.support.engine import in_turn
from tests.support.project import ASYNC, ok
from tests.support.screen import on_screen
from tests.support.waiting import eventually

HOSTILE = "[bold red]x[/] :smile: \x1b[2J\x9b\u202e\x07"
NEUTRAL = r"[bold red]x[/] :smile: \x1b[2J\x9b\u202e\x07"


@pytest.fixture
def terminal(stack, project, tmp_path):
    """A command on a machine that has only the address and a token."""

    def run(*arguments, user=None, **settings):
        token = stack.token(user or project.owner)
        return handoff(*arguments, **{"home": tmp_path, "url": stack.url, "token": token} | settings)

    return run


def printed(result):
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout


def complaint(result):
    assert (result.returncode, result.stdout) == (1, "") and "Traceback" not in result.stderr
    return result.stderr


def test_the_inbox_lists_waiting_and_failed_handoffs_one_to_a_line(terminal, project):
    assert printed(terminal("inbox")) == "Nothing is waiting for you.\n"
    project.engine_answers(422)
    failed, waiting = project.offer("qa"), project.offer("arquiteto", expiresInSeconds=7200)
    ok(project.decide("accept", failed))
    failed = project.until(failed, "failed")

    _, first, second = printed(terminal("inbox")).splitlines()

    for fact in (waiting["id"][:8], "Library loans", "PO → Arquiteto", "in 2 h", "creates the repository"):
        assert fact in first
    assert second.startswith(failed["id"][:8]) and failed["lastError"] in second
    listed = {each["id"]: each for each in project.get("/handoffs")["items"]}
    assert json.loads(printed(terminal("inbox", "--json"))) == [listed[waiting["id"]], listed[failed["id"]]]


def test_a_prefix_is_enough_to_accept_retry_and_reject(terminal, project):
    project.engine_answers(in_turn(422, 202))
    offer, other = project.offer(), project.offer("qa")

    assert "The handoff to Staff was accepted" in printed(terminal("accept", f" {offer['id'][:8].upper()} "))
    project.until(offer, "failed")
    assert json.loads(printed(terminal("retry", offer["workflowId"], "--json")))["stage"] != "failed"
    assert "rejected" in printed(terminal("reject", other["id"][:11], "--note", "Not yet"))

    project.until(offer, "active")
    assert json.loads(printed(terminal("show", other["id"], "--json"))) == project.read(other)
    assert project.read(other)["note"] == "Not yet"


def test_stop_ends_an_agent_once_and_not_an_offer(terminal, project):
    active, waiting = project.activate(), project.offer("qa")

    for _ in range(2):
        said = printed(terminal("stop", active["id"][:8], "--note", "Wrong brief"))
        assert said == "The handoff to Staff was accepted, and Staff was stopped.\n"

    assert [event["payload"]["note"] for event in project.events("agent.stopped")] == ["Wrong brief"]
    assert "handoff_not_accepted" in complaint(terminal("stop", waiting["id"]))


def test_the_inbox_says_what_to_do_about_a_failed_agent_and_a_dead_end_and_stop_dismisses(terminal, project):
    failed = project.activate("qa", task="Chapter 2")
    ok(project.report(failed, "fail", error="Out of memory\n" * 1000))
    dead_end = ok(project.hand_on(project.activate(), "infra"))
    ok(project.decide("reject", dead_end))

    _, first, second = printed(terminal("inbox")).splitlines()

    for fact in ("PO → QA (Chapter 2)", "Out of memory", f"`handoff retry {failed['id'][:8]}`"):
        assert fact in first and len(first) < 500
    for fact in ("rejected", "left nobody at work", f"`handoff stop {dead_end['id'][:8]}`"):
        assert fact in second
    for each in (failed, dead_end):
        assert printed(terminal("stop", each["id"])).startswith("Dismissed. The ")
    assert printed(terminal("inbox")) == "Nothing is waiting for you.\n"


@pytest.mark.parametrize(
    ("output", "shown"),
    [
        ({"id": 2**64, "ç": [None]}, '  {"id": 18446744073709551616, "ç": [null]}\n'),
        ("Done\r\nState  failed\0", "  Done\n  State  failed\\x00\n"),
        (False, "  false\n"),
        (None, ""),
    ],
    ids=["object", "lines", "false", "none"],
)
def test_show_prints_the_task_and_any_output(terminal, project, output, shown):
    handoff = project.activate(task="Chapter 2")
    ok(project.report(handoff, "complete", output=output))

    facts, _, rest = printed(terminal("show", handoff["id"])).partition("\nOutput\n")

    assert re.search(r"^Task +Chapter 2\nState +completed$", facts, re.MULTILINE) and rest == shown


def test_a_refusal_exits_non_zero_with_its_reason(terminal, project):
    offer = project.offer()
    assert "insufficient_role" in complaint(terminal("accept", offer["id"], user=project.member("viewer")))
    assert "No handoff in your projects" in complaint(terminal("show", offer["id"], user="stranger"))
    ok(project.decide("reject", offer))
    assert "handoff_not_offered" in complaint(terminal("accept", offer["id"], "--json"))


def test_an_ambiguous_or_empty_prefix_decides_nothing(terminal, project):
    ids = [project.offer(f"agent-{number}")["id"] for number in range(17)]
    [(digit, _)] = Counter(each[0] for each in ids).most_common(1)

    assert next(each for each in ids if each[0] == digit) in complaint(terminal("accept", digit))
    assert "is not a handoff's id" in complaint(terminal("accept", ""))
    assert project.events("handoff.accepted") == []


def test_a_missing_token_or_server_says_what_to_do(terminal, stack):
    assert "handoff token USER" in complaint(terminal("inbox", token=None))
    assert "not valid" in complaint(terminal("inbox", token="a.b.c"))
    assert "does not answer" in complaint(terminal("inbox", url=f"http://127.0.0.1:{free_port()}"))
    assert printed(terminal("inbox", token=f"Bearer {stack.token('ana')}\n"))


@pytest.mark.parametrize("on_a_terminal", [False, True])
def test_what_others_wrote_cannot_style_or_steer_the_terminal(terminal, project, tmp_path, on_a_terminal):
    def shown(*command):
        if not on_a_terminal:
            return printed(terminal(*command))
        settings = {"url": project.deployment.url, "token": project.deployment.token(project.owner)}
        return on_screen(command, environment(home=tmp_path, **settings) | {"COLUMNS": "400"})

    project.deployment.sql("UPDATE projects SET name = %s WHERE id = %s", HOSTILE, project.id)
    offer = project.offer(context={"key\x1b[2J": HOSTILE})
    completed, failed = project.activate("qa"), project.activate("infra")
    ok(project.report(completed, "complete", output=HOSTILE))
    ok(project.report(failed, "fail", error=HOSTILE))
    project.deployment.sql("UPDATE handoffs SET task = %s WHERE project_id = %s", HOSTILE, project.id)

    for times, *command in (
        (5, "inbox"),
        (3, "show", offer["id"]),
        (3, "show", completed["id"]),
        (1, "stop", failed["id"]),
        (1, "reject", offer["id"], "--note", HOSTILE),
    ):
        output = shown(*command)
        assert output.count(NEUTRAL) == times
        assert not any(each in output for each in ("\x1b[2J", "\x9b", "\u202e", "\x07"))
    assert printed(terminal("show", offer["id"], "--json")).isascii()


@pytest.mark.parametrize("command", [["--help"], ["inbox"], ["token", "ana"], ["login", "ana"]], ids=" ".join)
def test_the_commands_import_no_server_library(stack, tmp_path, command):
    settings = {"url": stack.url, "token": stack.token("ana"), "jwt_secret": stack.settings["jwt_secret"]}
    result = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "cli", *command],
        env=environment(home=tmp_path, **settings),
        capture_output=True,
        text=True,
        check=True,
    )
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "argparse" in imported and not imported & {"fastapi", "sqlalchemy", "temporalio", "psycopg"}
    assert command[0] == "login" or not imported & {
        "aiohttp",
        "asyncio",
        "pydantic",
        "rich.console",
        "cryptography.x509",
    }
    assert command[0] in ("login", "--help") or not imported & {"inspect", "_colorize"}


def test_stuck_and_direct_starts_are_listed_and_can_be_shown_retried_and_stopped(terminal, project):
    project.engine_answers(lambda call: 422 if call.body["agent"] == "criativo" else 401)
    start = ok(project.start("criativo", {"context": ["a", 2**64]}))["activationId"]
    ok(project.decide("accept", stuck := project.offer(), headers=ASYNC))
    eventually(lambda: project.get("/console/inbox")["counts"] == {"offered": 0, "failed": 1, "stuck": 1})

    _, first, second = printed(terminal("inbox")).splitlines()

    assert re.match(f"{start[:8]} +failed .* → Criativo .*HTTP 422.*handoff retry", first)
    assert re.match(f"{stuck['id'][:8]} +stuck .*HTTP 401", second)
    assert f'["a", {2**64}]' in printed(terminal("show", start[:8]))
    assert "no offer to accept" in complaint(terminal("accept", start))
    project.engine_answers(202)
    again = json.loads(printed(terminal("retry", start, "--json")))
    assert (again["id"], again["directStart"]) == (start, True) and again["activationId"] != start
    assert printed(terminal("stop", again["activationId"])) == "Criativo was stopped.\n"
    assert json.loads(printed(terminal("show", start, "--json")))["context"] == ["a", 2**64]
