"""Reads a pipeline file's text, and names every mistake in it by its key and its cause."""

import re
import tomllib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from difflib import get_close_matches
from typing import Any

from pydantic import BaseModel, ValidationError

from domain import conditions
from domain.errors import explain
from domain.pipeline import (
    Agent,
    ApprovalRule,
    AutoAcceptRule,
    Condition,
    NotifyRule,
    OfferDefaults,
    Pipeline,
    folded,
)
from domain.wire import MAX_WAIT_SECONDS

_URL = re.compile(r"[\w+-]+://\S*[^\s'\"\]},.]")


class InvalidPipeline(Exception):
    def __init__(self, mistakes: list[str]) -> None:
        # A URL that was pasted into the file may be a secret, and this goes into logs.
        self.mistakes = [_URL.sub("(a URL)", each) for each in mistakes]
        super().__init__("; ".join(self.mistakes))


Key = Sequence[str | int]
Mistake = tuple[Key, str]


def parse_pipeline(text: str) -> Pipeline:
    """Raises with every mistake that the text has, each as `key: cause`."""
    try:
        written = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise InvalidPipeline([_syntax_mistake(text, error)]) from None
    mistakes = list(_contradictions(written))
    try:
        pipeline = Pipeline.model_validate(written)
    except ValidationError as error:
        mistakes = [(each["loc"], _cause(each)) for each in error.errors()] + mistakes
    else:
        if not mistakes:
            return pipeline
    raise InvalidPipeline([f"{_spelled(key)}: {cause}" for key, cause in mistakes])


_SYNTAX_HINTS = {
    r"^\s*\[agents\.[\w-]*[^\x00-\x7f“”‘’]": 'An id with letters outside A-Z needs quotes: [agents."…"].',
    r"^\s*\[agents\.[\w-]+ +\w": 'An id with a space needs quotes: [agents."…"].',
    r"[“”‘’]": 'Use straight quotes: "…".',
    r"[\u00a0\u3000]": "The line has a no-break or wide space; use a plain one.",
    r"=\s*(True|False|TRUE|FALSE|yes|no)\b": "Write true or false.",
    r"=\s*\[?\s*[^\W\d]": "Text needs quotes.",
}


def _syntax_mistake(text: str, error: tomllib.TOMLDecodeError) -> str:
    at = re.search(r"at line (\d+)", str(error))
    line = text.split("\n")[int(at[1]) - 1 if at else -1].strip(" \t\r")
    hint = next((hint for pattern, hint in _SYNTAX_HINTS.items() if re.search(pattern, line)), "")
    # A password may hold spaces and quotes, so nothing is shown past the start of a URL.
    line = re.sub(r"[\w+-]+://.*", "(a URL)", line)
    where = f", in {line[:100]!r}" if line else ""
    return f"not valid TOML: {error}{where}. {hint}".strip()


def _spelled(key: Key) -> str:
    def step(part: str | int) -> str:
        if isinstance(part, int):
            return f"[{part}]"
        return f".{part}" if part.isprintable() and re.fullmatch(r"[^ .]+", part) else f".{part!r}"

    return "".join(step(part) for part in key if part != "[key]").removeprefix(".")


_EXPECTED = {
    "string_type": "text in quotes",
    "int_type": "a whole number, with no quotes",
    "bool_type": "true or false, with no quotes",
    "float_type": "a number of seconds, with no quotes or unit",
    "greater_than": "more than 0 (leave the key out for none)",
    "less_than_equal": f"at most {MAX_WAIT_SECONDS} seconds, which is ten years",
    "tuple_type": "a list in square brackets",
    "frozen_set_type": "a list in square brackets",
    "model_type": "a table of keys",
    "dict_type": "a table of keys",
}
_SECTIONS: dict[str, type[BaseModel]] = {
    "agents": Agent,
    "agents.ID.approval": ApprovalRule,
    "auto_accept": AutoAcceptRule,
    "offers": OfferDefaults,
    "notify": NotifyRule,
}


