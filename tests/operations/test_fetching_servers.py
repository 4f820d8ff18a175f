"""The servers' programs are fetched once, by whoever needs them first."""

import asyncio
import os
import subprocess

from service.embedded import runtime
from service.settings import Settings


async def test_starts_at_once_on_a_clean_machine_fetch_once_and_leave_the_umask(
    tmp_path, monkeypatch, capsys
):
    monkeypatch.setitem(runtime.VERSIONS, "tree", "2")
    settings, before = Settings(runtime_dir=tmp_path), os.umask(0o077)
    try:
        [folder] = set(await asyncio.gather(*(runtime.programs(settings, "tree") for _ in range(8))))
    finally:
        after = os.umask(before)

    assert after == 0o077
    assert capsys.readouterr().err.count("Fetching tree") == 1
    assert subprocess.check_output([folder / "tree", "--version"]).startswith(b"tree v2")
