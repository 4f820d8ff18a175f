"""Clone, fetch and push with the real git."""

import gzip
import hashlib
import os
import random
import socket
import subprocess
import zlib
from contextlib import ExitStack, closing, contextmanager, suppress
from urllib.parse import urlsplit
from uuid import uuid4

import psutil
import pytest

from api.git_http.places import FOR_ONE_PROJECT, IN_ALL
from service.embedded.process import free_port
from tests.support.git import BOOTSTRAPPED, commit, git, inspect, refused, with_password
from tests.support.project import at_once, ok
from tests.support.waiting import eventually

PUSH = {"Content-Type": "application/x-git-receive-pack-request"}
NONE = "0" * 40


def provision(project):
    return ok(project.post(f"{project.path}/git/local/repository"))["repository"]["cloneUrl"]


def as_engine(project, url):
    return with_password(url, project.deployment.settings["service_token"])


@pytest.fixture
def url(project):
    return provision(project)


@pytest.fixture
def clone(project, url, tmp_path):
    git("clone", as_engine(project, url), tmp_path / "clone")
    return tmp_path / "clone"


def refs(project):
    return git("-C", project.repository_path, "for-each-ref")


def children(stack, project):
    """The git processes that serve this project."""
    found = []
    for each in psutil.Process(stack.processes[0].pid).children(recursive=True):
        with suppress(psutil.Error):
            if project.id in each.environ().get("GIT_PROJECT_ROOT", ""):
                found.append(each)
    return found


def test_the_engine_clones_what_its_start_names_and_a_person_fetches_its_push(stack, project, tmp_path):
    project.activate("arquiteto")
    url = project.engine_calls[0].body["repository"]["cloneUrl"]
    assert url == f"{stack.url}/git/{project.id}.git"
    assert url == project.get(f"{project.path}/git/repository")["cloneUrl"]
    keyed = with_password(url, project.engine_key()["key"])
    assert inspect(keyed) == BOOTSTRAPPED
    engine, person = tmp_path / "engine", tmp_path / "person"
    git("clone", keyed, engine)
    git("clone", with_password(url, stack.token(project.member("developer"))), person)

    made = commit(engine, "plan.md")
    git("-C", engine, "push", "origin", "HEAD:dev", "HEAD:refs/heads/feature/ação")
    git("-C", person, "-c", "protocol.version=0", "fetch")

    assert git("-C", person, "rev-parse", "origin/dev", "origin/feature/ação").split() == [made, made]
    git("-C", person, "push", "origin", "origin/dev:qa")
    assert git("-C", project.repository_path, "rev-parse", "qa") == made


def test_a_shallow_clone_pushes_and_deepens(project, url, tmp_path):
    git("clone", "--depth=1", as_engine(project, url), tmp_path)
    assert git("-C", tmp_path, "rev-list", "--count", "HEAD") == "1"
    made = commit(tmp_path, "a")
    git("-C", tmp_path, "push")
    git("-C", tmp_path, "fetch", "--unshallow")
    assert git("-C", tmp_path, "rev-list", "--count", "HEAD") == "3"
    assert git("-C", project.repository_path, "rev-parse", "main") == made


def test_a_viewer_fetches_and_is_told_why_it_cannot_push(stack, project, url, tmp_path):
    token, before = stack.token(project.member("viewer")), refs(project)
    git("clone", with_password(url, token), tmp_path)
    commit(tmp_path, "a")
    assert "needs the role developer, and yours is viewer" in refused("-C", tmp_path, "push")
    assert stack.http.post(f"{url}/git-receive-pack", auth=("", token), headers=PUSH).status_code == 403
    assert refs(project) == before


def test_only_this_projects_credentials_open_it(stack, project, url):
    key, other = project.engine_key(), project.sibling()
    for password in (other.engine_key()["key"], stack.token("stranger")):
        assert "No such project." in refused("ls-remote", with_password(url, password))
    assert "no repository yet" in refused("ls-remote", as_engine(project, url.replace(project.id, other.id)))
    assert "No such project." in refused("ls-remote", as_engine(project, url.replace(project.id, "shop")))
    listing = f"{url}/info/refs?service=git-upload-pack"
    for auth in ((key["key"], ""), ("x", f" {key['key']}\n")):
        assert stack.http.get(listing, auth=auth).status_code == 200

    ok(project.request("DELETE", f"{project.path}/engine-keys/{key['id']}"))

    for password, cause in (
        (key["key"], "revoked"),
        ("é", "no credential"),
        (stack.token(project.owner, exp=1), "expired"),
    ):
        answer = stack.http.get(listing, auth=("x", password))
        assert answer.status_code == 401 and cause in answer.text
    assert stack.http.get(listing, headers={"Authorization": "Basic a"}).status_code == 401


