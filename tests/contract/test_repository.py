import os
import subprocess
import sys
from uuid import uuid4

import pytest

from activities import git as git_activity
from tests.support.git import BOOTSTRAPPED, git, inspect
from tests.support.project import ASYNC, at_once, ok, refusal
from tests.support.waiting import eventually


def rows(project, table):
    return project.deployment.sql(f"SELECT * FROM {table} WHERE project_id = %s", project.id)


def block(project):
    """A file where the repository should go: it stops root too, which permissions would not."""
    project.repository_path.parent.mkdir(exist_ok=True)
    project.repository_path.write_text("in the way")


def adopt(project, provider, external_id, branch=None):
    body = {"externalId": str(external_id), "defaultBranch": branch}
    return project.post(f"{project.path}/git/{provider}/repository/adopt", body)


def forget(project):
    return project.request("DELETE", f"{project.path}/git/repository")


def working_copy(path, *branches):
    git("init", f"--initial-branch={branches[0]}", path)
    git("-C", path, "commit", "--allow-empty", "-m", "First")
    for branch in branches[1:]:
        git("-C", path, "branch", branch)
    return path


@pytest.fixture
def adoptable(stack):
    path = stack.settings["adopt_dir"] / f"{uuid4().hex} ü.git"
    git("init", "--bare", "--initial-branch=trunk", path)
    return path


def test_the_engine_sees_a_whole_repository_when_it_is_told_to_start_the_arquiteto(project):
    seen = []
    project.engine_answers(lambda call: seen.append(inspect(call.body["repository"]["url"])) or 200)
    assert project.get(f"{project.path}/git/repository") is None

    project.activate("arquiteto")

    assert seen == [BOOTSTRAPPED]
    repository = project.get(f"{project.path}/git/repository")
    assert repository == project.engine_calls[0].body["repository"] == ok(project.engine_get("repository"))
    assert repository["url"] == project.repository_path.as_uri()
    assert (repository["provider"], repository["origin"]) == ("local", "created")
    assert (repository["defaultBranch"], repository["provisionedBy"]) == ("main", project.owner)
    [event] = project.events("repository.provisioned")
    assert event["actor"] == {"kind": "system", "id": "handoff-provision"}
    bootstrap = {"status": "done", "steps": event["payload"]["steps"], "attempts": 1, "lastError": None}
    assert project.get(f"{project.path}/git/bootstrap") == bootstrap
    assert len(project.get(f"{project.path}/sessions")["items"]) == 1


@pytest.mark.parametrize("together", [False, True])
def test_both_doors_give_one_repository_one_bootstrap_and_no_failure(project, together):
    offers = [project.offer("arquiteto"), project.offer("dev-lead")]
    accepts = [lambda offer=offer: project.decide("accept", offer) for offer in offers]

    at_once(*accepts) if together else [accept() for accept in accepts]

    for offer in offers:
        project.until(offer, "active")
    assert len(rows(project, "project_repositories")) == len(rows(project, "repo_bootstraps")) == 1
    assert [type for type in project.event_types() if type.startswith("repository.")] == [
        "repository.provisioned"
    ]
    assert inspect(project.repository_path) == BOOTSTRAPPED
    assert all(call.body["repository"] for call in project.engine_calls)


def test_provisioning_again_leaves_the_teams_changes_alone(project):
    made = ok(project.post(f"{project.path}/git/local/repository", headers=ASYNC))["repository"]
    git("-C", project.repository_path, "branch", "-D", "qa")

    project.activate("dev-lead")

    assert ok(project.post(f"{project.path}/git/local/repository"))["repository"] == made
    assert inspect(project.repository_path)[1] == ["dev", "main"]
    assert project.events("repository.provisioned") == []


def test_a_failed_provisioning_leaves_the_accept_standing_and_the_second_door_mends_it(project):
    def why_no_execution():
        return project.post(f"{project.path}/execution/activate").json()

    project.add_module_map()
    block(project)
    offer = project.offer("arquiteto")
    ok(project.decide("accept", offer, headers=ASYNC))
    assert why_no_execution()["reason"] == "provisioning_in_progress"

    project.until(offer, "active")

    assert project.event_types()[2:] == ["repository.provision_failed", "agent.activated"]
    failure = project.events("repository.provision_failed")[0]["payload"]
    bootstrap = project.get(f"{project.path}/git/bootstrap")
    assert (bootstrap["status"], bootstrap["attempts"], bootstrap["lastError"]) == (
        "failed",
        5,
        failure["error"],
    )
    assert failure["origem"] == "infra"
    assert project.engine_calls[0].body["repository"] is None
    assert why_no_execution()["reason"] == "provisioning_failed"
    assert "provisioning page" in why_no_execution()["message"]

    project.repository_path.unlink()
    project.activate("dev-lead")

    assert inspect(project.repository_path) == BOOTSTRAPPED
    assert [row["status"] for row in rows(project, "repo_bootstraps")] == ["done"]


