"""Commands as functions with their `argparse` arguments. A run builds only the parser that it needs."""

import argparse
from collections.abc import Callable, Iterator, Sequence
from importlib import import_module
from typing import Any, NoReturn

type Function = Callable[..., None]


class Argument:
    """What `add_argument` takes."""

    def __init__(self, name: str, **options: Any) -> None:
        self.name, self.options = name, options


def flag(name: str, help: str, **options: Any) -> Argument:
    return Argument(name, action="store_true", help=help, **options)


def number(name: str, low: float, high: float | None = None, **options: Any) -> Argument:
    """A whole one, unless `low` is not."""

    def within(typed: str) -> float:
        try:
            if low <= (value := type(low)(typed)) and (high is None or value <= high):
                return value
        except ValueError:
            pass
        kind = "a whole number" if isinstance(low, int) else "a number"
        limits = f"of {low} or more" if high is None else f"from {low} to {high}"
        raise argparse.ArgumentTypeError(f"{typed!r} is not {kind} {limits}")

    return Argument(name, type=within, **options)


class Command:
    def __init__(self, function: Function, arguments: Sequence[Argument], hidden: bool) -> None:
        self._function, self._arguments = function, arguments
        self.help, self.hidden = function.__doc__, hidden

    def run(self, called: str, words: Sequence[str]) -> None:
        parser = argparse.ArgumentParser(called, description=self.help, add_help=False, allow_abbrev=False)
        # The parser's own `add_argument` loads what formats help, which takes a sixth of a command's time.
        arguments, options = map(parser.add_argument_group, ("arguments", "options"))
        with_values: list[str] = []
        for each in self._arguments:
            if not each.name.startswith("-"):
                added = arguments.add_argument(each.name, **each.options)
                added.metavar = added.metavar or each.name.upper()
            elif options.add_argument(each.name, **each.options).nargs != 0:
                with_values.append(each.name)
        options.add_argument("-h", "--help", action="help", help="Show this.")
        self._function(**vars(parser.parse_args(list(_joined(words, with_values)))))


def _joined(words: Sequence[str], with_values: Sequence[str]) -> Iterator[str]:
    """Or a value that starts with a dash, as a note or a cursor may, would pass for an option."""
    rest = iter(words)
    for word in rest:
        value = next(rest, None) if word in with_values else None
        yield word if value is None else f"{word}={value}"
        if word == "--":
            yield from rest


class Group:
    """It also has the commands of each part's `app`. Parts are imported only until the command is found."""

    hidden = False

    def __init__(self, help: str = "", *, parts: Sequence[str] = (), package: str | None = None) -> None:
        self.help, self._parts, self._package = help, iter(parts), package
        self._commands: dict[str, Command | Group] = {}

    def command(
        self, *arguments: Argument, name: str | None = None, hidden: bool = False
    ) -> Callable[[Function], Function]:
        def add(function: Function) -> Function:
            self._commands[name or function.__name__] = Command(function, arguments, hidden)
            return function

        return add

    def group(self, name: str, help: str) -> Group:
        self._commands[name] = made = Group(help)
        return made

    def commands(self, until: str | None = None) -> dict[str, Command | Group]:
        while until not in self._commands and (part := next(self._parts, None)):
            self._commands |= import_module(part).app.commands()
        return self._commands

    def run(self, called: str, words: Sequence[str]) -> None:
        name, *rest = words or [""]
        if name not in self.commands(until=name):
            self._explain(called, words[:1])
        self._commands[name].run(f"{called} {name}", rest)

    def _explain(self, called: str, words: Sequence[str]) -> NoReturn:
        """The help, the version, or what is wrong with a word that is no command."""
        parser = argparse.ArgumentParser(called, description=self.help, suggest_on_error=True)
        if self._package:
            from importlib.metadata import version

            parser.add_argument("--version", action="version", version=f"{called} {version(self._package)}")
        listed = parser.add_subparsers(title="commands", metavar="COMMAND")
        for name, command in self._commands.items():
            if not command.hidden:
                listed.add_parser(name, help=command.help)
        parser.parse_args(words)
        parser.exit(2, parser.format_help())
