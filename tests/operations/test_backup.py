import json
import os
import shutil
import stat
import subprocess
from urllib.parse import urlsplit

import psutil
import psycopg
import pytest

from operations import repositories
from service.embedded.process import free_port
from service.embedded.temporal import UI_PORT_OFFSET
from tests.support.deployment import Deployment, Process, handoff
from tests.support.git import git, with_password
from tests.support.project import ASYNC, ok
from tests.support.waiting import eventually

# What the dump's script could mistake for its own.
CONTEXT = {"z": "ação\n\\.\nCOPY x FROM stdin;\n\\restrict \t\x00 %s", "a": [1.5, None]}
NOTE = "one\n\\.\nCOPY two\r\n\\restrict three"


def succeeds(finished):
    assert finished.returncode == 0, finished.stderr
    return finished.stdout


def fails(finished, words):
    assert finished.returncode == 1 and words in finished.stderr, finished.stderr
    assert finished.stderr.count("\n") == 1


def commit(repository):
    made = git("-C", repository, "commit-tree", "dev^{tree}", "-p", "dev", "-m", "Work")
    git("-C", repository, "update-ref", "refs/heads/dev", made)
    return made


def contents(deployment):
    """Without what a running Handoff changes by itself."""
    tables = deployment.sql(
        "SELECT table_name AS name, string_agg(quote_ident(column_name), ',' ORDER BY column_name) AS columns"
        " FROM information_schema.columns WHERE table_schema = 'public'"
        " AND table_name <> 'outbox' AND column_name <> 'held_until' GROUP BY 1"
    )
    query = "SELECT ROW({columns})::text AS t FROM {name} ORDER BY 1"
    return {each["name"]: [row["t"] for row in deployment.sql(query.format(**each))] for each in tables}


class Scene:
    """A finished handoff with a repository, a waiting offer, and an accepted one that has not started."""

    def __init__(self, deployment):
        self.project = project = deployment.project()
        self.finished = project.activate("arquiteto")
        self.head = commit(project.repository_path)
        self.waiting = project.offer("staff", context=CONTEXT)
        project.engine_answers(503)
        self.unstarted = project.offer("qa")
        ok(project.decide("accept", self.unstarted, {"note": NOTE}, headers=ASYNC))
        eventually(lambda: project.read(self.unstarted)["lastError"])
        self.key = project.engine_calls[-1].key

    def finishes(self):
        project = self.project
        project.engine_answers(202)
        assert project.until(self.unstarted, "active")["note"] == NOTE
        assert project.read(self.waiting)["status"] == "offered"
        ok(project.decide("accept", self.waiting))
        project.until(self.waiting, "active")
        assert [each["payload"]["agent"] for each in project.events("agent.activated")] == [
            "arquiteto",
            "qa",
            "staff",
        ]
        calls = project.engine_calls
        assert [call.body["agent"] for call in calls].count("arquiteto") == 1
        assert {call.key for call in calls if call.body["agent"] == "qa"} == {self.key}
        assert calls[-1].body["context"] == CONTEXT
        assert calls[-1].body["repository"]["url"] == project.repository_path.as_uri()
        assert git("-C", project.repository_path, "rev-parse", "dev") == self.head
        git("-C", project.repository_path, "fsck", "--strict")


def test_open_handoffs_finish_after_a_restore_into_another_folder_with_an_empty_temporal(
    deploy, servers, tmp_path
):
    deployment = deploy()
    running = deployment.start("up")
    scene, before = Scene(deployment), contents(deployment)
    succeeds(deployment.run("backup", tmp_path / "backup"))
    running.crash()
    shutil.rmtree(deployment.settings["repos_dir"])
    deployment.settings |= {
        "database_url": servers.new_database(),
        "temporal_namespace": servers.new_namespace(),
        "repos_dir": tmp_path / "outra pasta é 100%",
    }
    assert "2 open workflows" in succeeds(deployment.run("restore", tmp_path / "backup"))
    after = contents(deployment)
    assert {name for name in before if before[name] != after[name]} == {"project_repositories", "deployment"}
    deployment.start("up")
    scene.finishes()
    succeeds(deployment.run("doctor"))


def test_a_temporal_that_has_run_on_since_the_backup_is_brought_back_to_it(deploy, servers, tmp_path):
    deployment = deploy()
    running = deployment.start("up")
    scene, other = Scene(deployment), deployment.project()
    project, overdue = scene.project, other.offer(expiresInSeconds=3600)
    deployment.sql("UPDATE handoffs SET expires_at = now() WHERE id = %s", overdue["id"])
    succeeds(deployment.run("backup", tmp_path / "backup"))
    # One workflow completes, one waits for a `retry`, and one sleeps until the deadline that it first saw.
    ok(project.decide("reject", scene.waiting))
    project.engine_answers(422)
    project.until(scene.unstarted, "failed")
    scene.head = commit(project.repository_path)
    running.stop()

    project.engine_answers(503)
    deployment.settings["database_url"] = servers.new_database()
    succeeds(deployment.run("migrate"))
    assert "Kept 1 repository" in succeeds(deployment.run("restore", tmp_path / "backup"))
    deployment.start("up")
    scene.finishes()
    other.until(overdue, "expired")


