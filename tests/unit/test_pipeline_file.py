"""Reading and checking a pipeline file."""

import re
import tomllib
import unicodedata
from pathlib import Path
from uuid import uuid4

import pytest
from hypothesis import given
from hypothesis import strategies as st

from domain.pipeline_check import InvalidPipeline, parse_pipeline
from service import pipeline_file
from service.failure import Failure

ROOT = Path(__file__).parents[2]
DEFAULT = pipeline_file.read_text(None)
TWO = "[agents.writer]\n[agents.editor]\n"
LEAD = '[agents.desk]\nkind = "lead"\nsubagents = ["desk-*"]\n'


def rule(source="writer", target="editor", requires="[]"):
    return f'[[auto_accept]]\nfrom = "{source}"\nto = "{target}"\nrequires = {requires}\n'


def mistakes(text):
    with pytest.raises(InvalidPipeline) as invalid:
        parse_pipeline(text)
    return invalid.value.mistakes


@pytest.mark.parametrize(
    ("text", "key", "cause"),
    [
        ("", "agents", "needs at least one agent"),
        ("[agents]", "agents", "needs at least one agent"),
        ('agents = ["writer"]', "agents", "such as [agents.writer]"),
        ('[agents]\nwriter = "Writer"', "agents.writer", "must be a table of keys, and is 'Writer'"),
        (TWO + 'nmae = "E"', "agents.editor.nmae", "unknown key; did you mean 'name'?"),
        (
            TWO + "startsWithoutHandoff = true",
            "agents.editor.startsWithoutHandoff",
            "'starts_without_handoff'?",
        ),
        (TWO + "colour = 1", "agents.editor.colour", "the keys here are name, description, kind"),
        (TWO + "[offer]", "offer", "did you mean 'offers'?"),
        (TWO + 'needs_repository = ["writer"]', "agents.editor.needs_repository", "at the top of the file"),
        ("remind_after_seconds = 5\n" + TWO, "remind_after_seconds", "it belongs under offers"),
        (TWO + 'kind = "Lead"', "agents.editor.kind", "is not one of solo, lead; did you mean 'lead'?"),
        (TWO + "name = 7", "agents.editor.name", "must be text in quotes, and is 7"),
        (TWO + 'name = ""', "agents.editor.name", "must not be blank"),
        (TWO + 'name = "a\\nb"', "agents.editor.name", "must not contain control characters"),
        (TWO + 'starts_without_handoff = "no"', "agents.editor.starts_without_handoff", "true or false"),
        (TWO + 'subagents = ["proof"]', "agents.editor.subagents", 'only an agent with kind = "lead"'),
        (TWO + 'kind = "lead"\nsubagents = "proof"', "agents.editor.subagents", "a list in square brackets"),
        (TWO + 'kind = "lead"\nsubagents = ["Writer"]', "agents.editor.subagents", "an agent of its own"),
        (LEAD + LEAD.replace(".desk", ".other"), "agents.other.subagents", "already a subagent of 'desk'"),
        (TWO + "[agents.Writer]", "agents.writer", "differs from 'Writer' only in case"),
        (TWO + '[agents."writer "]', "agents.writer", "differs from 'writer '"),
        ("[agents.copy-desk]\n[agents.copy_desk]", "agents.copy-desk", "differs from 'copy_desk'"),
        (TWO + 'name = "Writer"', "agents.editor.name", "could also mean the agent 'writer'"),
        ('[agents."a/b"]', "agents.a/b", "part of a URL's path"),
        ('[agents." "]', "agents.' '", "must not be blank"),
        ('[agents."\\u001b[2J"]', "agents.'\\x1b[2J'", "must not contain control characters"),
        (f"[agents.{'a' * 101}]", f"agents.{'a' * 101}", "at most 100 characters"),
        ('needs_repository = ["writr"]\n' + TWO, "needs_repository[0]", "not under [agents]; did you mean"),
        ('needs_repository = "writer"\n' + TWO, "needs_repository", "a list in square brackets"),
        (TWO + '[offers]\nexpires_in_seconds = "1h"', "offers.expires_in_seconds", "a number of seconds"),
        (TWO + "[offers]\nremind_after_seconds = 0", "offers.remind_after_seconds", "leave the key out"),
        (TWO + "[offers]\nremind_after_seconds = inf", "offers.remind_after_seconds", "ten years"),
        (TWO + rule().replace("[[auto_accept]]", "[auto_accept]"), "auto_accept", "double brackets"),
        (TWO + rule(source="nobody"), "auto_accept[0].from", "'nobody' is not under [agents]"),
        (TWO + rule(target="Writer"), "auto_accept[0].to", "cannot offer to itself"),
        (TWO + LEAD + rule(target="desk-1"), "auto_accept[0].to", "name its lead, 'desk'"),
        (TWO + rule() + 'when = "contxt.a == 1"', "auto_accept[0].when", "did you mean 'context'?"),
        (TWO + rule() + 'when = ["true", "context.a = 1"]', "auto_accept[0].when[1]", "at character 11"),
        (TWO + rule() + 'when = "session.createdby == 1"', "auto_accept[0].when", "'session.createdBy'?"),
        (TWO + rule() + 'when = "amount <= 100"', "auto_accept[0].when", "there are context, task"),
        (TWO + rule() + 'when = "size(task) + 1"', "auto_accept[0].when", "must be true or false"),
        (TWO + rule() + 'when = ""', "auto_accept[0].when", "is not valid CEL"),
        (TWO + rule() + "when = true", "auto_accept[0].when", "a list in square brackets"),
        (TWO + rule() + "max_in_a_row = -1", "auto_accept[0].max_in_a_row", "greater than or equal to 0"),
        (TWO + 'offers_to = ["writr"]', "agents.editor.offers_to[0]", "did you mean 'writer'?"),
        (TWO + "offers_to = []\n" + rule("editor", "writer"), "auto_accept[0].to", "could never apply"),
        (TWO + "approval = {count = 0}", "agents.editor.approval.count", "greater than or equal to 1"),
        (TWO + 'approval = {count = "2"}', "agents.editor.approval.count", "a whole number"),
        (TWO + 'approval = {role = "viewer"}', "agents.editor.approval.role", "developer, maintainer, owner"),
        (TWO + "approval = {cuont = 2}", "agents.editor.approval.cuont", "did you mean 'count'?"),
        (TWO + "count = 2", "agents.editor.count", "belongs under agents.ID.approval"),
        (TWO + "starts_without_handoff = true\napproval = {}", "agents.editor.approval", "skips it"),
        (TWO + 'scope = "sesion"', "agents.editor.scope", "did you mean 'session'?"),
        (TWO + rule(requires='["rules_coverd"]'), "auto_accept[0].requires[0]", "mean 'rules_covered'?"),
        (TWO + rule().replace("requires = []", ""), "auto_accept[0].requires", "or [] for none"),
        (TWO + rule().replace('to = "editor"', ""), "auto_accept[0].to", "is missing"),
    ],
)
def test_a_mistake_is_named_by_its_key_and_its_cause(text, key, cause):
    [mistake] = mistakes(text)

    assert mistake.startswith(f"{key}: ") and cause in mistake


