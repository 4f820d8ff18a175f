"""Handoffs on a terminal. What others wrote is printed as text, and can neither style nor steer it."""

import json
import re
from collections.abc import Sequence
from datetime import UTC, datetime
from textwrap import indent
from typing import Any

from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from cli.answers import Json

# Control characters but tab and line feed, and those that break a line or reorder it.
_STEERING = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
_COLOURS = {
    "offered": "yellow",
    "provisioning": "blue",
    "activating": "blue",
    "active": "green",
    "completed": "cyan",
    "failed": "red",
    "stuck": "red",
    "stopped": "magenta",
}
_UNITS = (("d", 86400), ("h", 3600), ("min", 60))
_SHORT_ID = 8
_ERROR_IN_A_ROW = 200
_PIPE_WIDTH = 10_000


def harmless(text: str) -> str:
    return _STEERING.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def state_of(card: Json) -> str:
    return "stuck" if card["stuck"] else str(card["handoff"]["stage"] or card["handoff"]["status"])


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=2))


def print_inbox(cards: Sequence[Json]) -> None:
    if not cards:
        print("Nothing is waiting for you.")
        return
    table = Table(
        Column("ID", no_wrap=True, min_width=_SHORT_ID),
        Column("STATE", no_wrap=True, min_width=max(len(state_of(card)) for card in cards)),
        *(Column(name, overflow="fold") for name in ("PROJECT", "HANDOFF", "AGE", "DEADLINE", "NEXT")),
        box=None,
        pad_edge=False,
        header_style="dim",
    )
    ids = [card["handoff"]["id"] for card in cards]
    length = next(size for size in (_SHORT_ID, 13, 36) if len({each[:size] for each in ids}) == len(set(ids)))
    for card in cards:
        handoff = card["handoff"]
        id, task = handoff["id"][:length], f" ({handoff['task']})" if handoff["task"] else ""
        table.add_row(
            Text(id, "bold"),
            _state(card),
            styled_line(card["projectName"]),
            styled_line(f"{card['source']} → {card['target']}{task}"),
            _span(-_seconds_until(handoff["createdAt"])),
            _deadline(handoff) or "-",
            styled_line(f"{_trouble(handoff) or _approved(card)} {_next(card, id)}"),
        )
    print_styled(table)


def _trouble(handoff: Json) -> str:
    error = (handoff["lastError"] or "").strip()
    if len(error) > _ERROR_IN_A_ROW:
        return f"{error[:_ERROR_IN_A_ROW]}…"
    return f"{error}." if error[-1:].isalnum() else error


def _approved(card: Json) -> str:
    names = ", ".join(each["actor"]["id"] for each in card["handoff"]["approvals"])
    return f"Approved by {names}." if names else ""


def _next(card: Json, id: str) -> str:
    if not card["needsAPerson"]:
        return ""
    if card["effect"]:
        revision = card["handoff"]["revision"]
        amended = f" It was amended: read it, then accept with `--revision {revision}`." * (revision > 1)
        return f"{card['effect']}{amended}"
    if card["stuck"]:
        silence = "" if card["handoff"]["lastError"] else "No answer has come. "
        return f"{silence}Handoff keeps trying; to give up, run `handoff stop {id}`."
    if card["handoff"]["stage"] == "failed":
        if "retry" not in card["actions"] and card["obstacle"]:
            return str(card["obstacle"]["text"])
        if card["replaces"]:
            return f"{card['replaces']} Run `handoff retry {id}`, or dismiss it with `handoff stop {id}`."
        return f"Run `handoff retry {id}`, or dismiss it with `handoff stop {id}`."
    return f"It left nobody at work. Hand the work on, or dismiss it with `handoff stop {id}`."


