"""Repositories as the git program sees them."""

import subprocess
from tempfile import TemporaryDirectory

BOOTSTRAP_FILES = [".github/pull_request_template.md", "docs/branching-policy.md"]


def git(*arguments):
    command = ["git", "-c", "user.name=Test", "-c", "user.email=test@localhost", *map(str, arguments)]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()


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
