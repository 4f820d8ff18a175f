import subprocess
import sys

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


def test_a_stop_that_hangs_still_ends_the_process_and_shows_where():
    ended = subprocess.run([sys.executable, "-c", HANGS], capture_output=True, text=True, timeout=60)
    assert ended.returncode == 1 and "most recent call first" in ended.stderr