_NOT_THE_URL = (
    'must be the name of the variable that holds the URL, as in url_env = "OPS_SLACK_URL", with no $. '
    "The URL is a secret, and stays out of this file"
)


def _cause(error: Mapping[str, Any]) -> str:
    kind, key, value = error["type"], error["loc"], error["input"]
    if kind == "extra_forbidden":
        return _unknown_key(key)
    if key == ("agents",):
        return "needs at least one agent, each in a section such as [agents.writer]"
    if key in (("auto_accept",), ("notify",)) or (key[0] == "notify" and len(key) == 2):
        return f"each rule is a section [[{key[0]}]], with double brackets"
    if key[-1] == "url_env" and kind != "missing":
        return _NOT_THE_URL
    if kind in ("greater_than_equal", "less_than_equal") and key[-1] in ("count", "max_in_a_row"):
        return f"{error['msg'].replace('Input should', 'must')}, and is {value!r}"
    if kind == "missing":
        return "is missing"
    if kind in ("enum", "literal_error"):
        choices = re.findall(r"'([\w.]+)'", error["ctx"]["expected"])
        return f"{value!r} is not one of {', '.join(choices)}{_nearest(str(value), choices)}"
    if kind in _EXPECTED:
        return f"must be {_EXPECTED[kind]}, and is {value!r}"
    if kind == "string_too_short":
        return "must not be blank"
    if kind == "string_too_long":
        return f"must be at most {error['ctx']['max_length']} characters long"
    return explain(error)[1]


def _keys_of(section: type[BaseModel]) -> list[str]:
    return [field.alias or name for name, field in section.model_fields.items()]


def _unknown_key(key: Key) -> str:
    name = str(key[-1])
    if key[0] == "notify" and name in ("url", "urls"):
        return f"unknown key; url_env {_NOT_THE_URL}"
    if name in _keys_of(Pipeline):
        return "belongs at the top of the file, before the first [section]"
    here = ApprovalRule if len(key) > 3 else _SECTIONS[str(key[0])] if len(key) > 1 else Pipeline
    known = _keys_of(here)
    for section, model in _SECTIONS.items():
        if name in _keys_of(model):
            return f"unknown key here; it belongs under {section}"
    return "unknown key" + (_nearest(name, known) or f"; the keys here are {', '.join(known)}")


def _nearest(word: str, known: Iterable[str]) -> str:
    close = get_close_matches(word.lower(), list(known), n=1)
    return f"; did you mean {close[0]!r}?" if close else ""


