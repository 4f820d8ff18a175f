"""The commands that list and change things, on a machine that has only the address and a token."""

import csv
import io
import json
import os
import pty
import subprocess
from importlib.metadata import version
from uuid import uuid4

import pytest

from tests.support.deployment import HANDOFF, environment, handoff
from tests.support.gateway import gateway
from tests.support.project import ADMIN, ok
from tests.support.screen import on_screen


class Terminal:
    def __init__(self, stack, folder, user):
        self.settings = {"home": folder, "url": stack.url, "token": stack.token(user)}

    def __call__(self, *arguments, **settings):
        result = handoff(*arguments, **self.settings | settings)
        assert (result.returncode, result.stderr) == (0, "")
        return result.stdout

    def json(self, *arguments, **settings):
        return json.loads(self(*arguments, "--json", **settings))

    def refused(self, *arguments, **settings):
        result = handoff(*arguments, **self.settings | settings)
        assert result.returncode == 1 and "Traceback" not in result.stderr
        return result.stderr


@pytest.fixture
def terminal(stack, project, tmp_path):
    return Terminal(stack, tmp_path, project.owner)


def test_version_is_the_packages():
    assert handoff("--version").stdout == f"handoff {version('handoff')}\n"


def test_a_workspace_is_made_and_found_by_name(stack, tmp_path):
    admin, name = Terminal(stack, tmp_path, ADMIN), f"Équipe {uuid4().hex}"
    made = admin.json("workspace", "create", name)
    project = admin.json("project", "create", "Shop", "--workspace", f" e\u0301quipe  {name[7:]}")

    assert project["workspaceId"] == made["id"]
    assert admin.json("project", "list", "--workspace", made["id"][:13]) == [project]
    assert made in admin.json("workspace", "list")


def test_a_name_that_could_mean_two_projects_changes_neither(terminal):
    name = "[red]Shop\x1b[2J"
    one, other = [terminal.json("project", "create", name)["id"] for _ in range(2)]

    said = terminal.refused("project", "delete", name, "--confirm", name)
    assert one in said and other in said and "\x1b" not in said
    assert "Choose with --project" in terminal.refused("key", "list")
    assert "--confirm" in terminal.refused("project", "delete", one)
    assert "must be the project's name" in terminal.refused("project", "delete", one, "--confirm", "yes")
    assert terminal("project", "list").count(r"[red]Shop\x1b[2J") == 2

    assert "\x1b" not in terminal("project", "delete", one, "--confirm", name)
    assert [each["id"] for each in terminal.json("project", "list") if each["name"] == name] == [other]
    assert "no project with the name or id" in terminal.refused("key", "list", "--project", one)


@pytest.mark.parametrize(("typed", "status"), [("Shop\n", 0), ("yes\n", 1), ("\n", 1), ("\x04", 1)])
def test_a_terminal_asks_for_the_name_of_a_project_to_delete(terminal, typed, status):
    id = terminal.json("project", "create", "Shop")["id"]
    keyboard, its_end = pty.openpty()
    with os.fdopen(keyboard, "wb", buffering=0) as keys, os.fdopen(its_end) as stdin:
        keys.write(typed.encode())
        words, variables = [HANDOFF, "project", "delete", id], environment(**terminal.settings)
        result = subprocess.run(words, env=variables, stdin=stdin, capture_output=True, text=True)

    assert result.returncode == status and "Type its name" in result.stderr
    assert "Traceback" not in result.stderr and (id in terminal("project", "list")) == bool(status)


def test_output_that_nobody_reads_ends_the_command_quietly(terminal):
    unread, stdout = os.pipe()
    os.close(unread)
    variables = environment(**terminal.settings) | {"PYTHONUNBUFFERED": ""}
    result = subprocess.run(
        [HANDOFF, "project", "list"], env=variables, stdout=stdout, stderr=subprocess.PIPE
    )
    os.close(stdout)
    assert (result.returncode, result.stderr) == (1, b"")


def test_members_are_set_and_removed_in_a_workspace_and_in_a_project(terminal, project):
    user, there = "auth0|bo/b?#%41", ("--project", "library loans")
    terminal("member", "set", user, "Viewer")
    terminal("member", "set", user, "maintainer", *there)
    assert {"userId": user, "role": "viewer"} in terminal.json("member", "list")
    assert [user, "maintainer", "project"] in map(str.split, terminal("member", "list", *there).splitlines())

    terminal("member", "remove", user, *there)
    assert "comes from the workspace" in terminal.refused("member", "remove", user, *there)
    terminal("member", "remove", user)
    assert "had no role" in terminal.refused("member", "remove", user)


