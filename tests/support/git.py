"""Repositories as the git program sees them."""

import subprocess
from tempfile import TemporaryDirectory

BOOTSTRAP_FILES = [".github/pull_request_template.md", "docs/branching-policy.md"]


def git(*arguments):
    settings = ["-c", "user.name=Test", "-c", "user.email=test@localhost", "-c", "credential.helper="]
    command = ["git", *settings, *map(str, arguments)]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()


def refused(*arguments):
    """What git says as it fails."""
    try:
        git(*arguments)
    except subprocess.CalledProcessError as failure:
        return failure.stderr
    raise AssertionError("git succeeded")


def with_password(url, password):
    return url.replace("://", f"://anyone:{password}@")


def commit(clone, name, content=b"text"):
    (clone / name).write_bytes(content)
    git("-C", clone, "add", name)
    git("-C", clone, "commit", "-m", f"Write {name}")
    return git("-C", clone, "rev-parse", "HEAD")


def inspect(url):
    """The head, the branches and the files of a clone that `git fsck` accepts."""
    with TemporaryDirectory() as clone:
        git("clone", "--bare", url, clone)
        git("-C", clone, "fsck", "--strict")
        return (
            git("-C", clone, "symbolic-ref", "--short", "HEAD"),
            git("-C", clone, "branch", "--format=%(refname:short)").split(),
            git("-C", clone, "ls-tree", "-r", "--name-only", "HEAD").split(),
        )


BOOTSTRAPPED = ("main", ["dev", "main", "qa"], BOOTSTRAP_FILES)
