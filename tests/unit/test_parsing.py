"""How the words of a command line become a call."""

import pytest

from cli.main import app
from cli.parsing import Argument, Group, flag, number


@pytest.fixture
def called():
    group, calls = Group(), []

    @group.group("offer", "").command(
        Argument("id"),
        Argument("text", nargs="?"),
        Argument("--note"),
        number("--limit", 0),
        flag("--all", ""),
    )
    def read(**given):
        calls.append({name: value for name, value in given.items() if value not in (None, False)})

    def call(*words):
        group.run("handoff", ["offer", "read", *words])
        return calls.pop()

    return call


@pytest.mark.parametrize("note", ["-x", "--all", "--note", "--help", "--", "", "a=b", "@file", "100%"])
def test_an_options_value_is_taken_whatever_it_looks_like(called, note):
    assert called("--note", note, "1") == called("1", f"--note={note}") == {"id": "1", "note": note}


def test_options_may_stand_anywhere_before_two_dashes(called):
    assert called("1", "--all", "x", "--limit", " 7 ") == {"id": "1", "text": "x", "all": True, "limit": 7}
    assert called("--", "--note", "x") == {"id": "--note", "text": "x"}


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ([], "required: ID"),
        (["1", "--note"], "--note: expected one argument"),
        (["1", "--no", "x"], "unrecognized arguments: --no"),
        (["1", "--limit", "-1"], "--limit: '-1' is not a whole number of 0 or more"),
        (["1", "--limit", "1.5"], "--limit: '1.5' is not a whole number"),
    ],
)
def test_a_mistake_is_named_and_exits_with_2(called, capsys, words, cause):
    with pytest.raises(SystemExit, match="2"):
        called(*words)
    said = capsys.readouterr()
    assert not said.out and cause in said.err and "usage: handoff offer read" in said.err


@pytest.mark.parametrize(("words", "said"), [([], "inbox"), (["inbx"], "meant 'inbox'"), (["key"], "revoke")])
def test_with_no_known_command_the_commands_are_listed(capsys, words, said):
    with pytest.raises(SystemExit, match="2"):
        app.run("handoff", words)
    assert said in (listed := capsys.readouterr().err) and "guard" not in listed


def paths(group):
    for name, command in group.commands().items():
        yield [name], command
        if isinstance(command, Group):
            yield from (([name, *rest], each) for rest, each in paths(command))


def test_every_command_has_help(capsys):
    for words, command in paths(app):
        with pytest.raises(SystemExit, match="0"):
            app.run("handoff", [*words, "--help"])
        assert command.help in " ".join(capsys.readouterr().out.split())
