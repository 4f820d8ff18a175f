"""Markdown, on standard output. Progress goes to standard error."""

import math
import sys
from collections.abc import Iterable, Sequence
from statistics import median


def progress(text: str) -> None:
    print(f"… {text}", file=sys.stderr, flush=True)


def section(title: str, method: str) -> None:
    print(f"\n## {title}\n\n{method}", flush=True)


def table(head: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    lines = [head, *rows]
    if len(lines) == 1:
        return
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    print()
    for line in lines:
        print(f"| {' | '.join(map(str.ljust, line, widths, strict=True))} |", flush=True)


def p99(values: Sequence[float]) -> float:
    """By nearest rank: of fewer than 100 values, the worst."""
    return sorted(values)[math.ceil(len(values) * 0.99) - 1]


def latency(seconds: Sequence[float]) -> str:
    return f"{median(seconds) * 1000:.1f} / {p99(seconds) * 1000:.1f}" if seconds else ""


def at_least(what: str, found: float, goal: float, unit: str = "×") -> list[str]:
    return [what, f"{found:.2f}{unit}", f"≥ {goal:g}{unit}", "met" if found >= goal else "**missed**"]


def at_most(what: str, found: float, goal: float, unit: str = "×") -> list[str]:
    return [what, f"{found:.2f}{unit}", f"≤ {goal:g}{unit}", "met" if found <= goal else "**missed**"]


def targets(rows: Iterable[Sequence[str]]) -> None:
    table(["Target", "Measured", "Goal", "Result"], rows)
