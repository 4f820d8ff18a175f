"""Runs `handoff` in a fork of a process that has imported it, which saves 2 s of CPU each time."""

import multiprocessing.connection
import os
import signal
import subprocess
import sys
import threading
from contextlib import suppress

_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(["tests.support.preloaded"])
# An exit code can be read only once, and each start looks for those of all earlier forks.
_READING_EXIT_CODES = threading.Lock()


def _become_handoff(arguments, environment, stdout, stderr):
    for descriptor, path in ((1, stdout), (2, stderr)):
        with path.open("ab") as file:
            os.dup2(file.fileno(), descriptor)
    os.environ.clear()
    os.environ.update(environment)
    sys.argv = ["handoff", *arguments]
    from tests.support.preloaded import main

    main()


class Fork:
    """A process of its own, handled as a `subprocess.Popen` is. It appends what it prints to two paths."""

    def __init__(self, arguments, environment, stdout, stderr):
        self.args = list(map(str, arguments))
        stdout.touch()
        stderr.touch()
        given = (self.args, environment, stdout, stderr)
        self._process = _FORKS.Process(target=_become_handoff, args=given, daemon=True)
        with _READING_EXIT_CODES:
            self._process.start()
        self.pid = self._process.pid

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.crash()

    def poll(self):
        with _READING_EXIT_CODES:
            return self._process.exitcode

    returncode = property(poll)

    def wait(self, timeout=None):
        multiprocessing.connection.wait([self._process.sentinel], timeout)
        if self.poll() is None:
            raise subprocess.TimeoutExpired(self.args, timeout)
        return self.poll()

    def send_signal(self, number):
        if self.poll() is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def terminate(self):
        self.send_signal(signal.SIGTERM)

    def kill(self):
        self.send_signal(signal.SIGKILL)

    def crash(self):
        self.kill()
        self.wait()
