import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from tests.support.git import BOOTSTRAPPED, git, inspect
from tests.support.project import ASYNC, ok, refusal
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


def hang(path):
    path.unlink(missing_ok=True)
    os.mkfifo(path)  # Opening it never returns.


def test_a_folder_that_hangs_fails_that_provisioning_or_adoption_and_holds_up_nothing_else(deploy):
    deployment = deploy()
    up = deployment.start("up")
    stuck, adopting, other = (deployment.project() for _ in range(3))
    git("init", "--bare", adoptable := deployment.settings["adopt_dir"] / "shop")
    git("init", "--bare", stuck.repository_path)
    for path in (stuck.repository_path / "config", stuck.repository_path / "refs/heads/main"):
        hang(path)
    hang(adoptable / "packed-refs")

    with ThreadPoolExecutor() as pool:
        adopt = f"{adopting.path}/git/local/repository/adopt"
        adoption = pool.submit(adopting.post, adopt, {"externalId": "shop"})
        ok(stuck.decide("accept", stuck.offer("arquiteto"), headers=ASYNC))
        other.activate("arquiteto")

    assert inspect(other.repository_path) == BOOTSTRAPPED
    assert refusal(adoption.result()) == (400, "repository_not_adoptable")
    assert "did not answer in 15 s" in adoption.result().text
    error = eventually(lambda: stuck.get(f"{stuck.path}/git/bootstrap")["lastError"])
    assert "did not answer in 8 s" in error
    assert up.stop() == 0


def test_a_worker_starts_although_its_look_at_the_folder_hangs(deploy):
    deployment = deploy()
    deployment.settings["home"].mkdir(mode=0o700)
    hang(deployment.settings["home"] / "repository-folder.json")

    up = deployment.start("up")

    deployment.project().activate()
    assert up.stop() == 0
