"""One deployment to a Temporal namespace."""

from datetime import datetime, timedelta

import pytest

from delivery import namespace
from service.embedded.process import free_port
from tests.support.workflows import Workflow


def test_a_second_deployment_refuses_to_start_and_the_first_goes_on(stack, project, deploy):
    second = deploy(namespace=stack.settings["temporal_namespace"])

    for command in ("worker", "api"):
        refused = second.run(command)
        assert refused.returncode == 1
        assert "belongs to another deployment" in refused.stderr.splitlines()[-1]

    workflow = Workflow.offer(project)
    workflow.decide("accept")
    assert workflow.result()["stage"] == "active"


def test_a_restored_copy_takes_the_namespace_only_once_the_original_has_stopped(deploy, servers, tmp_path):
    original = deploy()
    running = original.start("up")
    offer = (project := original.project()).offer()
    copy = {"database_url": servers.new_database()}
    assert original.run("backup", tmp_path / "backup").returncode == 0
    assert original.run("restore", tmp_path / "backup", **copy).returncode == 0

    assert "belongs to another deployment" in original.run("worker", port=free_port(), **copy).stderr

    running.stop()
    original.start("up", **copy)
    project.decide("accept", offer)
    project.until(offer, "active")


@pytest.mark.parametrize("hours", [-1, 1])
async def test_workers_are_judged_by_temporals_clock(stack, monkeypatch, hours):
    class Skewed(datetime):
        @classmethod
        def now(cls, zone):
            return datetime.now(zone) + timedelta(hours=hours)

    monkeypatch.setattr(namespace, "datetime", Skewed)
    client = await stack.temporal()

    assert len(await namespace.workers(client)) == 1
    monkeypatch.setattr(namespace, "_POLL_IS_RECENT", timedelta(minutes=-10))
    assert await namespace.workers(client) == []
