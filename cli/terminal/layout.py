"""Text in columns. What others wrote is printed as text, and can neither style nor steer the terminal.

Rich's tables take a fifth of a command's time to import, and a millisecond for each row.
"""

import os
import re
import sys
import textwrap
from collections.abc import Sequence
from itertools import zip_longest
from typing import NamedTuple

import click
from rich.cells import cell_len, chop_cells

# Control characters but tab and line feed, and those that break a line or reorder it.
_STEERING = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
_GAP = "  "
# No column is folded to less than the longest state, and one long cell does not pad all the others.
_NARROWEST, _WIDEST = 12, 200


class Styled(NamedTuple):
    text: str
    # "bold", "dim" or a colour.
    style: str | None = None


def harmless(text: str) -> str:
    return _STEERING.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def one_line(text: str) -> str:
    return " ".join(harmless(text).split())


def print_rows(rows: Sequence[Sequence[Styled]], titles: Sequence[str] = ()) -> None:
    """On a terminal, the widest columns are folded to fit. In a pipe nothing is, for grep and cut."""
    if titles:
        rows = [[Styled(title, "dim") for title in titles], *rows]
    cells = [[harmless(cell.text).expandtabs().split("\n") for cell in row] for row in rows]
    widths = [max(cell_len(line) for cell in column for line in cell) for column in zip(*cells, strict=True)]
    if on_a_terminal := sys.stdout.isatty():
        import shutil

        widths = _fitted(widths, titles, shutil.get_terminal_size().columns)
        cells = [list(map(_folded, row, widths, strict=True)) for row in cells]
    in_colour = on_a_terminal and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    for row, texts in zip(rows, cells, strict=True):
        for parts in zip_longest(*texts, fillvalue=""):
            line = _GAP.join(
                _painted(part, cell.style if in_colour else None)
                + " " * (min(width, _WIDEST) - cell_len(part))
                for part, cell, width in zip(parts, row, widths, strict=True)
            )
            print(line.rstrip(" "))


def _fitted(widths: list[int], titles: Sequence[str], room: int) -> list[int]:
    for most in range(max(room, _NARROWEST), _NARROWEST - 1, -1):
        # An id stays whole, to be copied.
        fitted = [each if title == "ID" else min(each, most) for each, title in zip_longest(widths, titles)]
        if sum(fitted) + len(_GAP) * (len(widths) - 1) <= room:
            break
    return fitted


def _folded(lines: list[str], width: int) -> list[str]:
    """Between words where it can. Some characters take two cells, which textwrap does not know."""
    wrap = textwrap.TextWrapper(max(width, 1), break_long_words=False, break_on_hyphens=False).wrap
    folded: list[str] = []
    for line in lines:
        if cell_len(line) <= width:
            folded.append(line)
        else:
            folded += (piece for part in wrap(line) for piece in chop_cells(part, width))
    return folded


def _painted(text: str, style: str | None) -> str:
    if not (text and style):
        return text
    return click.style(text, **{style: True} if style in ("bold", "dim") else {"fg": style})