def _table(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _items(value: Any, kind: type) -> dict[int, Any]:
    listed = value if isinstance(value, list) else []
    return {index: item for index, item in enumerate(listed) if isinstance(item, kind)}


def _contradictions(written: dict[str, Any]) -> Iterator[Mistake]:
    """Reads whatever is well formed, so that one run reports these beside the mistakes of shape."""
    sections = {agent: _table(section) for agent, section in _table(written.get("agents")).items()}
    agents = {
        agent: Agent.model_construct(
            name=name if isinstance(name := section.get("name"), str) else None,
            subagents=tuple(_items(section.get("subagents"), str).values()),
        )
        for agent, section in sections.items()
    }
    roster = Pipeline.model_construct(agents=agents)
    yield from _roster_mistakes(roster, sections)
    for index, agent in _items(written.get("needs_repository"), str).items():
        yield from _unless_addressable(roster, ("needs_repository", index), agent)
    for index, rule in _items(written.get("auto_accept"), dict).items():
        yield from _rule_mistakes(roster, sections, ("auto_accept", index), rule)
    for index, rule in _items(written.get("notify"), dict).items():
        yield from _notify_mistakes(
            roster, ("notify", index), rule, written.get("allow_unlisted_agents") is True
        )


def _notify_mistakes(roster: Pipeline, key: Key, rule: dict[str, Any], unlisted: bool) -> Iterator[Mistake]:
    for name in ("on", "agents", "projects"):
        if rule.get(name) == []:
            yield (*key, name), "is empty, so nothing would be sent; leave the key out for the default"
    agents = rule.get("agents")
    for index, agent in _items([agents] if isinstance(agents, str) else agents, str).items():
        if not unlisted or roster.lead_of(agent):
            yield from _unless_addressable(roster, (*key, "agents", index), agent)


def _rule_mistakes(
    roster: Pipeline, sections: dict[str, dict[str, Any]], key: Key, rule: dict[str, Any]
) -> Iterator[Mistake]:
    source, target, when = rule.get("from"), rule.get("to"), rule.get("when")
    # A subagent may offer, though nobody may offer to it.
    if isinstance(source, str) and not roster.lead_of(roster.resolve(source)):
        yield from _unless_addressable(roster, (*key, "from"), source)
    if isinstance(target, str):
        yield from _unless_addressable(roster, (*key, "to"), target)
    if isinstance(source, str) and isinstance(target, str):
        source, target = roster.resolve(source), roster.resolve(target)
        allowed = sections.get(roster.lead_of(source) or source, {}).get("offers_to")
        if folded(source) == folded(target):
            yield (*key, "to"), "an agent cannot offer to itself"
        elif isinstance(allowed, list) and target not in map(roster.resolve, _items(allowed, str).values()):
            yield (
                (*key, "to"),
                f"{target!r} is not in the offers_to of {source!r}, so this rule could never apply",
            )
    if not rule.keys() & {"requires", "when", "max_in_a_row"}:
        cause = (
            f"is missing, and so is `when`; list which of {', '.join(Condition)} must hold, or [] for none"
        )
        yield (*key, "requires"), cause
    places: dict[tuple[int, ...], str] = (
        {(): when} if isinstance(when, str) else {(at,): each for at, each in _items(when, str).items()}
    )
    for place, expression in places.items():
        if mistake := conditions.mistake_in(expression):
            yield (*key, "when", *place), mistake


def _roster_mistakes(roster: Pipeline, sections: dict[str, dict[str, Any]]) -> Iterator[Mistake]:
    leads: dict[str, str] = {}
    for agent, described in roster.agents.items():
        if (twin := roster.resolve(agent)) != agent:
            yield (
                ("agents", agent),
                f"differs from {twin!r} only in case, width, spaces, - and _, or encoding",
            )
        elif (twin := roster.resolve(roster.name_of(agent))) != agent:
            yield ("agents", agent, "name"), f"{described.name!r} could also mean the agent {twin!r}"
        if "/" in agent or agent.strip() in (".", ".."):
            yield ("agents", agent), "an id is part of a URL's path, so it has no '/' and is not '.' or '..'"
        if "approval" in sections[agent] and sections[agent].get("starts_without_handoff") is True:
            yield (
                ("agents", agent, "approval"),
                "would mean nothing beside starts_without_handoff, which skips it",
            )
        for index, target in _items(sections[agent].get("offers_to"), str).items():
            yield from _unless_addressable(roster, ("agents", agent, "offers_to", index), target)
        key = ("agents", agent, "subagents")
        if described.subagents and sections[agent].get("kind", "solo") == "solo":
            yield key, 'only an agent with kind = "lead" has subagents'
        for subagent in described.subagents:
            if roster.resolve(subagent) in roster.agents:
                yield key, f"{subagent!r} is an agent of its own"
            elif (lead := leads.setdefault(folded(subagent), agent)) != agent:
                yield key, f"{subagent!r} is already a subagent of {lead!r}"


def _unless_addressable(roster: Pipeline, key: Key, agent: str) -> Iterator[Mistake]:
    if roster.resolve(agent) in roster.agents:
        return
    if lead := roster.lead_of(agent):
        yield key, f"{agent!r} is a subagent, which takes no handoff; name its lead, {lead!r}"
    else:
        yield key, f"{agent!r} is not under [agents]{_nearest(agent, roster.agents)}"