def test_a_deleted_project_is_gone_at_once(stack, project, url):
    ok(project.post(f"{project.session}/close"))
    assert project.request("DELETE", f"{project.path}?confirm=Library loans").is_success
    assert "No such project." in refused("ls-remote", as_engine(project, url))


def test_a_browser_is_asked_for_no_password_and_one_that_it_kept_opens_nothing(stack, project, url):
    listing, auth = f"{url}/info/refs?service=git-upload-pack", ("x", stack.token(project.owner))
    assert stack.http.get(listing).headers["www-authenticate"].startswith("Basic")
    assert "www-authenticate" not in stack.http.get(listing, headers={"Sec-Fetch-Site": "none"}).headers
    forged = PUSH | {"Origin": "https://elsewhere.example"}
    assert stack.http.post(f"{url}/git-receive-pack", auth=auth, headers=forged).status_code == 403
    assert stack.http.post(f"{url}/git-receive-pack", auth=auth, data={"a": "b"}).status_code == 415
    assert stack.http.get(project.path, auth=auth).status_code == 401
    assert stack.http.get(f"{url}/config", auth=auth).status_code == 404
    assert stack.http.get(f"{url}/info/refs", auth=auth).status_code == 400


def test_the_permanent_branches_only_move_forward_and_others_move_freely(project, clone):
    git("-C", clone, "push", "origin", "HEAD:refs/heads/topic")
    git("-C", clone, "reset", "--hard", "HEAD~")
    other = commit(clone, "a")
    # With this, an unwary check would take the new commit for a child of the old.
    git("-C", clone, "replace", "--graft", other, "origin/main")
    git("-C", clone, "push", "origin", "refs/replace/*:refs/replace/*")
    before = refs(project)

    for change, cause in (("+HEAD:{}", "cannot be rewound"), (":{}", "cannot be deleted")):
        said = refused("-C", clone, "push", "origin", *map(change.format, ("main", "dev", "qa")))
        assert said.count(f"is protected, and {cause}") == 3
    assert "only in case" in refused("-C", clone, "push", "origin", "HEAD:refs/heads/Main")
    assert refs(project) == before

    git("-C", clone, "push", "origin", "+HEAD:topic")
    assert git("-C", project.repository_path, "rev-parse", "topic") == other
    git("-C", clone, "push", "origin", ":topic")
    assert "topic" not in refs(project)


def command_and_pack(text):
    """A push of one commit to a new branch."""
    name = hashlib.sha1(b"commit %d\0%s" % (len(text), text)).hexdigest()
    line = f"{NONE} {name} refs/heads/new\0report-status".encode()
    head = bytes([0x90 | len(text) & 15, len(text) >> 4])
    pack = b"PACK\0\0\0\2\0\0\0\1" + head + zlib.compress(text)
    return b"%04x%s0000" % (len(line) + 4, line), pack + hashlib.sha1(pack).digest()


def test_a_corrupt_or_unconnected_push_leaves_nothing_and_a_gzipped_one_is_taken(stack, project, url):
    tree = git("-C", project.repository_path, "rev-parse", "main^{tree}")
    people = "author A <a@b> 1 +0000\ncommitter A <a@b> 1 +0000"

    def push(text, damage=lambda pack: pack):
        command, pack = command_and_pack(f"{text}\n\nx\n".encode())
        return stack.http.post(
            f"{url}/git-receive-pack",
            content=gzip.compress(command + damage(pack)),
            auth=("x", stack.settings["service_token"]),
            headers=PUSH | {"Content-Encoding": "gzip"},
        ).text

    before = sorted(project.repository_path.rglob("*"))
    for report in (
        push(f"tree {tree}\nparent {'1' * 40}\n{people}"),
        push(f"tree {'1' * 40}\n{people}"),
        push(f"tree {tree}\nauthor nobody"),
        push(f"tree {tree}\n{people}", lambda pack: pack[:-1] + bytes([pack[-1] ^ 1])),
    ):
        assert "ng refs/heads/new" in report
    assert sorted(project.repository_path.rglob("*")) == before
    assert "ok refs/heads/new" in push(f"tree {tree}\n{people}")