def print_card(card: Json) -> None:
    handoff = card["handoff"]
    facts = {
        "ID": handoff["id"],
        "Agent": card["targetDescription"],
        "Task": handoff["task"],
        "State": _state(card),
        "Standing": card["standing"],
        "Next": _next(card, handoff["id"]),
        "Grounds": card["grounds"],
        "No story cites": card["uncovered"] and "\n".join(card["uncovered"]["titles"]),
        "Approved by": card["quorum"] and "\n".join(map(_approval, handoff["approvals"])),
        "Started by" if card["direct"] else "Decided by": card["decider"],
        "Note": handoff["note"],
        "Last error": handoff["lastError"],
        "Project": card["projectName"],
        "Session": card["sessionName"] or handoff["sessionId"],
        "Artifact": handoff["artifactId"],
        "Started" if card["direct"] else "Offered": f"{_span(-_seconds_until(handoff['createdAt']))} ago",
        "Deadline": _deadline(handoff),
        "Workflow": card["workflowUrl"] or handoff["workflowId"],
    }
    print_styled(styled_line(f"{card['source']} → {card['target']}", "bold"))
    print_styled(_pairs([(name, fact) for name, fact in facts.items() if fact]))
    for title, name in (
        ("Context", "context"),
        ("Context as offered", "offeredContext"),
        ("Output", "output"),
    ):
        value = json.loads(card[name] or "null")
        if value is None or (value == {} and name == "context"):
            continue
        print_styled(Text(f"\n{title}", "bold"))
        if value and isinstance(value, dict) and name != "output":
            print_styled(_pairs([(key, _as_text(each)) for key, each in value.items()]))
        else:
            # Indented, so that no line of it can pass for one of ours.
            print(indent(harmless(_as_text(value)), "  "))
    if card["erased"]:
        print("\nIts context and output were erased, after the time for which they are kept.")


def _approval(approval: Json) -> str:
    return str(approval["actor"]["id"]) + (f" (“{approval['note']}”)" if approval["note"] else "")


def _as_text(value: Any) -> str:
    if isinstance(value, str):
        return value
    line = json.dumps(value, ensure_ascii=False)
    return line if len(line) <= 80 else json.dumps(value, ensure_ascii=False, indent=2)


def print_outcome(card: Json, dismissed: bool) -> None:
    handoff = card["handoff"]
    print("Dismissed. " * dismissed + styled_line(card["standing"]).plain)
    if handoff["lastError"] and handoff["stage"] != "failed":
        print_styled(styled_line(f"Still trying: {handoff['lastError']}", "yellow"))


def _pairs(pairs: Sequence[tuple[str, str | Text]]) -> Table:
    table = Table.grid(
        Column(style="dim", max_width=24, overflow="fold"), Column(overflow="fold"), padding=(0, 2)
    )
    for name, value in pairs:
        table.add_row(styled_line(name), value if isinstance(value, Text) else Text(harmless(value)))
    return table


def print_styled(what: Table | Text) -> None:
    console = Console(highlight=False, markup=False, emoji=False)
    if console.is_terminal:
        console.print(what)
        return
    # In a pipe, a row stays on one line, for grep and cut.
    console.width = _PIPE_WIDTH
    for line in console.render_lines(what, pad=False):
        print("".join(segment.text for segment in line).rstrip())


def styled_line(text: str, style: str = "") -> Text:
    return Text(" ".join(harmless(text).split()), style)


def _state(card: Json) -> Text:
    return styled_line(state_of(card), _COLOURS.get(state_of(card), ""))


def _deadline(handoff: Json) -> str | None:
    if handoff["status"] != "offered" or not handoff["expiresAt"]:
        return None
    left = _seconds_until(handoff["expiresAt"])
    return f"in {_span(left)}" if left > 0 else "passed"


def _seconds_until(moment: str) -> float:
    return (datetime.fromisoformat(moment) - datetime.now(UTC)).total_seconds()


def _span(seconds: float) -> str:
    for unit, size in _UNITS:
        if seconds >= size:
            return f"{round(seconds / size)} {unit}"
    return f"{max(seconds, 0):.0f} s"