@pytest.mark.parametrize(
    ("line", "hint"),
    [
        ("[agents.редактор]", "letters outside A-Z needs quotes"),
        ("[agents.revisão]", "letters outside A-Z needs quotes"),
        ("[agents.copy editor]", "with a space needs quotes"),
        ("name = “Editor”", "straight quotes"),
        ('name\u00a0= "Editor"', "no-break"),
        ("name = Editor", "Text needs quotes"),
        ("starts_without_handoff = True", "true or false"),
        ("[agents.writer]", "twice"),
    ],
)
def test_what_is_not_toml_is_shown_with_its_line_and_the_fix(line, hint):
    [mistake] = mistakes(f"{TWO}{line}\n")

    assert "line 3" in mistake and repr(line) in mistake and hint in mistake


_KEYS = ["agents", "auto_accept", "needs_repository", "offers", "from", "to", "requires", "kind", "subagents"]
_VALUES = st.recursive(
    st.sampled_from(['"kind"', '"lead"', '""', '"*"', "1", "nan", "true", "2020-01-01"]),
    lambda inner: (
        st.lists(inner, max_size=2).map(lambda items: f"[{', '.join(items)}]")
        | st.dictionaries(st.sampled_from(_KEYS), inner, max_size=3).map(
            lambda table: "{" + ", ".join(f"{key} = {value}" for key, value in table.items()) + "}"
        )
    ),
    max_leaves=8,
)


