import json
import subprocess
import sys

import pytest

from service.embedded.process import LOOPBACK, free_port
from tests.commands.test_up import one_line_of
from tests.support.deployment import handoff
from tests.support.project import ok
from tests.support.workflows import Workflow

NOWHERE = f"{LOOPBACK}:{free_port()}"


@pytest.mark.parametrize(
    ("command", "settings", "named"),
    [
        ("up", {}, "HANDOFF_ENGINE_URL"),
        ("up", {"port": "eighty"}, "HANDOFF_PORT"),
        ("up", {"engine_url": "localhost:4000"}, "HANDOFF_ENGINE_URL"),
        ("up", {"engine_url": f"http://{NOWHERE}", "pipeline": "absent.toml"}, "absent.toml"),
        ("api", {"jwt_secret": "hunter2"}, "HANDOFF_JWT_SECRET"),
        ("api", {"service_token": "s" * 32, "signal_secret": "s" * 32}, "pass for a person"),
        ("worker", {}, "HANDOFF_SIGNAL_SECRET"),
        ("worker", {"webhook_url": f"http://{NOWHERE}"}, "HANDOFF_WEBHOOK_SECRET"),
        ("worker", {"temporal_address": f"http://{NOWHERE}"}, "HANDOFF_TEMPORAL_ADDRESS"),
        ("migrate", {"database_url": "mysql://x"}, "HANDOFF_DATABASE_URL"),
        ("migrate", {"database_url": f"postgresql://u:a@hunter2@{NOWHERE}/d"}, "percent-encoded"),
        ("migrate", {"database_url": f"postgresql://u:hunter2/a@{NOWHERE}/d"}, "percent-encoded"),
        ("migrate", {"database_url": f"postgresql://u:hunter2@{NOWHERE}/d"}, "Connection refused"),
        ("token ann", {}, "HANDOFF_JWT_SECRET"),
        ("sign accept handoff-1 ann", {}, "HANDOFF_SIGNAL_SECRET"),
        ("sign retry handoff-1 ann", {}, "Only accept and reject"),
    ],
)
def test_a_wrong_or_missing_setting_gets_one_line_with_no_secret(tmp_path, command, settings, named):
    line = one_line_of(handoff(*command.split(), **{"home": tmp_path, "port": free_port()} | settings))
    assert named in line
    assert "hunter2" not in line


@pytest.mark.parametrize("hours", ["nan", "inf", "0", "soon"])
def test_a_tokens_life_must_be_a_number_in_range(tmp_path, hours):
    result = handoff("token", "ann", "--hours", hours, home=tmp_path, jwt_secret="s" * 32)
    assert (result.returncode, result.stdout) == (2, "")
    assert f"--hours: '{hours}' is not a number" in result.stderr


def test_a_part_refuses_a_database_that_was_not_migrated(stack, servers):
    assert "handoff migrate" in one_line_of(stack.run("worker", database_url=servers.new_database()))


def test_token_prints_a_jwt_and_nothing_else(stack):
    token = stack.run("token", "ann").stdout.removesuffix("\n")
    assert ok(stack.http.get("/projects", headers={"Authorization": f"Bearer {token}"}))["items"] == []


def test_sign_prints_an_argument_that_the_workflow_takes(stack, project):
    workflow = Workflow.offer(project)
    workflow.signal(
        "reject", json.loads(stack.run("sign", "reject", workflow.id, project.owner, "--note=No").stdout)
    )
    assert (workflow.result()["status"], workflow.result()["note"]) == ("rejected", "No")
    assert project.events("handoff.rejected")[0]["payload"]["via"] == "operator"


def test_help_loads_no_heavy_library():
    check = (
        "import sys, cli.main; print({'fastapi', 'sqlalchemy', 'temporalio', 'pydantic'} & set(sys.modules))"
    )
    assert subprocess.run([sys.executable, "-c", check], capture_output=True, text=True).stdout == "set()\n"
