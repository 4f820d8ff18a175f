"""The commands that read a pipeline file."""

import pytest

from service.embedded.process import free_port
from tests.support.deployment import handoff
from tests.unit.test_pipeline_file import TWO, rule


def test_check_names_every_mistake_in_one_run(tmp_path):
    path = tmp_path / "pipeline.toml"
    path.write_text('needs_repository = ["writr"]\n' + TWO + "nmae = 1\n" + rule("x", requires='["tests"]'))

    checked = handoff("pipeline", "check", path)

    assert (checked.returncode, checked.stdout) == (1, "")
    assert [line.split(": ")[:2] for line in checked.stderr.splitlines()] == [
        [str(path), "agents.editor.nmae"],
        [str(path), "auto_accept[0].requires[0]"],
        [str(path), "needs_repository[0]"],
        [str(path), "auto_accept[0].from"],
    ]


def test_show_prints_the_pipeline_in_force_as_a_file_that_passes_the_check(tmp_path):
    own = tmp_path / "own.toml"
    own.write_text('[agents."編集者"]\n', encoding="utf-8-sig", newline="\r\n")
    assert handoff("pipeline", "show", pipeline=own, home=tmp_path).stdout == '[agents."編集者"]\n'

    own.write_text(handoff("pipeline", "show", home=tmp_path).stdout)
    checked = handoff("pipeline", "check", own)

    assert (checked.returncode, checked.stdout) == (0, f"{own} is valid. Agents: 8. Auto-accept rules: 1.\n")


@pytest.mark.parametrize(
    ("text", "said"),
    [(None, "cannot be read: No such file"), (TWO + "nmae = 1\nknid = 2", "did you mean 'name'? (1 more: ")],
)
def test_a_bad_file_stops_the_start_with_one_line(tmp_path, text, said):
    path = tmp_path / "pipeline.toml"
    if text:
        path.write_text(text)

    started = handoff("up", "--demo-engine", pipeline=path, home=tmp_path / "home", port=free_port())

    [line] = started.stderr.splitlines()
    assert started.returncode == 1 and str(path) in line and said in line
