"""Handoffs on a terminal."""

import json
from collections.abc import Sequence
from datetime import UTC, datetime
from textwrap import indent
from typing import Any

from cli.answers import Json
from cli.terminal.layout import Styled, print_rows
from cli.terminal.text import harmless, one_line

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


def state_of(card: Json) -> str:
    return "stuck" if card["stuck"] else str(card["handoff"]["stage"] or card["handoff"]["status"])


def print_inbox(cards: Sequence[Json]) -> None:
    if not cards:
        print("Nothing is waiting for you.")
        return
    ids = [card["handoff"]["id"] for card in cards]
    length = next(size for size in (_SHORT_ID, 13, 36) if len({each[:size] for each in ids}) == len(set(ids)))
    titles = "ID", "STATE", "PROJECT", "HANDOFF", "AGE", "DEADLINE", "NEXT"
    print_rows([_row(card, card["handoff"]["id"][:length]) for card in cards], titles)


def _row(card: Json, id: str) -> list[Styled]:
    handoff = card["handoff"]
    task = f" ({handoff['task']})" if handoff["task"] else ""
    rest = (
        card["projectName"],
        f"{card['source']} → {card['target']}{task}",
        _span(-_seconds_until(handoff["createdAt"])),
        _deadline(handoff) or "-",
        f"{_trouble(handoff) or _approved(card)} {_next(card, id)}",
    )
    return [Styled(id, "bold"), _state(card), *(Styled(one_line(each)) for each in rest)]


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
    print_line(f"{card['source']} → {card['target']}", "bold")
    _print_pairs([(name, fact) for name, fact in facts.items() if fact])
    for title, name in (
        ("Context", "context"),
        ("Context as offered", "offeredContext"),
        ("Output", "output"),
    ):
        value = json.loads(card[name] or "null")
        if value is None or (value == {} and name == "context"):
            continue
        print()
        print_line(title, "bold")
        if value and isinstance(value, dict) and name != "output":
            _print_pairs([(key, _as_text(each)) for key, each in value.items()])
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


def print_line(text: str, style: str) -> None:
    print_rows([[Styled(one_line(text), style)]])


def _print_pairs(pairs: Sequence[tuple[str, str | Styled]]) -> None:
    print_rows(
        [
            [Styled(one_line(name), "dim"), value if isinstance(value, Styled) else Styled(value)]
            for name, value in pairs
        ]
    )


def _state(card: Json) -> Styled:
    return Styled(state_of(card), _COLOURS.get(state_of(card)))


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
