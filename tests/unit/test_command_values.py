import csv
import io
import json
from datetime import UTC, datetime, timedelta

import pytest

from cli.arguments import moment_of
from cli.terminal.export import as_csv, as_jsonl
from service import home
from service.failure import Failure


@pytest.mark.parametrize(
    ("typed", "hours"),
    [("2d", 48), (" 2 Days ago", 48), ("30m", 0.5), ("90min", 1.5), ("1.5H", 1.5), ("1w", 168)],
)
def test_an_age_counts_back_from_now(typed, hours):
    before, moment, after = datetime.now(UTC), moment_of("--since", typed), datetime.now(UTC)
    assert before <= datetime.fromisoformat(moment) + timedelta(hours=hours) <= after


@pytest.mark.parametrize(
    "typed",
    ["2026-03-31", "2026-03-31 00:00", "2026-03-31t02:00+02:00", "2026-03-31T00:00z", "2026-03-31 00:00 UTC"],
)
def test_a_date_is_utc_unless_it_says_otherwise(typed):
    assert moment_of("--since", typed) == "2026-03-31T00:00:00+00:00"


@pytest.mark.parametrize("typed", ["01/02/2026", "1M", "2", "", "99999999999d", "2026-02-30"])
def test_a_time_that_is_unclear_is_refused(typed):
    with pytest.raises(Failure, match=r"^--since: .* is not a time"):
        moment_of("--since", typed)


def entry(actor, **payload):
    place = {"id": "1", "createdAt": "2026-03-31T00:00:00Z", "projectId": None, "sessionId": None}
    return place | {"type": "handoff.accepted", "actor": {"kind": "user", "id": actor}, "payload": payload}


@pytest.mark.parametrize("actor", ["=1+1", "+1", "-a", "@a", " =a", "＝1", "007", "1e5", "3/4", "TRUE", "'a"])
def test_a_cell_that_a_spreadsheet_would_interpret_is_marked_as_text(actor):
    [row] = csv.reader(io.StringIO(as_csv([entry(actor)])))
    assert row[4] == f"'{actor}"


@pytest.mark.parametrize("note", ['a, "b"\r\nc', "ação", "a;=1+1", "\x1b[2J\x9b\u202e\ud83d"])
def test_a_payload_comes_back_whole_from_one_harmless_line(note):
    exported = entry("zoë@example.com", note=note)
    as_cells, as_line = as_csv([exported]), as_jsonl([exported])

    [row] = csv.reader(io.StringIO(as_cells))
    assert (row[4], json.loads(row[7])) == ("zoë@example.com", {"note": note})
    assert json.loads(as_line) == exported
    assert as_cells[:-2].isprintable() and as_line[:-1].isprintable() and ";=" not in as_cells


@pytest.mark.parametrize(
    "variables",
    [{}, {"PORT": " 81 "}, {"HOST": "0.0.0.0"}, {"HOST": "::"}, {"URL": "https://a.example/b/"}, {"URL": ""}],
)
@pytest.mark.parametrize("running", [{}, {"host": "localhost", "port": 82}, {"url": "http://u:p@b.example"}])
def test_a_glance_finds_the_address_that_the_settings_give(monkeypatch, tmp_path, variables, running):
    (tmp_path / "running.json").write_text(json.dumps(running))
    monkeypatch.setattr("os.environ", {f"HANDOFF_{name}": each for name, each in variables.items()})
    monkeypatch.setitem(home.os.environ, "HANDOFF_HOME", str(tmp_path))

    assert home.public_url() == home.load_settings().public_url


@pytest.mark.parametrize("given", [{"url": "localhost:8400"}, {"port": "eighty"}, {"port": "99999"}])
def test_a_wrong_address_is_named(monkeypatch, tmp_path, given):
    [(name, value)] = given.items()
    monkeypatch.setattr("os.environ", {"HANDOFF_HOME": str(tmp_path), f"HANDOFF_{name.upper()}": value})

    with pytest.raises(Failure, match=f"^HANDOFF_{name.upper()}: "):
        home.public_url()


@pytest.mark.parametrize("saved", ["{}\r", " {} "])
def test_space_around_a_setting_changes_nothing(monkeypatch, tmp_path, saved):
    def loaded(shape):
        values = {"HOME": tmp_path, "LOG_LEVEL": "debug", "JWKS_ALGORITHM": "ES256", "URL": "", "PORT": ""}
        monkeypatch.setattr(
            "os.environ", {f"HANDOFF_{name}": shape.format(each) for name, each in values.items()}
        )
        return dict(home.load_settings())

    assert loaded(saved) == loaded("{}")