def test_git_is_told_why_a_push_was_refused_before_its_end(project, clone):
    (clone / "large").write_bytes(random.Random(0).randbytes(8_000_000))
    git("-C", clone, "add", "large")
    (clone / "text").write_text(f"tree {git('-C', clone, 'write-tree')}\nauthor nobody\n\nx\n")
    broken = git("-C", clone, "hash-object", "-w", "--literally", "-t", "commit", "text")
    assert "missingEmail" in refused("-C", clone, "push", "origin", f"{broken}:refs/heads/new")


def test_the_packs_of_many_pushes_are_joined(project, url, clone, tmp_path):
    git("-C", project.repository_path, "config", "gc.autoPackLimit", "1")
    made = commit(clone, "a")
    git("-C", clone, "push")
    eventually(lambda: len(list(project.repository_path.glob("objects/pack/pack-*.pack"))) == 1)
    git("clone", "--filter=blob:none", as_engine(project, url), tmp_path / "partial")
    assert git("-C", tmp_path / "partial", "rev-parse", "HEAD") == made


def test_an_adopted_repository_is_fetch_only_and_runs_nothing_of_its_own(stack, project, tmp_path):
    theirs, ran = stack.settings["adopt_dir"] / uuid4().hex, tmp_path / "ran"
    git("init", "--initial-branch=trunk", theirs)
    made = commit(theirs, "a", b"text\n" * 100)
    (theirs / "a").write_text("private")
    git("-C", theirs, "stash")
    adopted = project.post(f"{project.path}/git/local/repository/adopt", {"externalId": theirs.name})
    url = as_engine(project, ok(adopted)["repository"]["cloneUrl"])
    script = tmp_path / "script"
    script.write_text(f"#!/bin/sh\ntouch {ran}\nexit 1\n")
    script.chmod(0o755)
    for hook in ("pre-receive", "reference-transaction", "post-index-change", "pre-auto-gc"):
        (theirs / ".git/hooks" / hook).symlink_to(script)
    for name, value in {
        **dict.fromkeys(
            ["core.fsmonitor", "uploadpack.packObjectsHook", "core.alternateRefsCommand"], script
        ),
        **{"remote.origin.url": tmp_path, "remote.origin.promisor": "true", "http.receivepack": "true"},
        "remote.origin.uploadpack": script,
    }.items():
        git("config", "--file", theirs / ".git/config", name, value)

    git("clone", url, clone := tmp_path / "clone")
    assert git("-C", clone, "rev-parse", "HEAD") == made
    assert git("ls-remote", url).split()[1::2] == ["HEAD", "refs/heads/trunk"]
    assert "adopted, so Handoff takes no push" in refused("-C", clone, "push", "origin", "HEAD:new")
    refused("-C", clone, "fetch", "origin", "1" * 40)  # A partial clone would ask its own origin for it.
    assert not ran.exists()

    (theirs / ".git/objects/info/alternates").write_text(str(clone / ".git/objects"))
    assert "no links out or alternates" in refused("ls-remote", url)


def test_a_hosted_repository_is_cloned_from_its_host(stack, project):
    adopted = project.post(f"{project.path}/git/github/repository/adopt", {"externalId": "acme/shop"})
    repository = ok(adopted)["repository"]
    assert repository["cloneUrl"] == repository["url"]
    assert repository["url"] in refused("ls-remote", as_engine(project, f"{stack.url}/git/{project.id}.git"))


def test_of_pushes_that_race_for_a_branch_one_wins_and_all_others_are_served(project, url, clone):
    base, made = git("-C", clone, "rev-parse", "HEAD"), []
    for number in range(FOR_ONE_PROJECT + 2):
        made.append(git("-C", clone, "commit-tree", "-p", base, "-m", number, "HEAD^{tree}"))

    def push(each):
        with suppress(subprocess.CalledProcessError):
            git("-C", clone, "push", as_engine(project, url), f"{each}:refs/heads/{each[:9]}", f"{each}:dev")
            return each

    won = list(filter(None, at_once(*(lambda each=each: push(each) for each in made))))
    assert won == [git("-C", project.repository_path, "rev-parse", "dev")]