@given(st.dictionaries(st.sampled_from(_KEYS[:4]), _VALUES))
def test_any_shape_of_file_is_refused_in_plain_words(written):
    found = mistakes("stray = 1\n" + "".join(f"{key} = {value}\n" for key, value in written.items()))

    assert all(re.fullmatch(r"\S+: .+", each) and "Input should" not in each for each in found), found


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_line_ends_and_a_byte_order_mark_change_nothing(tmp_path, encoding, line_end):
    path = tmp_path / "pipeline.toml"
    path.write_text(DEFAULT, encoding=encoding, newline=line_end)

    assert pipeline_file.load(path) == pipeline_file.load(None)


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_another_encoding_is_refused_with_the_fix(tmp_path, encoding):
    path = tmp_path / "pipeline.toml"
    path.write_text('[agents."revisão"]', encoding=encoding)

    with pytest.raises(Failure, match="Save it as UTF-8"):
        pipeline_file.load(path)


def test_an_id_is_the_same_in_any_case_width_and_composition():
    decomposed = unicodedata.normalize("NFD", "ＲＥVISÃO")
    pipeline = parse_pipeline(f'needs_repository = ["{decomposed}"]\n[agents."revisão"]')

    assert pipeline.repository_agents == ("revisão",)


def test_a_subagent_may_be_the_source_of_a_rule():
    assert parse_pipeline(TWO + LEAD + rule("desk-1")).rules_for("Desk 1", "editor")


def test_no_source_but_the_default_file_and_the_demo_names_an_agent():
    names = re.compile(
        r"criativo|arquiteto|dev[-_ ]lead|ux[-_ ]designer|\bstaff\b|[\"'](po|qa-\w+)[\"']", re.I
    )
    packages = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["importlinter"]["root_packages"]
    sources = [
        path
        for package in packages
        for path in (ROOT / package).rglob("*")
        if path.suffix in (".py", ".js", ".html") and path.parent != ROOT / "cli/demo"
    ]

    assert sources and [path for path in sources if names.search(path.read_text())] == []


NOTIFY = TWO + LEAD + '[[notify]]\nurl_env = "OPS_URL"\n'


@pytest.mark.parametrize(
    ("text", "mistake"),
    [
        (TWO + "[[notify]]", "notify[0].url_env: is missing"),
        (NOTIFY.replace("OPS", "$OPS"), "notify[0].url_env: must be the name of the variable"),
        (NOTIFY + 'on = ["agent.faild"]', "did you mean 'agent.failed'?"),
        (NOTIFY + 'on = "offered"', "is not one of handoff.offered, handoff.reminder"),
        (NOTIFY + 'agent = "writer"', "notify[0].agent: unknown key; did you mean 'agents'?"),
        (NOTIFY + 'agents = ["writr"]', "notify[0].agents[0]: 'writr' is not under [agents]; did you mean"),
        (NOTIFY + 'agents = "desk-1"', "name its lead, 'desk'"),
        (NOTIFY + "projects = []", "notify[0].projects: is empty"),
        (NOTIFY + "projects = [1]", "notify[0].projects[0]: must be text in quotes"),
    ],
)
def test_a_mistake_in_notify_is_named(text, mistake):
    [found] = mistakes(text)
    assert mistake in found


@pytest.mark.parametrize(
    "text",
    [
        '[[notify]]\nurl_env = "mailto://ana:a s3cret@host"',
        '[[notify]]\nurl_env = ["slack://s3cret"]',
        "[[notify]]\nurl_env = mailto://ana:a s3cret@host",
        '[[notify]]\nurl = "slack://s3cret"',
        '[notify]\nurl_env = "slack://s3cret"',
        'notify = ["slack://s3cret"]',
        '[[notify]]\nurl_env = "A"\non = "slack://s3cret"',
        '[[notify]]\n"slack://s3cret" = 1',
    ],
)
def test_a_url_that_was_pasted_into_the_file_is_not_repeated(text):
    assert "s3cret" not in str(mistakes(f"{text}\n{TWO}"))


def test_a_notify_rule_names_projects_by_id_or_name_however_they_are_typed():
    shop, other = uuid4(), uuid4()
    [rule] = parse_pipeline(NOTIFY + f'projects = ["{str(shop).upper()}", " ação "]').notify
    assert rule.covers(shop, "Shop") and rule.covers(other, unicodedata.normalize("NFD", "Ação"))
    assert not rule.covers(other, "Shop")
