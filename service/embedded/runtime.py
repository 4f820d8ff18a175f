"""Fetches the servers' programs from conda-forge, once for each machine and user."""

import asyncio
import os
import sys
from pathlib import Path

from filelock import FileLock
from platformdirs import site_cache_path, user_cache_path

from service.failure import Failure
from service.settings import Settings

# A data folder belongs to one major version of Postgres, and the dev server never upgrades its SQLite file.
VERSIONS = {"postgresql": "18", "temporalio-cli": "1.7"}
# One at a time in a process: the umask is the whole process's, and the file lock is only against others.
_fetching = asyncio.Lock()


def folder(settings: Settings, package: str) -> Path:
    # Under root, Postgres runs as another user, who cannot enter root's own cache.
    cache = site_cache_path("handoff") if os.geteuid() == 0 else user_cache_path("handoff")
    return (settings.runtime_dir or cache) / f"{package}-{VERSIONS[package]}"


async def programs(settings: Settings, package: str) -> Path:
    prefix = folder(settings, package)
    complete = prefix / ".complete"
    if not complete.exists():
        async with _fetching:
            umask = os.umask(0o022)
            try:
                prefix.mkdir(parents=True, exist_ok=True)
                lock = FileLock(prefix / ".lock", thread_local=False)
                with await asyncio.to_thread(lock.acquire):
                    if not complete.exists():
                        await _install(package, prefix)
                        complete.touch()
            finally:
                os.umask(umask)
    return prefix / "bin"


async def _install(package: str, prefix: Path) -> None:
    from rattler import VirtualPackage, install, solve

    print(f"Fetching {package} {VERSIONS[package]} from conda-forge into {prefix} (once)", file=sys.stderr)
    try:
        spec = f"{package} {VERSIONS[package]}.*"
        records = await solve(["conda-forge"], [spec], virtual_packages=VirtualPackage.detect())
        megabytes = sum(record.size or 0 for record in records) / 1e6
        print(f"  downloading {len(records)} packages, {megabytes:.0f} MB", file=sys.stderr)
        await install(records, prefix, cache_dir=prefix.parent / "packages", show_progress=True)
    except Exception as error:  # Rattler's errors share no base class.
        cause = " ".join(str(error).split())
        raise Failure(f"{package} could not be fetched from conda-forge: {cause}") from None
