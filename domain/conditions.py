"""A rule's `when`: expressions in CEL, of which only `true` passes.

The library is loaded at the first expression, so a pipeline with none never pays for it.
"""

import json
import re
from collections.abc import Iterable, Iterator
from difflib import get_close_matches
from functools import cache
from typing import Any, NamedTuple

_TEXTS = ("fromAgent", "toAgent")
_MAY_BE_NULL = ("context", "task", "artifactId")
_FIELDS = {"project": ("id", "name"), "session": ("id", "name", "createdBy")}
_DOTTED = [f"{name}.{field}" for name, fields in _FIELDS.items() for field in fields]
# The library allows 10,000 turns of a loop, and each may walk the whole context.
_LOOP = re.compile(r"\b(all|exists\w*|map|filter)\b")
_QUICK_TO_WALK = 2000


class Inputs(NamedTuple):
    """What the expressions see."""

    context_json: str
    others: dict[str, Any]


def may_be_costly(expressions: Iterable[str], inputs: Inputs) -> bool:
    """Without a loop, the cost is that of reading the context once."""
    return len(inputs.context_json) > _QUICK_TO_WALK and any(map(_LOOP.search, expressions))


def holding(expressions: Iterable[str], inputs: Inputs) -> Iterator[str]:
    """Those that are true. False, a missing field, an error and any other type all count as not."""
    text = inputs.context_json
    if r"\u0000" in text:  # The library cuts a string at a NUL, so that "EUR\0…" would equal "EUR".
        text = re.sub(r"(\\\\)|\\u0000", lambda found: found[1] or "\ufffd", text)
    # One for all of them, since it converts the whole context at its first use.
    variables = _environment(dotted=False).Activation(inputs.others | {"context": json.loads(text)})
    for expression in expressions:
        try:
            if _compiled(expression).eval(variables).value() is True:
                yield expression
        except RuntimeError:
            continue


def mistake_in(expression: str) -> str | None:
    try:
        result = _compiled(expression).return_type().name()
    except RuntimeError as error:
        return _explained(str(error))
    if result not in ("BOOL", "DYN"):
        return f"must be true or false, and is of type {result.lower()}"
    try:
        _environment(dotted=True).compile(expression)
    except RuntimeError as error:
        # Declared field by field, a misspelt one shows. Any other complaint comes from declaring them so.
        return _explained(str(error)) if re.search(r"reference to '(project|session)\.", str(error)) else None
    return None


def _explained(error: str) -> str:
    if unknown := re.search(r"undeclared reference to '([^']+)'", error):
        first = unknown[1].partition(".")[0]
        name, known = (
            (unknown[1], _DOTTED) if first in _FIELDS else (first, [*_MAY_BE_NULL, *_TEXTS, *_FIELDS])
        )
        close = get_close_matches(name, known, n=1)
        hint = f"did you mean {close[0]!r}?" if close else f"there are {', '.join(known)}"
        return f"{name!r} is no variable or function; {hint}"
    at = re.search(r"<input>:\d+:(\d+): (.*)", error)
    hint = " Compare with ==, join with && and ||, and use straight quotes." if "Syntax" in error else ""
    return f"is not valid CEL at character {at[1]}: {at[2]}.{hint}" if at else f"is not valid CEL: {error}"


@cache
def _compiled(expression: str) -> Any:
    return _environment(dotted=False).compile(expression)


@cache
def _environment(*, dotted: bool) -> Any:
    from cel_expr_python import cel

    loose = (*_MAY_BE_NULL, *(_DOTTED if dotted else _FIELDS))
    return cel.NewEnv(variables=dict.fromkeys(_TEXTS, cel.Type.STRING) | dict.fromkeys(loose, cel.Type.DYN))