def test_a_key_is_printed_alone_and_stops_when_it_is_revoked(terminal, stack):
    def status():
        return stack.http.post("/internal/sessions", json={"key": "a"}, headers=as_engine).status_code

    as_engine = {"X-Service-Token": terminal("key", "create", "Desk").removesuffix("\n")}
    assert status() == 201 and "Desk" in terminal("key", "list")
    terminal("key", "revoke", "desk")
    assert status() == 401 and terminal.json("key", "list") == []


def test_an_offer_is_made_in_a_named_session_and_found_by_each_filter(terminal, project):
    earlier = project.offer("qa")
    ok(project.decide("reject", earlier))
    session = terminal.json("session", "open", "Launch")
    assert session["id"] in terminal.refused("offer", "staff")
    offer = terminal.json("offer", "Staff", "--session=launch", "--task=Ch. 2", '--context=["a"]')
    assert terminal.json("show", offer["id"])["context"] == ["a"]

    for filters, expected in (
        (["--since=1h", "--project=Library loans"], [offer, earlier]),
        (["--order=oldest", "--limit=0"], [earlier, offer]),
        (["ch. 2"], [offer]),
        (["--state=Rejected"], [earlier]),
        (["--session=Launch"], [offer]),
        (["--session", earlier["sessionId"]], [earlier]),
        (["--to=QA"], [earlier]),
        (["--from=staff"], []),
        (["--decided-by", project.owner], [earlier]),
        (["--id", offer["id"][:8]], [offer]),
        (["--needs-attention"], [offer]),
        (["--no-needs-attention"], [earlier]),
        (["--until=2020-01-01"], []),
    ):
        assert [each["id"] for each in terminal.json("list", *filters)] == [each["id"] for each in expected]
    cut_short = handoff("list", "--limit=1", **terminal.settings)
    assert "Ch. 2" in cut_short.stdout.splitlines()[-1] and "There are more" in cut_short.stderr

    assert terminal.json("session", "close", "Launch")["status"] == "closed"
    assert "Launch" in terminal("session", "list") and "Launch" not in terminal("session", "list", "--open")


@pytest.fixture
def feed(stack, project):
    """The ids of a feed that is three pages long."""
    stack.sql(
        "INSERT INTO audit (workspace_id, created_at, id, type, actor, project_id, payload)"
        """ SELECT workspace_id, now() - interval '1 day', gen_random_uuid(), 'handoff.rejected',"""
        """ '{"kind": "user", "id": "=zoë"}', id, '{}'"""
        " FROM projects, generate_series(1, 2100) WHERE id = %s",
        project.id,
    )
    rows = stack.sql(
        "SELECT audit.id::text FROM audit JOIN projects USING (workspace_id) WHERE projects.id = %s"
        " ORDER BY audit.created_at, audit.position",
        project.id,
    )
    return [row["id"] for row in rows]


def ids_in(exported):
    return [json.loads(line)["id"] for line in exported.splitlines()]


def test_an_export_has_each_entry_once_in_either_format(terminal, feed):
    assert ids_in(terminal("audit", "export", "--since=2d")) == feed
    assert ids_in(terminal("audit", "export", "--since=2h")) == feed[2100:]
    assert terminal("audit", "export", "--until=2d") == ""
    exported = terminal(
        "audit", "export", "--format=csv", "--type=handoff.rejected", "--project=Library loans"
    )
    rows = csv.DictReader(io.StringIO(exported.removeprefix("\ufeff")))
    assert [(row["id"], row["actorId"]) for row in rows] == [(id, "'=zoë") for id in feed[:2100]]


def test_an_export_waits_out_a_503_and_says_where_to_go_on_after_anything_else(terminal, stack, feed):
    troubles = [503, None, 401]

    def answer(request):
        if "cursor=" in request.path and troubles and (status := troubles.pop(0)):
            return status, {}, b'{"reason": "trouble", "message": "Not now."}'
        real = stack.http.get(request.path, headers={"Authorization": request.headers["Authorization"]})
        return real.status_code, {}, real.content

    with gateway(answer) as address:
        first = handoff("audit", "export", **terminal.settings | {"url": f"http://{address}"})

    assert first.returncode == 1 and ids_in(first.stdout) == feed[:2000]
    assert ids_in(terminal("audit", "export", *first.stderr.split("`")[1].split())) == feed[2000:]


def test_an_export_ends_quietly_when_its_reader_leaves(terminal, feed):
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(
        [HANDOFF, "audit", "export"], env=environment(**terminal.settings), **streams
    ) as export:
        assert ids_in(export.stdout.readline()) == feed[:1]
        export.stdout.close()
        assert export.stderr.read() == b""


def test_an_export_shows_its_progress_on_a_terminal(terminal, feed, tmp_path):
    with (tmp_path / "feed").open("w") as file:
        shown = on_screen(["audit", "export"], environment(**terminal.settings) | {"COLUMNS": "100"}, file)

    assert f"{len(feed):,} entries" in shown and ids_in((tmp_path / "feed").read_text()) == feed
