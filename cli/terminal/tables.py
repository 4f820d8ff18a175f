"""Lists on a terminal: one thing to a row, with what others wrote as text."""

from rich.table import Column, Table

from cli.answers import Json
from cli.terminal.output import print_styled, styled_line

_SHORT_ID = 8


def one_line(text: str) -> str:
    return styled_line(text).plain


def print_table(things: list[Json], fields: dict[str, str], if_none: str) -> None:
    """`fields` has each column's title and key."""
    if not things:
        print(if_none)
        return
    columns = (Column(title, overflow="fold", no_wrap=title == "ID") for title in fields)
    table = Table(*columns, box=None, pad_edge=False, header_style="dim")
    for thing in things:
        table.add_row(*(styled_line(_cell(thing, key)) for key in fields.values()))
    print_styled(table)


def _cell(thing: Json, key: str) -> str:
    # The API's times are in UTC.
    return f"{thing[key][:10]} {thing[key][11:16]}Z" if key == "createdAt" else thing[key] or "-"


def print_handoffs(handoffs: list[Json], project_names: dict[str, str]) -> None:
    short_will_do = len({each["id"][:_SHORT_ID] for each in handoffs}) == len(handoffs)
    rows = [
        each
        | {
            "id": each["id"][: _SHORT_ID if short_will_do else None],
            "state": each["stage"] or each["status"],
            "project": project_names.get(each["projectId"]),
            "decider": (each["decidedBy"] or {}).get("id"),
        }
        for each in handoffs
    ]
    fields = {"ID": "id", "STATE": "state", "PROJECT": "project", "FROM": "fromAgent", "TO": "toAgent"}
    fields |= {"TASK": "task", "DECIDED BY": "decider", "OFFERED": "createdAt"}
    print_table(rows, fields, "No handoff matches.")
