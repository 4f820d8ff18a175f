"""What people are told on Slack, by e-mail and so on."""

import re
import unicodedata
from typing import NamedTuple

from domain import links, views
from domain.records import HandoffRecord, Work

_HEADLINES = {
    "handoff.offered": "an offer to {} waits",
    "handoff.reminder": "an offer to {} still waits",
    "handoff.accepted": "the offer to {} was accepted",
    "handoff.rejected": "the offer to {} was rejected",
    "handoff.withdrawn": "the offer to {} was withdrawn",
    "handoff.expired": "the offer to {} expired",
    "handoff.superseded": "the offer to {} was superseded",
    "agent.activated": "{} has started",
    "agent.activation_failed": "{} could not be started",
    "agent.completed": "{} has completed",
    "agent.failed": "{} failed",
    "agent.stopped": "{} was stopped",
}


class Note(NamedTuple):
    """As it is queued, with other people's words as they wrote them."""

    title: str
    text: str
    # Under the console's address.
    page: str


def agent_of(work: Work) -> str | None:
    return work.to_agent if isinstance(work, HandoffRecord) else work.agent


def note(type: str, work: Work, project_name: str) -> Note:
    facts, name_of = work.facts, work.facts.pipeline.name_of
    lines = [views.notification(work)["message"]]
    if isinstance(work, HandoffRecord):
        lines.append(f"From: {name_of(work.from_agent)}.")
        page = links.handoff_page(facts.project_id, facts.session_id, work.id)
    else:
        page = links.session_page(facts.project_id, facts.session_id)
    if work.task:
        lines.append(f"Task: {work.task}")
    headline = _HEADLINES[type].format(name_of(agent_of(work) or ""))
    return Note(f"{project_name}: {headline}", " ".join(lines), page)


_LOOKALIKES = str.maketrans(
    {"@": "(at)", "＠": "(at)", "<": "‹", ">": "›", "[": "［", "]": "］", "`": "'", "\\": "＼", "|": "∣"}
)
_DEFUSED = (
    # Slack and Mattermost link #channel and ~channel, and an entity could spell any other sign.
    (re.compile(r"#(?=\S)"), "♯"),
    (re.compile(r"~(?=\S)"), "∼"),
    (re.compile(r"&(?=\S+;)"), "＆"),
    # Addresses, which most clients link unasked: by their scheme, their domain or their numbers.
    (re.compile(r"(?<=[^\s\d]):(?=\S)|:(?=/)"), "∶"),
    (re.compile(r"(?<=\S)\.(?=[^\W\d_]|\d+\.\d)|(?<=[!-~])[。．｡](?=[A-Za-z0-9])"), "․"),
    # KOOK's mentions.
    (re.compile(r"\((?=(met|rol|chn)\))"), "（"),
)
# They join emoji, and the letters of some scripts.
_JOINERS = re.compile(r"(?<![^\x00-\x7f])[\u200c\u200d]+|[\u200c\u200d]+(?![^\x00-\x7f])")


def inert(text: str) -> str:
    """One line that mentions nobody and links nowhere, in any service's markup.

    Escaping cannot do that: Discord and Mattermost read markup in what Apprise sends them as plain text, and
    Teams is sent a mention for each <at>. So the signs themselves give way to others that look like them.
    """
    shown = (
        each
        for each in " ".join(text.split())
        if unicodedata.category(each) not in ("Cc", "Cf", "Cs") or each in "\u200c\u200d"
    )
    text = _JOINERS.sub("", "".join(shown)).translate(_LOOKALIKES)
    for pattern, lookalike in _DEFUSED:
        text = pattern.sub(lookalike, text)
    return text
