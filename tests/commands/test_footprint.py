"""What keeps a server's process small. Each test starts a new Python, since a fork has it all loaded."""

import subprocess
import sys

import pytest

from service.embedded.process import free_port
from service.embedded.temporal import UI_PORT_OFFSET
from tests.support.deployment import environment
from tests.support.waiting import PATIENCE_SECONDS, eventually

_LARGE_CONTEXTS = """
from concurrent.futures import ThreadPoolExecutor
import psutil
from service.footprint import prepare_to_serve

def work(size=1_000_000):
    contexts = [b"x" * size for _ in range(10)]
    return contexts[-1][1:]

prepare_to_serve()
work()
before, threads = psutil.Process().memory_info().rss, [ThreadPoolExecutor(1) for _ in range(6)]
kept = [each.submit(work).result() for each in threads]
print((psutil.Process().memory_info().rss - before) // 1_000_000)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="It is glibc that keeps it.")
def test_threads_share_the_room_that_large_contexts_took():
    assert int(subprocess.check_output([sys.executable, "-c", _LARGE_CONTEXTS])) < 35


def test_up_loads_no_library_that_it_does_not_use(tmp_path):
    ports = {"port": free_port(), "temporal_port": free_port(also_above=UI_PORT_OFFSET)}
    command, log = [sys.executable, "-X", "importtime", "-m", "cli", "up", "--demo-engine"], tmp_path / "log"
    with log.open("w") as file:
        up = subprocess.Popen(
            command, env=environment(home=tmp_path / "home", **ports), stdout=file, stderr=file
        )
    try:
        eventually(lambda: "Handoff is ready" in log.read_text() or up.poll() is not None)
    finally:
        up.terminate()
        up.wait(PATIENCE_SECONDS)

    imported = {line.rpartition("|")[2].strip() for line in log.read_text().splitlines()}
    assert "Handoff is ready. Ctrl-C stops it." in imported
    assert not imported & {"cryptography.x509", "rich.console", "pydantic.v1.main"}
