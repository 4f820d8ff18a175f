"""Lists on a terminal: one thing to a row, with what others wrote as text."""

from cli.answers import Json
from cli.terminal.layout import Styled, print_rows
from cli.terminal.text import one_line

_SHORT_ID = 8


def print_table(things: list[Json], fields: dict[str, str], if_none: str) -> None:
    """`fields` has each column's title and key."""
    if not things:
        print(if_none)
        return
    rows = [[Styled(one_line(_cell(thing, key))) for key in fields.values()] for thing in things]
    print_rows(rows, list(fields))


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
