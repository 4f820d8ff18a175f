"""A command as a person sees it, on a terminal."""

import os
import pty
import subprocess
from contextlib import suppress

from tests.support.deployment import HANDOFF


def on_screen(arguments, variables, stdout=None):
    screen, its_end = pty.openpty()
    streams, shown = {"stdout": stdout or its_end, "stderr": its_end}, b""
    with (
        subprocess.Popen([HANDOFF, *arguments], env=variables | {"TERM": "xterm"}, **streams) as command,
        suppress(OSError),  # How Linux says that the other end has closed.
    ):
        os.close(its_end)
        while more := os.read(screen, 4096):
            shown += more
    os.close(screen)
    assert command.returncode == 0, shown
    return shown.decode()