@contextmanager
def stalled_push(stack, project):
    """It sends the start of a pack, and then nothing."""
    address, (command, pack) = urlsplit(stack.url), command_and_pack(b"x" * 40)
    head = (
        f"POST /git/{project.id}.git/git-receive-pack HTTP/1.1\r\nHost: x\r\nContent-Length: 9999\r\n"
        f"Authorization: Bearer {stack.token(project.owner)}\r\nContent-Type: {PUSH['Content-Type']}\r\n\r\n"
    )
    with closing(socket.create_connection((address.hostname, address.port))) as connection:
        connection.sendall(head.encode() + command + pack[:14])
        yield


def test_slow_clients_take_only_their_projects_places_and_leave_nothing_behind(stack, project, url):
    other, before = project.sibling(), sorted(project.repository_path.rglob("*"))

    def receiving():
        return len(list(project.repository_path.glob("objects/*incoming-*")))

    with ExitStack() as clients:
        for _ in range(IN_ALL + 1):
            clients.enter_context(stalled_push(stack, project))
        eventually(lambda: receiving() >= FOR_ONE_PROJECT)

        assert inspect(as_engine(other, provision(other))) == BOOTSTRAPPED
        assert receiving() == FOR_ONE_PROJECT

    git("ls-remote", as_engine(project, url))  # Its turn comes after all of theirs.
    eventually(lambda: not children(stack, project) and not receiving())
    assert sorted(project.repository_path.rglob("*")) == before


def test_a_folder_that_hangs_or_is_gone_stops_nothing_else(stack, project, url):
    other, config = project.sibling(), project.repository_path / "config"
    config.unlink()
    os.mkfifo(config)
    with subprocess.Popen(["git", "ls-remote", as_engine(project, url)]) as waiting:
        eventually(lambda: children(stack, project))
        assert inspect(as_engine(other, provision(other))) == BOOTSTRAPPED
        for each in psutil.Process(waiting.pid).children(recursive=True):
            with suppress(psutil.NoSuchProcess):
                each.kill()
    eventually(lambda: not children(stack, project))

    moved = project.repository_path.rename(project.repository_path.with_name(uuid4().hex))
    try:
        assert "Git cannot open the repository" in refused("ls-remote", as_engine(project, url))
    finally:
        moved.rename(project.repository_path)
        config.unlink()


def test_a_200_mb_push_and_its_clone_take_little_memory(stack, project, url, clone, tmp_path):
    block, megabytes = random.Random(0).randbytes(1_000_000), 200
    # Stored as it is, which spares the time to compress it.
    plain = ["-c", "core.compression=0", "-c", "core.bigFileThreshold=1m"]
    with (clone / "large").open("wb") as file:
        file.writelines([block] * megabytes)
    git("-C", clone, *plain, "add", "large")
    (clone / "large").unlink()
    made = git("-C", clone, "commit-tree", "-p", "HEAD", "-m", "Large", git("-C", clone, "write-tree"))
    api = psutil.Process(stack.processes[0].pid)
    before, peaks = api.memory_info().rss, {"api": 0, "git": 0}

    for arguments in (
        ["-C", clone, *plain, "push", "origin", f"{made}:main"],
        [*plain, "clone", "--bare", as_engine(project, url), tmp_path / "again"],
    ):
        with subprocess.Popen(["git", *arguments]) as running:

            def has_ended():
                peaks["api"] = max(peaks["api"], api.memory_info().rss - before)
                for each in children(stack, project):
                    with suppress(psutil.Error):
                        peaks["git"] = max(peaks["git"], each.memory_info().rss)
                return running.poll() is not None

            eventually(has_ended)
        assert running.returncode == 0

    assert git("-C", tmp_path / "again", "cat-file", "-s", "main:large") == str(megabytes * len(block))
    assert peaks["api"] < 50e6 and peaks["git"] < 120e6, peaks
    for pack in (*tmp_path.rglob("*.pack"), *project.repository_path.rglob("*.pack")):
        if pack.stat().st_size > len(block):
            pack.unlink()


def test_without_git_the_route_and_the_doctor_say_so(stack, project, url, monkeypatch, tmp_path):
    with monkeypatch.context() as patched:
        patched.setenv("PATH", str(tmp_path))
        api, doctor = stack.start("api", port=free_port()), stack.run("doctor")
    said = refused("ls-remote", as_engine(project, url.replace(stack.url, api.url)))
    api.stop()
    assert "The git program is not on the PATH" in said
    assert "FAIL  Git            The git program is not on the PATH" in doctor.stdout
