"""Text in columns. Rich's tables are slow to import, and take a millisecond for each row."""

import os
import sys
import textwrap
from collections.abc import Sequence
from itertools import zip_longest
from typing import NamedTuple

from rich.cells import cell_len, chop_cells

from cli.terminal.text import harmless

_GAP = "  "
# No column is folded to less than the longest state, and one long cell does not pad all the others.
_NARROWEST, _WIDEST = 12, 200
_CODES = {"bold": 1, "dim": 2, "red": 31, "green": 32, "yellow": 33, "blue": 34, "magenta": 35, "cyan": 36}


class Styled(NamedTuple):
    text: str
    # "bold", "dim" or a colour.
    style: str | None = None


def print_rows(rows: Sequence[Sequence[Styled]], titles: Sequence[str] = ()) -> None:
    """On a terminal, the widest columns are folded to fit. In a pipe nothing is, for grep and cut."""
    if titles:
        rows = [[Styled(title, "dim") for title in titles], *rows]
    # Most cells of a long list repeat, and each is laid out once.
    columns = [
        {cell: harmless(cell.text).expandtabs().split("\n") for cell in set(column)}
        for column in zip(*rows, strict=True)
    ]
    widths = [max(cell_len(line) for lines in column.values() for line in lines) for column in columns]
    if on_a_terminal := sys.stdout.isatty():
        import shutil

        widths = _fitted(widths, titles, shutil.get_terminal_size().columns)
    in_colour = on_a_terminal and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    blanks = [" " * min(width, _WIDEST) for width in widths]
    for column, width, blank in zip(columns, widths, blanks, strict=True):
        for cell, lines in column.items():
            column[cell] = [
                _painted(line, cell.style if in_colour else None) + blank[cell_len(line) :]
                for line in _folded(lines, width)
            ]
    for row in rows:
        for parts in zip_longest(*[column[cell] for column, cell in zip(columns, row, strict=True)]):
            print(_GAP.join([part or blank for part, blank in zip(parts, blanks, strict=True)]).rstrip(" "))


def _fitted(widths: list[int], titles: Sequence[str], room: int) -> list[int]:
    for most in range(max(room, _NARROWEST), _NARROWEST - 1, -1):
        # An id stays whole, to be copied.
        fitted = [each if title == "ID" else min(each, most) for each, title in zip_longest(widths, titles)]
        if sum(fitted) + len(_GAP) * (len(widths) - 1) <= room:
            break
    return fitted


def _folded(lines: list[str], width: int) -> list[str]:
    """Between words where it can. Some characters take two cells, which textwrap does not know."""
    folded: list[str] = []
    for line in lines:
        if cell_len(line) <= width:
            folded.append(line)
        else:
            parts = textwrap.wrap(line, width, break_long_words=False, break_on_hyphens=False)
            folded += (piece for part in parts for piece in chop_cells(part, width))
    return folded


def _painted(text: str, style: str | None) -> str:
    return f"\x1b[{_CODES[style]}m{text}\x1b[0m" if text and style else text