def test_the_embedded_stack_is_backed_up_running_or_not_and_restored_into_a_new_home(deploy, tmp_path):
    deployment = deploy()
    deployment.settings |= dict.fromkeys(("database_url", "temporal_address", "temporal_namespace")) | {
        "temporal_port": free_port(also_above=UI_PORT_OFFSET)
    }
    fails(deployment.run("backup", tmp_path / "early"), "has no database")
    running = deployment.start("up")
    try:
        scene = Scene(deployment)
        succeeds(deployment.run("backup", tmp_path / "running"))
        fails(deployment.run("restore", tmp_path / "running"), "already holds data")
        running.stop()
        succeeds(deployment.run("backup", tmp_path / "stopped"))
        succeeds(deployment.run("restore", tmp_path / "running", home=tmp_path / "spare"))
        deployment.settings |= {"home": tmp_path / "new", "repos_dir": tmp_path / "new" / "repositories"}
        succeeds(deployment.run("restore", tmp_path / "stopped"))
        folders = {each.info["cwd"] or "" for each in psutil.process_iter(["cwd"])}
        assert not any(each.startswith((str(tmp_path), str(deployment.folder))) for each in folders)
        running = deployment.start("up")
        scene.finishes()
    finally:
        running.stop()


@pytest.fixture(scope="module")
def source(servers, tmp_path_factory):
    with Deployment(tmp_path_factory.mktemp("source"), servers) as deployment:
        running = deployment.start("up")
        deployment.scene = Scene(deployment)
        running.crash()
        succeeds(deployment.run("backup", deployment.folder / "backup"))
        yield deployment


@pytest.fixture
def backup(source, tmp_path):
    return shutil.copytree(source.folder / "backup", tmp_path / "backup")


def test_only_its_owner_can_read_a_backup(source):
    folder = source.folder / "backup"
    modes = {each.name: stat.S_IMODE(each.stat().st_mode) for each in (folder, *folder.iterdir())}
    assert modes == {"backup": 0o700, "repositories": 0o700, "database.dump": 0o600, "manifest.json": 0o600}


@pytest.mark.parametrize("database", ["embedded", "outside"])
def test_a_restore_leaves_the_home_private(source, servers, tmp_path, database):
    home = tmp_path / "home"
    if database == "embedded":
        home.mkdir()
        home.chmod(0o755)
    url = servers.new_database() if database == "outside" else None
    succeeds(handoff("restore", source.folder / "backup", home=home, database_url=url))
    assert stat.S_IMODE(home.stat().st_mode) == 0o700 and any((home / "repositories").iterdir())


def test_any_command_that_reads_a_home_s_secrets_makes_it_private(tmp_path):
    (tmp_path / "secrets.json").write_text(json.dumps({"jwt_secret": "s" * 32}))
    tmp_path.chmod(0o755)
    succeeds(handoff("token", "ana", home=tmp_path))
    assert stat.S_IMODE(tmp_path.stat().st_mode) == 0o700


def test_a_folder_that_all_users_share_is_refused_as_a_home_and_left_as_it_is(tmp_path):
    tmp_path.chmod(0o1777)
    fails(handoff("up", "--demo-engine", home=tmp_path), "Set HANDOFF_HOME")
    assert stat.S_IMODE(tmp_path.stat().st_mode) == 0o1777 and not any(tmp_path.iterdir())


def test_a_backup_overwrites_nothing_and_a_failed_one_leaves_nothing(source, backup, servers, tmp_path):
    fails(source.run("backup", backup), "is in use")
    fails(source.run("backup", tmp_path / "new", database_url=servers.new_database()), "nothing to back up")
    absent = source.settings["database_url"] + "_absent"
    fails(source.run("backup", tmp_path / "new", database_url=absent), "does not exist")
    assert list(tmp_path.iterdir()) == [backup]


def test_the_password_is_on_no_command_line_and_sigterm_leaves_nothing(source, tmp_path):
    url = source.settings["database_url"]
    with psycopg.connect(url) as holder:
        holder.execute("LOCK TABLE events")  # Keeps pg_dump waiting.
        with Process(["backup", tmp_path / "new"], tmp_path / "log", **source.settings) as process:
            try:
                children = psutil.Process(process.pid).children
                (dump,) = eventually(lambda: [each for each in children() if each.name() == "pg_dump"])
                assert urlsplit(url).password not in " ".join(dump.cmdline())
            finally:
                code = process.stop()
    assert code == 130 and not (tmp_path / "new").exists()
    eventually(lambda: not dump.is_running() or dump.status() == psutil.STATUS_ZOMBIE)


def test_a_lost_repository_is_named_and_the_rest_is_still_backed_up(source, deploy, tmp_path):
    path = source.scene.project.repository_path
    aside = shutil.move(path, tmp_path / "aside")
    try:
        fails(source.run("backup", tmp_path / "new"), str(path))
    finally:
        shutil.move(aside, path)
    assert "0 repositories" in succeeds(deploy().run("restore", tmp_path / "new"))


