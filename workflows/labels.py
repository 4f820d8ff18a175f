"""How a workflow looks in the Temporal UI."""

import re

from temporalio import workflow
from temporalio.common import SearchAttributeKey

from domain import messages
from domain.handoffs import Stage, Status
from domain.workflows import WorkflowState

PROJECT = SearchAttributeKey.for_keyword("HandoffProject")
TARGET = SearchAttributeKey.for_keyword("HandoffTo")
STATE = SearchAttributeKey.for_keyword("HandoffState")
SEARCH_ATTRIBUTES = (PROJECT, TARGET, STATE)

# All that the UI's renderer lets a backslash escape. Before any other character, it shows the backslash.
_MARKUP = re.compile(r"[\\`*_{}\[\]()#+\-.!:|&<>~^$]")
# It would set 1/2 as a fraction.
_SLASH_IN_NUMBER = re.compile(r"(?<=[0-9])/(?=[0-9])")
# The server allows 400 bytes, and an escaped or non-Latin character takes up to 4.
_LONGEST_SUMMARY = 80


def search_attributes(work: WorkflowState) -> dict[SearchAttributeKey[str], str]:
    values = {PROJECT: str(work.project_id), TARGET: work.agent, STATE: work.state}
    return {key: value for key, value in values.items() if value}


def show(work: WorkflowState) -> None:
    workflow.set_current_details(f"**{summary(work)}**\n\n{_waits_for(work)}")
    shown, wanted = workflow.info().typed_search_attributes, search_attributes(work)
    if updates := [key.value_set(value) for key, value in wanted.items() if shown.get(key) != value]:
        workflow.upsert_search_attributes(updates)


def summary(work: WorkflowState) -> str:
    title = work.title
    return _as_text(title if len(title) <= _LONGEST_SUMMARY else f"{title[:_LONGEST_SUMMARY]}…")


def _waits_for(work: WorkflowState) -> str:
    handoff = work.answer
    if handoff and work.state == Status.OFFERED:
        until = f" It expires at {handoff.expires_at:%Y-%m-%d %H:%M:%S} UTC." if handoff.expires_at else ""
        whom, why = (
            messages.whom(handoff.approvals_needed, handoff.approvals),
            messages.why_it_waits(handoff.verdict),
        )
        return (
            f"Waits for {whom}, because {_as_text(why)}.{until} "
            "Signal `accept` or `reject` with the output of `handoff sign`, or signal `withdraw`."
        )
    if work.state == Stage.PROVISIONING:
        return "Waits for the repository. The pending activity shows its attempts and last error."
    if work.state == Stage.ACTIVATING:
        return "Waits for the engine. The pending activity shows its attempts and last error."
    sentence = _as_text(handoff.message) if handoff else f"It is {work.state}."
    if work.state == Stage.ACTIVE and work.open:
        return "Waits for the agent's report. Signal `stop` to end it."
    return f"{sentence} Waits for the signal `retry`." if work.open else sentence


def _as_text(text: str) -> str:
    """The UI renders Markdown, and names and notes are other people's words."""
    escaped = _MARKUP.sub(r"\\\g<0>", " ".join(text.split()))
    return _SLASH_IN_NUMBER.sub("&#47;", escaped)
