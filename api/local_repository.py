"""The program that `api.adoption` runs. It imports little else of Handoff's, so that it starts quickly."""

import json
import os
import sys
from pathlib import Path
from urllib.parse import unquote

import pygit2
from pygit2.enums import RepositoryOpenFlag

from api.git_folders import Unfit, git_dir_of, inside

_BRANCHES_NAMED = 10


def _locate(typed: str, default_branch: str | None, adopt_dir: str, repos_dir: str) -> dict[str, str]:
    root = Path(os.path.realpath(adopt_dir))
    try:
        path = inside(root, unquote(typed[7:]) if typed.startswith("file://") else typed)
        if path.parent == Path(os.path.realpath(repos_dir)):
            raise Unfit("is a repository that Handoff made for another project")
        git_dir = git_dir_of(path)
        repository = pygit2.Repository(
            str(git_dir), RepositoryOpenFlag.NO_SEARCH | RepositoryOpenFlag.NO_DOTGIT
        )
        # One address for each repository, or two projects could adopt it.
        path = git_dir.parent if git_dir.name == ".git" and not repository.is_bare else git_dir
        branch = _default_branch(repository, default_branch)
    except (pygit2.GitError, KeyError, ValueError, OSError) as error:
        raise Unfit(_why_unreadable(error)) from None
    return {"external_id": str(path.relative_to(root)), "url": path.as_uri(), "default_branch": branch}


def _default_branch(repository: pygit2.Repository, given: str | None) -> str:
    def named_by(reference: str, prefix: str) -> str | None:
        found = repository.references.get(reference)
        target = str(found.target) if found is not None else ""
        return target.removeprefix(prefix) if target.startswith(prefix) else None

    branches, head = sorted(repository.branches.local), named_by("HEAD", "refs/heads/")
    if not branches and (first := given or head):
        return first  # Empty: its first push makes the branch.
    # A working copy's HEAD is only what someone has checked out now.
    cloned = None if repository.is_bare else named_by("refs/remotes/origin/HEAD", "refs/remotes/origin/")
    for branch in [given] if given else [cloned, head, branches[0] if len(branches) == 1 else None]:
        if branch and branch in branches:
            return branch
    cause = "is no branch of the repository" if given else "is needed, because HEAD names no existing branch"
    named = ", ".join(branches[:_BRANCHES_NAMED]) or "none"
    raise Unfit(f"{cause}. Its branches include: {named}", "defaultBranch")


def _why_unreadable(error: Exception) -> str:
    if "not owned by current user" in str(error):
        return (
            "belongs to another owner than the user that Handoff runs as, and git refuses such a repository"
        )
    return f"cannot be read as a git repository: {getattr(error, 'strerror', None) or error}"


if __name__ == "__main__":
    try:
        json.dump(_locate(*json.load(sys.stdin)), sys.stdout)
    except Unfit as unfit:
        json.dump({"unfit": unfit.args}, sys.stdout)
