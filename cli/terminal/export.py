"""Streaming the audit feed, a page at a time."""

import csv
import io
import json
import re
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta
from typing import Any

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TimeElapsedColumn

from cli.answers import Foreign, Json, Refused, Unanswered
from cli.terminal.api import Api
from cli.terminal.text import harmless
from service.failure import Failure

_PAGE = 1000
# Between attempts at one page: about two minutes in all.
_PAUSES = (0.25, 0.5, 1, 2, 4, *[8] * 14)
_COLUMNS = ("id", "createdAt", "type", "actorKind", "actorId", "projectId", "sessionId", "payload")
# Without the mark, Excel takes the file for the machine's legacy encoding.
_CSV_HEAD = "\ufeff" + ",".join(_COLUMNS) + "\r\n"
# A spreadsheet would run the first kind, and turn the second into a number, a date or a truth value.
_NOT_TAKEN_AS_TEXT = re.compile(r"\W|([\d\s.,:/%e+-]+|true|false)$", re.IGNORECASE)
# Where the list separator is a semicolon, a spreadsheet begins a cell after each.
_BEFORE_A_FORMULA = re.compile(r';(?=[\s"]*[=+@-])')
_in_ascii = json.JSONEncoder(separators=(",", ":")).encode
_readably = json.JSONEncoder(separators=(",", ":"), ensure_ascii=False).encode


def write_feed(api: Api, path: str, wanted: dict[str, str | None], format: str, cursor: str | None) -> None:
    newest = _patiently(lambda: api.get(path, **wanted, order="newest", limit=1))["items"]
    if format == "csv" and not cursor:
        _write(_CSV_HEAD)
    if not newest:
        return
    # By the server's clock, and so that it ends although others go on writing.
    end = _time_of(newest[0]) + timedelta(microseconds=1)
    query: dict[str, Any] = wanted | {"until": end.isoformat(), "limit": _PAGE, "cursor": cursor}
    try:
        with _progress(end) as advance:
            while (page := _patiently(lambda: api.get(path, **query)))["items"]:
                _write((as_csv if format == "csv" else as_jsonl)(page["items"]))
                query["cursor"] = page["nextCursor"]
                advance(page["items"])
    except Failure as failure:
        rest = f" Add `--cursor {query['cursor']}` to get the rest." if query["cursor"] else ""
        raise Failure(f"{failure} The export is incomplete.{rest}") from None


def _patiently(ask: Callable[[], Json]) -> Json:
    for pause in _PAUSES:
        try:
            return ask()
        except (Refused, Foreign) as refusal:
            if refusal.status not in (429, 502, 503, 504):
                raise
        except Unanswered:
            pass
        time.sleep(pause)
    return ask()


def _write(text: str) -> None:
    """Not through `sys.stdout`, which may have another encoding, or no buffer to finish a short write."""
    with open(sys.stdout.fileno(), "wb", closefd=False) as stream:
        stream.write(text.encode())


def as_jsonl(entries: list[Json]) -> str:
    return "".join(f"{_in_ascii(each)}\n" for each in entries)


def as_csv(entries: list[Json]) -> str:
    csv.writer(text := io.StringIO()).writerows(
        (
            *(each["id"], each["createdAt"], each["type"], each["actor"]["kind"]),
            *(_text_cell(each["actor"]["id"]), each["projectId"], each["sessionId"]),
            _json_cell(each["payload"]),
        )
        for each in entries
    )
    return text.getvalue()


def _text_cell(text: str) -> str:
    text = _BEFORE_A_FORMULA.sub(";'", harmless(text))
    return f"'{text}" if _NOT_TAKEN_AS_TEXT.match(text) else text


def _json_cell(payload: Json) -> str:
    """It begins with a brace, and parses to the same value."""
    text = _readably(payload)
    return _BEFORE_A_FORMULA.sub(r"\\u003b", text if text.isprintable() else _in_ascii(payload))


def _time_of(entry: Json) -> datetime:
    return datetime.fromisoformat(entry["createdAt"])


@contextmanager
def _progress(end: datetime) -> Iterator[Callable[[list[Json]], None]]:
    """By the entries' times, since counting them would be a scan. Not where they are printed themselves."""
    columns = BarColumn(), TaskProgressColumn(), "{task.fields[count]:,} entries", TimeElapsedColumn()
    hidden = sys.stdout.isatty() or not sys.stderr.isatty()
    with Progress(*columns, console=Console(stderr=True), redirect_stdout=False, disable=hidden) as bar:
        task, count, start = bar.add_task("", total=1, count=0), 0, None

        def advance(entries: list[Json]) -> None:
            nonlocal count, start
            count, start = count + len(entries), start or _time_of(entries[0])
            bar.update(task, completed=(_time_of(entries[-1]) - start) / (end - start), count=count)

        yield advance
        bar.update(task, completed=1)
