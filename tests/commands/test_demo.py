import asyncio
import subprocess
import sys
import zipfile
from pathlib import Path

import httpx

from cli.demo.engine import ScriptedEngine
from service.settings import Settings
from tests.support.deployment import environment

ROOT = Path(__file__).parents[2]
TOKEN = "a-service-token-for-the-test"


def test_the_demo_tells_the_whole_story_from_a_built_wheel(servers, tmp_path):
    subprocess.run(
        [sys.executable, "-m", "build", "--wheel", "-o", tmp_path, ROOT], check=True, capture_output=True
    )
    [wheel] = tmp_path.glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(tmp_path / "installed")

    # The working folder comes first on the path, so the wheel's packages run and not the checkout's.
    demo = subprocess.run(
        [sys.executable, "-m", "cli", "demo"],
        cwd=tmp_path / "installed",
        env=environment(database_url="postgresql://never-used"),
        capture_output=True,
        text=True,
    )

    assert (demo.returncode, demo.stderr) == (0, "")
    story = iter(demo.stdout.splitlines())
    for fact in (
        "The engine is scripted",
        "waits for a person, because some business rules are cited by no story",
        "(accept_arquiteto_handoff)",
        "4 of 4 rules covered  by handoff-auto-accept",
        "Add docs/adr/0001-one-database.md (Arquiteto)",
        "agent.completed         arquiteto",
        'arquiteto, completed: {"decisionRecord": "docs/adr/0001-one-database.md"',
        "repositories: 1; bootstraps: 1",
        "accepted, activating: The engine could not be reached",
        'staff, completed: {"advice": "Index loans by due date"}',
        "active, with the modules loans, reservations",
        "criativo, po, arquiteto, dev-lead, staff, execution",
    ):
        assert any(fact in line for line in story), f"{fact!r} is missing or out of order:\n{demo.stdout}"


async def test_the_scripted_engine_ends_a_stopped_turn_and_never_starts_an_id_after_its_stop():
    engine = ScriptedEngine()
    engine.scripts["po"] = lambda session, start: asyncio.Event().wait()

    async with (
        engine.serving(Settings(service_token=TOKEN)) as settings,
        httpx.AsyncClient(base_url=settings.engine_url, trust_env=False) as http,
    ):
        for action, id in (("start", "running"), ("stop", "running"), ("stop", "late"), ("start", "late")):
            headers = {"X-Service-Token": TOKEN, "Idempotency-Key": id}
            body = {"agent": "po", "activationId": id}
            assert (
                await http.post(f"/internal/sessions/s/agent/{action}", json=body, headers=headers)
            ).is_success

    assert {id: turn.cancelled() for id, turn in engine.turns.items()} == {"running": True}
