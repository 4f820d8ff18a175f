"""What the API itself does in a repository's folder, which may be a mount that never answers."""

import asyncio
import os
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from pathlib import Path

from api.git_folders import Unfit, git_dir_of, inside
from api.git_http.refusals import Unavailable
from store.disk import sync
from store.threads import Threads

_SECONDS = 30


@cache
def _threads(name: str) -> Threads:
    """A few for each kind of folder, so that one which hangs takes no more, and none of the other's."""
    return Threads(4, name)


async def _in_time[T](threads: str, work: Callable[[], T]) -> T:
    try:
        return await asyncio.wait_for(asyncio.wrap_future(_threads(threads).submit(work)), _SECONDS)
    except OSError as error:
        cause = error.strerror or f"no answer in {_SECONDS} s"
        raise Unavailable(f"The repository's folder cannot be used: {cause}.") from None


async def adopted_git_dir(path: Path, adopt_dir: Path | None) -> Path:
    """Its owner may have changed it since, so it must still pass what it passed to be adopted."""

    def find() -> Path:
        if adopt_dir is None:
            raise Unfit("HANDOFF_ADOPT_DIR is not set")
        return git_dir_of(inside(Path(os.path.realpath(adopt_dir)), str(path)))

    try:
        return await _in_time("adopted", find)
    except Unfit as unfit:
        raise Unavailable(f"The adopted repository can no longer be served: {unfit}.") from None


async def make_durable(repository: Path) -> None:
    """Git syncs the files that it writes, but not the folders in which it then renames them."""
    await _in_time("pushed", partial(_sync_names, repository))


def _sync_names(repository: Path) -> None:
    refs = [Path(folder) for folder, _, _ in os.walk(repository / "refs", topdown=False)]
    for folder in (repository / "objects/pack", *refs):
        with suppress(FileNotFoundError):  # Another push has deleted its last branch.
            sync(folder)
    sync(repository)
