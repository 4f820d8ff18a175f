import asyncio
import subprocess
import sys

import pytest

from delivery import namespace
from service.embedded.process import LOOPBACK, free_port
from tests.support.deployment import environment
from tests.support.waiting import PATIENCE_SECONDS, eventually

HANGS = """
import os, signal, threading
from service import lifetime

async def main(stop):
    threading.Thread(target=threading.Event().wait).start()
    os.kill(os.getpid(), signal.SIGTERM)
    await stop.wait()

lifetime._LAST_SECONDS = 0.5
lifetime.run_until_stopped(main)
"""

# The stop comes while an eager start asks for a slot. The SDK holds a lock meanwhile.
STOPS_INSIDE_A_START = """
import os, signal, time
from cli.main import main
from service import lifetime, slots

reserve = slots.Slots.try_reserve_slot

def slowly(self, ctx):
    if ctx.slot_type == "workflow":
        os.kill(os.getpid(), signal.SIGTERM)
        time.sleep(2)
    return reserve(self, ctx)

slots.Slots.try_reserve_slot = slowly
lifetime._LAST_SECONDS = 15
main()
"""


def test_a_stop_that_hangs_still_ends_the_process_and_shows_where():
    ended = subprocess.run(
        [sys.executable, "-c", HANGS], capture_output=True, text=True, timeout=PATIENCE_SECONDS
    )
    assert ended.returncode == 1 and "most recent call first" in ended.stderr


@pytest.mark.parametrize("command", ["up", "worker"])
def test_a_stop_does_not_deadlock_with_a_workflows_start(deploy, command):
    deployment = deploy()
    if command == "worker":  # The API reaches no Temporal, so it is the worker that starts the workflow.
        deployment.start("api", temporal_address=f"{LOOPBACK}:{free_port()}")

    async def pollers():
        return await namespace.workers(await deployment.temporal())

    program = [sys.executable, "-c", STOPS_INSIDE_A_START, command]
    with subprocess.Popen(program, env=environment(**deployment.settings)) as process:
        try:
            eventually(lambda: deployment.answers("/healthz") and asyncio.run(pollers()))
            deployment.project().offer()
            assert process.wait(PATIENCE_SECONDS) == 0
        finally:
            process.kill()