def test_the_provisioning_route_says_when_it_fails_and_can_be_tried_again(project):
    block(project)
    assert refusal(project.post(f"{project.path}/git/local/repository")) == (503, "provisioning_failed")
    eventually(lambda: project.get(f"{project.path}/git/bootstrap")["status"] == "failed")

    project.repository_path.unlink()

    assert (
        inspect(ok(project.post(f"{project.path}/git/local/repository"))["repository"]["url"]) == BOOTSTRAPPED
    )


def test_a_repository_that_a_crash_left_without_its_row_is_taken_as_it_is(project):
    git_activity.ensure_repository(project.repository_path.parent, project.id)
    git("-C", project.repository_path, "branch", "kept")

    project.activate("arquiteto")

    assert "kept" in inspect(project.get(f"{project.path}/git/repository")["url"])[1]


def test_the_sweep_removes_only_what_was_abandoned(tmp_path):
    for name in (".building-old", ".building-new", "a-project"):
        (tmp_path / name / "objects").mkdir(parents=True)
    for name in (".building-old", "a-project"):
        os.utime(tmp_path / name, (0, 0))

    git_activity.sweep(tmp_path)

    assert sorted(path.name for path in tmp_path.iterdir()) == [".building-new", "a-project"]


@pytest.mark.parametrize("typed", ["acme/shop", " acme/shop.git ", "https://github.com/acme/shop"])
def test_an_adopted_repository_counts_and_nothing_is_provisioned(project, typed):
    repository = ok(adopt(project, "github", typed))["repository"]

    assert (repository["origin"], repository["externalId"]) == ("adopted", "acme/shop")
    assert ok(adopt(project, "github", "acme/shop"))["repository"] == repository
    assert refusal(adopt(project, "gitlab", "acme/shop")) == (409, "repository_exists")
    assert not project.offer("dev-lead")["willProvision"]
    project.activate("arquiteto")
    assert project.engine_calls[0].body["repository"] == repository
    assert not project.repository_path.exists()


def test_a_hosted_repository_has_the_address_that_was_meant_and_only_a_branch_that_was_given(project):
    def adopted(branch):
        found = ok(adopt(project, "gitlab", "gitlab.com/acme/shop/-/tree/x", branch))["repository"]
        assert found == project.get(f"{project.path}/git/repository")
        assert found["url"] == "https://gitlab.com/acme/shop.git"
        return found["defaultBranch"]

    assert refusal(adopt(project, "github", "gitlab.com/acme/shop")) == (400, "repository_not_adoptable")
    assert adopt(project, "github", "acme/shop", "a..b").json()["field"] == "defaultBranch"
    assert [adopted(branch) for branch in (None, "", " release/1 ", None)] == [None, None, *["release/1"] * 2]


def test_a_working_copy_is_adopted_by_one_project_on_the_branch_that_it_was_cloned_with(
    stack, project, tmp_path
):
    path = stack.settings["adopt_dir"] / uuid4().hex
    git("clone", working_copy(tmp_path, "trunk"), path)
    git("-C", path, "switch", "--create", "feature")
    (path / "venv").symlink_to(tmp_path)

    repository = ok(adopt(project, "local", f" {path.name} "))["repository"]

    assert (repository["url"], repository["defaultBranch"]) == (path.as_uri(), "trunk")
    for same in (path / ".git", path.as_uri()):
        assert refusal(adopt(stack.project(), "local", same)) == (409, "repository_in_use")


def test_a_branch_that_does_not_exist_is_never_recorded(project, adoptable, tmp_path):
    git("-C", working_copy(tmp_path, "master", "dev"), "push", adoptable, "master")
    assert ok(adopt(project, "local", adoptable))["repository"]["defaultBranch"] == "master"
    ok(forget(project))
    git("-C", tmp_path, "push", adoptable, "dev")

    for branch in (None, "trunk"):
        refused = adopt(project, "local", adoptable, branch).json()
        assert refused["field"] == "defaultBranch" and "dev, master" in refused["message"]
    assert ok(adopt(project, "local", adoptable, "dev"))["repository"]["defaultBranch"] == "dev"


