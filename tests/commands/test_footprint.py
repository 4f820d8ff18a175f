"""What keeps a server's process small. Each test starts a new Python, since a fork has it all loaded."""

import subprocess
import sys

import pytest

from service.embedded.process import free_port
from service.embedded.temporal import UI_PORT_OFFSET
from tests.support.deployment import environment
from tests.support.waiting import PATIENCE_SECONDS, eventually

_LARGE_CONTEXTS = """
import psutil
from service.footprint import prepare_to_serve

prepare_to_serve()
before = psutil.Process().memory_info().rss
for _ in range(2):
    contexts, kept = zip(*((b"x" * size, b"y" * 100_000) for size in [1_000_000] * 50))
    del contexts
print((psutil.Process().memory_info().rss - before) // 1_000_000)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="It is glibc that keeps it.")
def test_the_room_that_large_contexts_took_is_given_back():
    assert int(subprocess.check_output([sys.executable, "-c", _LARGE_CONTEXTS])) < 20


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
