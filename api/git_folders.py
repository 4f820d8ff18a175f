"""What the folder of an adopted repository must be, when it is adopted and each time that it is served."""

import os
from pathlib import Path


class Unfit(Exception):
    """With the arguments of a `NotAdoptable`."""


def inside(root: Path, name: str) -> Path:
    path = Path(os.path.realpath(root / name))
    # Before any other cause, so that the answer tells nothing of what lies outside the folder.
    if root not in path.parents:
        raise Unfit("must name a git repository inside HANDOFF_ADOPT_DIR")
    return path


def git_dir_of(path: Path) -> Path:
    if not path.exists():
        raise Unfit("does not exist in HANDOFF_ADOPT_DIR")
    git_dir = path / ".git" if os.path.lexists(path / ".git") else path
    if git_dir != path and (git_dir.is_symlink() or not git_dir.is_dir()):
        raise Unfit("keeps its git data elsewhere, as a linked worktree does: adopt the main repository")
    if _reaches_outside(git_dir):
        raise Unfit("the repository must be whole in its own folder, with no links out or alternates")
    if not (git_dir / "HEAD").is_file():
        raise Unfit("is not a git repository")
    return git_dir


def _reaches_outside(git_dir: Path) -> bool:
    if (git_dir / "commondir").exists() or (git_dir / "objects/info/alternates").exists():
        return True
    # A working copy's hooks are commonly links to its own files, and no clone reads them.
    links = (each for each in git_dir.rglob("*") if each.is_symlink())
    return any(
        not link.is_relative_to(git_dir / "hooks")
        and not Path(os.path.realpath(link)).is_relative_to(git_dir)
        for link in links
    )