def test_a_refusal_names_its_cause_inside_the_folder_and_tells_nothing_of_the_outside(
    project, adoptable, tmp_path
):
    def cause(name):
        return adopt(project, "local", name).json()["message"]

    assert "does not exist" in cause("absent")
    assert "not a git repository" in cause(adoptable / "objects")
    assert cause(working_copy(tmp_path, "main")) == cause(tmp_path / "absent") == cause(tmp_path.parent)


@pytest.mark.skipif(os.geteuid() != 0, reason="Only root can give a folder away.")
def test_a_repository_of_another_owner_is_refused_as_that(project, adoptable):
    os.chown(adoptable, 12345, 12345)
    assert "another owner" in adopt(project, "local", adoptable).json()["message"]


def test_an_adopted_repository_can_be_forgotten_once_no_start_needs_it(stack, project, adoptable):
    project.add_module_map()
    ok(adopt(project, "local", adoptable))
    project.engine_answers(503)
    offer = ok(project.decide("accept", project.offer("arquiteto"), headers=ASYNC))
    assert refusal(forget(project)) == (409, "start_in_progress")
    project.engine_answers(200)
    project.until(offer, "active")

    ok(forget(project))
    ok(forget(project))

    assert project.get(f"{project.path}/git/repository") is None
    assert project.get(f"{project.path}/git/bootstrap")["status"] == "not_started"
    assert refusal(project.post(f"{project.path}/execution/activate")) == (409, "no_repository")
    ok(adopt(stack.project(), "local", adoptable))
    project.activate("dev-lead")
    assert project.get(f"{project.path}/git/bootstrap")["status"] == "done"
    assert refusal(forget(project)) == (409, "repository_not_adopted")


def test_a_local_repository_is_adopted_untouched_by_one_project(stack, project, adoptable):
    def snapshot():
        return {path: path.stat().st_mtime_ns for path in adoptable.rglob("*")}

    before = snapshot()
    alias = adoptable.with_name(f"alias-{adoptable.name}")
    alias.symlink_to(adoptable)

    repository = ok(adopt(project, "local", adoptable.name))["repository"]
    project.activate("arquiteto")

    assert (repository["url"], repository["defaultBranch"]) == (adoptable.as_uri(), "trunk")
    assert snapshot() == before
    for same in (adoptable, f"{adoptable.name}/", alias.name):
        assert refusal(adopt(stack.project(), "local", same)) == (409, "repository_in_use")


def test_adoption_cannot_leave_its_folder(stack, project, adoptable, tmp_path):
    inside, outside = stack.settings["adopt_dir"], tmp_path / "outside.git"
    git("init", "--bare", outside)
    (inside / "linked").mkdir()
    (inside / "linked" / ".git").write_text(f"gitdir: {outside}\n")
    (inside / "link").symlink_to(outside)
    (inside / "gitfile").write_text(f"gitdir: {outside}\n")
    git("clone", "--bare", "--shared", outside, inside / "borrowing")
    (adoptable / "refs" / "heads" / "leak").symlink_to(outside / "HEAD")

    ways_out = [outside, os.path.relpath(outside, inside), "link", "gitfile", "borrowing", adoptable.name]
    for name in [*ways_out, ".", "absent", "linked", "linked/.git", "x" * 900]:
        assert refusal(adopt(project, "local", name)) == (400, "repository_not_adoptable"), name
    assert project.get(f"{project.path}/git/repository") is None


def test_making_repositories_leaks_no_memory(tmp_path):
    # In a process of its own, which has no freed memory for a leak to hide in.
    script = """
import pathlib, sys, uuid, psutil
from activities.git import ensure_repository
for count in (50, 600):
    before = psutil.Process().memory_info().rss
    for _ in range(count):
        ensure_repository(pathlib.Path(sys.argv[1]), uuid.uuid4())
print((psutil.Process().memory_info().rss - before) // count)
"""
    bytes_each = subprocess.run(
        [sys.executable, "-c", script, tmp_path], capture_output=True, check=True
    ).stdout
    assert int(bytes_each) < 4000
