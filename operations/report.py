"""What `handoff doctor` found, as lines for a terminal."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from enum import StrEnum

# The longest list that is printed in full.
MOST_LISTED = 20
_UNITS = (("d", 86_400), ("h", 3600), ("min", 60))


class Level(StrEnum):
    OK = "ok"
    NOTE = "note"
    SKIPPED = "skip"
    PROBLEM = "FAIL"


@dataclass(frozen=True)
class Finding:
    level: Level
    text: str
    advice: str | None = None


Findings = dict[str, list[Finding]]


def ok(text: str) -> Finding:
    return Finding(Level.OK, text)


def problem(text: str, advice: str | None = None) -> Finding:
    return Finding(Level.PROBLEM, text, advice)


def skipped(needs: str) -> Finding:
    return Finding(Level.SKIPPED, f"Needs {needs}.")


def shortened(findings: Sequence[Finding], total: int) -> list[Finding]:
    more = total - MOST_LISTED
    return [*findings[:MOST_LISTED], *([problem(f"And {more} more like these.")] if more > 0 else [])]


def count(number: float, noun: str) -> str:
    plural = f"{noun[:-1]}ies" if noun.endswith("ry") else f"{noun}s"
    return f"{number:.0f} {noun if number == 1 else plural}"


def duration(age: timedelta) -> str:
    seconds = int(age.total_seconds())
    return next((f"{seconds // size} {unit}" for unit, size in _UNITS if seconds >= 2 * size), f"{seconds} s")


def problems(findings: Findings) -> int:
    return sum(each.level == Level.PROBLEM for part in findings.values() for each in part)


def render(findings: Findings) -> str:
    lines = []
    for part, found in findings.items():
        for each in found:
            lines.append(f"{each.level:<5} {part:<14} {_as_text(each.text)}")
            if each.advice:
                lines.append(f"{'':<20} -> {_as_text(each.advice)}")
    verdict = f"Found {count(wrong, 'problem')}." if (wrong := problems(findings)) else "All is well."
    return "\n".join([*lines, "", verdict])


def _as_text(text: str) -> str:
    """Names and errors are other people's words: none may move the cursor, or reorder the line."""
    return "".join(each if each.isprintable() else each.encode("unicode_escape").decode() for each in text)
