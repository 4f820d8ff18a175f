"""docs/tutorial.md, typed into two shells as it is written."""

import os
import re
import signal
import subprocess
from contextlib import contextmanager
from pathlib import Path

from service.embedded.process import free_port
from tests.support.deployment import HANDOFF, environment
from tests.support.waiting import eventually

PAGE = (Path(__file__).parents[2] / "docs" / "tutorial.md").read_text()
# A line after `$ `, with its here-document if it has one, and then what it prints.
STEP = re.compile(r"^\$ ([^\n]*<<END.*?\nEND\n|[^\n]*\n)(.*?)(?=^\$ |^```)", re.MULTILINE | re.DOTALL)
ANY_ID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")


@contextmanager
def terminal(folder, settings, *arguments, stdout):
    variables = environment(**settings) | {
        "PATH": f"{Path(HANDOFF).parent}{os.pathsep}{os.environ['PATH']}",
        "no_proxy": "*",
    }
    streams = {"stdin": subprocess.PIPE, "stdout": stdout, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen(
        ["bash", *arguments], cwd=folder, env=variables, process_group=0, **streams
    ) as shell:
        try:
            yield shell
        finally:
            if shell.poll() is None:
                os.killpg(shell.pid, signal.SIGKILL)


def enter(shell, command):
    print(f"{command}printf '\\n\\0\\n'", file=shell.stdin, flush=True)
    lines = []
    while (line := shell.stdout.readline()) not in ("\0\n", ""):
        lines.append(line)
    return "".join(lines).strip()


def test_each_command_prints_what_the_page_shows(servers, tmp_path):
    [start] = re.findall(r"```sh\n(.*?)```", PAGE, re.DOTALL)
    steps, port, log = STEP.findall(PAGE), free_port(), tmp_path / "up.log"
    assert len(steps) == PAGE.count("\n$ ") > 0
    # The suite's servers save starting two more. test_up.py covers the embedded ones.
    settings = {
        "port": port,
        "database_url": servers.new_database(),
        "temporal_address": servers.temporal.address,
        "temporal_namespace": servers.new_namespace(),
    }
    with (
        log.open("w") as output,
        terminal(tmp_path, settings, "-c", start, stdout=output) as first,
        terminal(tmp_path, {}, stdout=subprocess.PIPE) as second,
    ):
        eventually(lambda: "Handoff is ready" in log.read_text() or first.poll() is not None)
        assert first.poll() is None, log.read_text()
        for command, shown in steps:
            while '"activating"' in (printed := enter(second, command)):
                pass  # The page says to send it again. Each such answer has waited for 5 s.
            assert ANY_ID.sub("ID", printed) == ANY_ID.sub("ID", shown.strip()), command
