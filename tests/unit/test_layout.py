import sys

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from rich.cells import cell_len

from cli.terminal.layout import Styled, print_rows

ID = "ea85e894-52c3-4f5c-9f0e-0b1f6d3c7a11"


@pytest.fixture
def lines(capsys, monkeypatch):
    def of(rows, titles=(), columns=None, **variables):
        monkeypatch.setattr(sys.stdout, "isatty", lambda: columns is not None)
        for name, value in ({"COLUMNS": str(columns), "TERM": "xterm", "NO_COLOR": "1"} | variables).items():
            monkeypatch.setenv(name, value)
        print_rows([[Styled(text, "red") for text in row] for row in rows], titles)
        return capsys.readouterr().out.splitlines()

    return of


def test_in_a_pipe_a_row_is_one_line_and_wide_characters_line_up(lines):
    assert lines([["設計", "a " * 99 + "z"], ["qa", "b"]], ["TO", "NOTE"], NO_COLOR="") == [
        "TO    NOTE",
        "設計  " + "a " * 99 + "z",
        "qa    b",
    ]


def test_on_a_terminal_the_widest_column_is_folded_between_words_and_an_id_is_not(lines):
    assert lines([[ID, "qa", "waits for a person to accept it"]], ["ID", "TO", "NEXT"], 60) == [
        f"{'ID':36}  TO  NEXT",
        f"{ID}  qa  waits for a person",
        f"{'':36}      to accept it",
    ]


def test_every_line_of_a_cell_stays_in_its_column(lines):
    assert lines([["Note", "one\r\n\nState  active"]]) == ["Note  one", "", "      State  active"]


@pytest.mark.parametrize(
    "variables, line",
    [
        ({"NO_COLOR": ""}, "\x1b[31mfailed\x1b[0m"),
        ({}, "failed"),
        ({"NO_COLOR": "", "TERM": "dumb"}, "failed"),
    ],
)
def test_a_terminal_gets_colour_unless_it_declines(lines, variables, line):
    assert lines([["failed"]], columns=80, **variables) == [line]


def test_one_huge_cell_does_not_pad_the_other_rows(lines):
    assert len(lines([["k" * 100_000, "1"], ["short", "2"]])[1]) < 300


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.text("ab 設é\n\t", max_size=120), min_size=1, max_size=3), st.integers(40, 100))
def test_a_row_fits_the_terminal_and_loses_no_character(lines, row, columns):
    shown = lines([row], columns=columns)
    assert all(cell_len(line) <= columns for line in shown)
    assert sorted("".join("".join(shown).split())) == sorted("".join("".join(row).split()))