def test_a_restore_overwrites_no_data(source, backup, deploy):
    before = contents(source)
    fails(source.run("restore", backup), "already holds data")
    assert contents(source) == before
    target = deploy()
    target.sql("CREATE TABLE somebody_else AS SELECT 1")
    fails(target.run("restore", backup), "somebody_else")


def test_a_restore_that_fails_late_changes_nothing_and_can_be_run_again(source, backup, deploy):
    target = deploy()
    before = contents(target)
    in_the_way = target.settings["repos_dir"] / source.scene.project.id
    in_the_way.mkdir(parents=True)
    fails(target.run("restore", backup), "is no repository")
    assert contents(target) == before and list(in_the_way.parent.rglob("*")) == [in_the_way]
    in_the_way.rmdir()
    succeeds(target.run("restore", backup))
    assert contents(target)["handoffs"] == contents(source)["handoffs"]


def test_a_damaged_incomplete_or_newer_backup_is_refused_before_anything_is_touched(backup, deploy):
    target = deploy()
    manifest = json.loads((backup / "manifest.json").read_text())
    (backup / "manifest.json").write_text(json.dumps(manifest | {"schemaVersion": "9999"}))
    fails(target.run("restore", backup), "Upgrade it")
    next(backup.glob("repositories/*/refs/heads/dev")).unlink()
    fails(target.run("restore", backup), "damaged: " + str(backup / "repositories"))
    os.truncate(backup / "database.dump", 1000)
    fails(target.run("restore", backup), "damaged: " + str(backup / "database.dump"))
    (backup / "manifest.json").unlink()
    fails(target.run("restore", backup), "no complete backup")
    assert contents(target)["handoffs"] == [] and not target.settings["repos_dir"].exists()


def test_a_repository_that_gets_a_commit_between_any_two_files_is_copied_whole(source, tmp_path, monkeypatch):
    busy = shutil.copytree(source.scene.project.repository_path, tmp_path / "busy")
    (busy / "refs/heads/qa.lock").touch()
    copy = shutil.copy2
    monkeypatch.setattr(shutil, "copy2", lambda *paths, **how: (commit(busy), copy(*paths, **how)))
    repositories.copy(busy, tmp_path / "copy")
    git("-C", tmp_path / "copy", "fsck", "--strict", "--no-dangling")
    git("-C", tmp_path / "copy", "update-ref", "refs/heads/qa", "dev")


def test_a_repository_that_is_repacked_while_it_is_copied_is_copied_whole(source, tmp_path, monkeypatch):
    busy = shutil.copytree(source.scene.project.repository_path, tmp_path / "busy")
    copy, repacked = shutil.copy2, []

    def repack_before_the_first_pack(file, *rest, **how):
        if file.parent.name == "pack" and not repacked:
            repacked.append(git("-C", busy, "gc"))
        return copy(file, *rest, **how)

    monkeypatch.setattr(shutil, "copy2", repack_before_the_first_pack)
    repositories.copy(busy, tmp_path / "copy")
    assert repacked
    git("-C", tmp_path / "copy", "fsck", "--strict", "--no-dangling")


def test_a_backup_taken_during_a_push_is_whole_and_holds_none_of_it(deploy, tmp_path):
    stack = deploy()
    stack.start("up")
    project = stack.project()
    url = ok(project.post(f"{project.path}/git/local/repository"))["repository"]["cloneUrl"]
    git("clone", with_password(url, stack.token(project.owner)), clone := tmp_path / "clone")
    git("-C", clone, "commit", "--allow-empty", "-m", "Before")
    git("-C", clone, "push", "origin", "HEAD:refs/heads/tmp_before")
    before = git("-C", project.repository_path, "for-each-ref")
    git("-C", clone, "commit", "--allow-empty", "-m", "During")
    made = git("-C", clone, "rev-parse", "HEAD")
    line = f"{'0' * 40} {made} refs/heads/during\0report-status".encode()
    packing = ["git", "-C", clone, "pack-objects", "--stdout", "--revs"]
    pack = subprocess.run(packing, input=b"HEAD", capture_output=True, check=True).stdout

    def body():
        yield b"%04x%s0000%s" % (len(line) + 4, line, pack[:-30])
        eventually(lambda: list(project.repository_path.glob("objects/*incoming-*/pack/tmp_pack_*")))
        succeeds(stack.run("backup", tmp_path / "backup"))
        yield pack[-30:]

    headers = stack.as_user(project.owner) | {"Content-Type": "application/x-git-receive-pack-request"}
    report = stack.http.post(f"{url}/git-receive-pack", content=body(), headers=headers)

    assert "ok refs/heads/during" in report.text
    saved = tmp_path / "backup/repositories" / project.id
    assert git("-C", saved, "fsck", "--strict") == "" and not list(saved.glob("objects/*incoming-*"))
    assert git("-C", saved, "for-each-ref") == before
