import os
from contextlib import contextmanager

from tests.support.git import BOOTSTRAPPED, inspect
from tests.support.project import ASYNC, ok
from tests.support.waiting import eventually


@contextmanager
def unmounted(folder):
    """What a process sees of it: another, empty folder at the same path."""
    volume = folder.rename(folder.with_name("volume"))
    folder.mkdir()
    yield
    folder.rmdir()  # Raises if anything was written there.
    volume.rename(folder)


def fails_to_provision(project):
    offer = ok(project.decide("accept", project.offer("arquiteto"), headers=ASYNC))
    bootstrap = eventually(lambda: (now := project.get(f"{project.path}/git/bootstrap"))["attempts"] and now)
    assert bootstrap["status"] == "retrying" and "not mounted" in bootstrap["lastError"]
    return offer


def test_nothing_is_made_while_the_volume_is_away_even_by_a_worker_that_never_saw_it(deploy, tmp_path):
    deployment = deploy()
    folder = deployment.settings["repos_dir"]
    folder.mkdir()
    up = deployment.start("up")
    first, second, third = (deployment.project() for _ in range(3))

    with unmounted(folder):
        offer = fails_to_provision(first)
    first.until(offer, "active")
    assert inspect(first.repository_path) == BOOTSTRAPPED
    assert list(folder.iterdir()) == [first.repository_path]

    up.stop()
    with unmounted(folder):
        # With a new home, as after an upgrade or a restore, only the database knows of the volume.
        deployment.settings["home"] = tmp_path
        deployment.start("up")
        offer = fails_to_provision(second)
        doctor = deployment.run("doctor")
        assert doctor.returncode == 1 and "not mounted" in doctor.stdout
        assert f"touch {folder}/.handoff-volume" in doctor.stdout
        second.until(offer, "active")
        assert "not mounted" in second.events("repository.provision_failed")[0]["payload"]["error"]
        assert second.engine_calls[0].body["repository"] is None
    ok(second.post(f"{second.path}/git/local/repository"))

    folder.rename(folder.with_name("lost"))
    folder.mkdir()
    (folder / ".handoff-volume").touch()
    ok(third.post(f"{third.path}/git/local/repository"))
    assert "not mounted" not in deployment.run("doctor").stdout


def test_a_folder_that_hangs_fails_that_provisioning_and_holds_up_nothing_else(deploy):
    deployment = deploy()
    up = deployment.start("up")
    stuck, other = deployment.project(), deployment.project()
    (stuck.repository_path / "refs/heads").mkdir(parents=True)
    (stuck.repository_path / "objects").mkdir()
    (stuck.repository_path / "HEAD").write_text("ref: refs/heads/main\n")
    for name in ("config", "refs/heads/main"):
        os.mkfifo(stuck.repository_path / name)  # Opening it never returns.
    ok(stuck.decide("accept", stuck.offer("arquiteto"), headers=ASYNC))

    other.activate("arquiteto")

    assert inspect(other.repository_path) == BOOTSTRAPPED
    error = eventually(lambda: stuck.get(f"{stuck.path}/git/bootstrap")["lastError"])
    assert "did not answer in 8 s" in error
    assert up.stop() == 0
