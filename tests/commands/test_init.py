import json
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from uuid import uuid4

import pytest

from cli.setup.files import token_in
from service.embedded.process import LOOPBACK, free_port
from tests.commands.test_tutorial import enter, terminal
from tests.support.deployment import environment, handoff
from tests.support.project import ok
from tests.support.waiting import PATIENCE_SECONDS, eventually

ROOT = Path(__file__).parents[2]
FILES = {"pipeline.toml", "handoff.env", "engine.env"}
KILLED_BEFORE = """
import os, pathlib, sqlalchemy
from cli.main import main
def die(*_): os._exit(9)
{} = die
main()
"""


@pytest.fixture
def folder(stack, tmp_path, monkeypatch):
    """It comes after `stack`, so that the server of forks has started in the repository."""
    (made := tmp_path / "Bob's shop").mkdir()
    monkeypatch.chdir(made)
    return made


@pytest.fixture
def user():
    return f"user-{uuid4().hex}"


def contents(folder):
    return {each.name: each.read_bytes() for each in folder.iterdir()}


def assert_set_up_once(stack, folder, user):
    def only(path):
        [one] = ok(stack.http.get(path, headers=stack.as_user(user)))["items"]
        return one

    assert (only("/workspaces")["name"], only("/projects")["name"]) == ("My team", "Bob's shop")
    key = only(f"/projects/{only('/projects')['id']}/engine-keys")
    as_engine = {"X-Service-Token": token_in(folder / "engine.env", "engine_key")}
    session = ok(stack.http.post("/internal/sessions", json={"key": "a"}, headers=as_engine))
    assert session["projectId"] == key["projectId"] and contents(folder).keys() == FILES


def test_beside_a_running_service_it_makes_everything_once_and_overwrites_nothing(stack, folder, user):
    (folder / "pipeline.toml").write_text("[agents.mine]\n")
    with ThreadPoolExecutor() as pool:
        runs = list(pool.map(lambda _: stack.run("init", "--user", user), range(2)))
    assert [(each.returncode, each.stderr) for each in runs] == [(0, "")] * 2
    before = contents(folder)

    assert stack.run("init").stdout.count("Kept") == 3
    assert "already set up" in stack.run("init", "--project", "Another").stderr
    assert contents(folder) == before and before["pipeline.toml"] == b"[agents.mine]\n"
    assert_set_up_once(stack, folder, user)
    assert {stat.S_IMODE(each.stat().st_mode) for each in folder.glob("*.env")} == {0o600}
    assert b"HANDOFF_TOKEN" not in before["engine.env"] and "hek_" not in runs[0].stdout


@pytest.mark.parametrize("step", ["sqlalchemy.Connection.commit", "pathlib.Path.rename"])
def test_a_run_that_was_killed_around_its_commit_is_finished_by_the_next(stack, folder, user, step):
    (folder / "pipeline.toml").write_text("[agents.mine]\n")
    command = [sys.executable, "-c", KILLED_BEFORE.format(step), "init", "--user", user]
    assert subprocess.run(command, env=environment(**stack.settings)).returncode == 9
    assert contents(folder).keys() == {"pipeline.toml", ".engine.env.draft"}

    assert stack.run("init", "--user", user).returncode == 0
    assert_set_up_once(stack, folder, user)


def test_with_only_the_home_it_finds_the_running_service_and_keeps_its_addresses(stack, folder, user):
    assert handoff("init", "--user", user, home=stack.settings["home"]).returncode == 0

    assert_set_up_once(stack, folder, user)
    assert token_in(folder / "engine.env", "url") == stack.url
    assert token_in(folder / "handoff.env", "port") == str(stack.settings["port"])
    assert token_in(folder / "handoff.env", "engine_url") == stack.engine.url


def test_an_env_file_of_something_else_is_left_alone_and_nothing_is_made(stack, folder, user):
    (folder / "engine.env").write_text("MODEL=small\n")

    assert "holds no key that works here" in stack.run("init", "--user", user).stderr
    assert (folder / "engine.env").read_text() == "MODEL=small\n"
    assert ok(stack.http.get("/workspaces", headers=stack.as_user(user)))["items"] == []


def test_from_nothing_to_the_readmes_example(servers, folder, tmp_path):
    home, port, log = tmp_path / "home", free_port(), tmp_path / "log"
    made = handoff("init", "--user=ana", home=home, port=free_port(), engine_url=f"http://{LOOPBACK}:{port}")
    assert made.returncode == 0, made.stderr
    assert "engine_token" not in json.loads((home / "secrets.json").read_text())
    temporal = {"temporal_address": servers.temporal.address, "temporal_namespace": servers.new_namespace()}
    example = f". ./engine.env && export PYTHONPATH=$PYTHONPATH:{ROOT}/client:{ROOT}/examples/review_loop && "
    serving = f"{example} exec uvicorn engine:engine --port {port}"

    with (
        log.open("a") as output,
        terminal(folder, temporal, "-c", ". ./handoff.env && exec handoff up", stdout=output) as up,
        terminal(folder, {}, "-c", serving, stdout=output),
        terminal(folder, {}, stdout=subprocess.PIPE) as mine,
    ):
        try:
            eventually(lambda: "Handoff is ready" in log.read_text() or up.poll() is not None)
            assert "was accepted automatically" in enter(mine, f"({example} python -m engine)\n"), (
                log.read_text()
            )
            enter(mine, ". ./handoff.env\n")
            [gate] = eventually(lambda: json.loads(enter(mine, "handoff list --to publisher --json\n")))
            assert (
                json.loads(enter(mine, f"handoff accept {gate['id']} --json\n"))["decidedBy"]["id"] == "ana"
            )
            assert "Kept" in enter(mine, "handoff init\n")
        finally:
            up.terminate()  # So that it stops its Postgres.
            up.wait(PATIENCE_SECONDS)
