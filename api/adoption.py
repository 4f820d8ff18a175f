"""Finds the repository that a project asks to adopt. It changes nothing and contacts no host."""

import os
import re
from pathlib import Path

from domain.errors import InvalidInput
from domain.repositories import DEFAULT_BRANCH, Location, Provider

_HOSTS = {Provider.GITHUB: "github.com", Provider.GITLAB: "gitlab.com"}
_SEGMENT = r"(?!\.+(?:/|$))[A-Za-z0-9_.-]+"
# GitLab nests groups.
_NAMES = {
    Provider.GITHUB: re.compile(f"{_SEGMENT}/{_SEGMENT}"),
    Provider.GITLAB: re.compile(f"{_SEGMENT}(/{_SEGMENT})+"),
}


def _refused(cause: str) -> InvalidInput:
    return InvalidInput("externalId", cause, "repository_not_adoptable")


def hosted(provider: Provider, external_id: str) -> Location:
    host = _HOSTS[provider]
    name = external_id.strip().removeprefix(f"https://{host}/").removeprefix(f"git@{host}:")
    name = name.removesuffix("/").removesuffix(".git")
    if not _NAMES[provider].fullmatch(name):
        raise _refused("must be owner/name")
    url = f"https://{host}/{name}.git"
    return Location(provider=provider, external_id=name, url=url, default_branch=None)


def local(external_id: str, adopt_dir: Path | None, repos_dir: Path) -> Location:
    # Loaded on first use: most API processes never need libgit2, which is large.
    import pygit2
    from pygit2.enums import RepositoryOpenFlag

    if adopt_dir is None:
        raise _refused("no local repository can be adopted, because HANDOFF_ADOPT_DIR is not set")
    root = Path(os.path.realpath(adopt_dir))
    path = Path(os.path.realpath(root / external_id))
    # One answer for all of these, so that it tells nothing of what lies outside the folder.
    no_such = _refused("must name a bare git repository inside HANDOFF_ADOPT_DIR")
    if root not in path.parents or path.parent == Path(os.path.realpath(repos_dir)):
        raise no_such
    try:
        repository = pygit2.Repository(str(path), RepositoryOpenFlag.NO_SEARCH | RepositoryOpenFlag.NO_DOTGIT)
        head = str(repository.references["HEAD"].target)
    except (pygit2.GitError, KeyError, ValueError, OSError):
        raise no_such from None
    if not repository.is_bare or Path(repository.path) != path:
        raise no_such
    if _reaches_outside(path):
        raise _refused("the repository must be whole in its own folder, with no links out or alternates")
    branch = head.removeprefix("refs/heads/") if head.startswith("refs/heads/") else DEFAULT_BRANCH
    return Location(
        provider=Provider.LOCAL,
        external_id=str(path.relative_to(root)),
        url=path.as_uri(),
        default_branch=branch,
    )


def _reaches_outside(path: Path) -> bool:
    if (path / "commondir").exists() or (path / "objects/info/alternates").exists():
        return True
    links = (each for each in path.rglob("*") if each.is_symlink())
    return any(not Path(os.path.realpath(link)).is_relative_to(path) for link in links)
