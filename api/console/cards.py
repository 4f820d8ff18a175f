"""A handoff with everything that a person needs in order to decide it."""

import json
from collections.abc import Collection
from typing import Any, Literal
from urllib.parse import quote
from uuid import UUID

from api.access import Participant, User
from api.console import sentences
from domain import messages
from domain.handoffs import AUTO_ACCEPT, OPERATOR, Handoff, Stage, Status
from domain.roles import ROLE_TO_DECIDE, Role, suffices
from domain.wire import Page, Wire
from store import console, handoffs, projects
from store.paging import Window
from store.transaction import Row, Tx

Fields = list[tuple[str, str]]


class Card(Wire):
    handoff: Handoff
    project_name: str
    session_name: str | None
    source: str
    target: str
    manual: bool
    standing: str
    # What accepting will do.
    effect: str | None
    # Why it was accepted with no click.
    grounds: str | None
    decider: str | None
    # How it stopped waiting, and who did that.
    outcome: str | None
    stages: list[Stage]
    # None where it is too large for a list.
    context: Fields | None
    workflow_url: str | None
    session_open: bool
    has_repository: bool
    actions: list[Literal["accept", "reject", "retry", "activate"]]


class Inbox(Page[Card]):
    total: int


def fields(value: dict[str, Any] | None) -> Fields:
    """As text, because a browser's JSON would round large numbers and reorder keys."""
    return [(name, _as_text(each)) for name, each in (value or {}).items()]


def inline_fields(head: str | None) -> Fields | None:
    whole = console.inline(head)
    return None if head and whole is None else fields(whole)


def _as_text(value: Any) -> str:
    if isinstance(value, str):
        return value
    line = json.dumps(value, ensure_ascii=False)
    return line if len(line) <= 80 else json.dumps(value, ensure_ascii=False, indent=2)


def card(tx: Tx, user: User, row: Row, role: Role | None) -> Card:
    pipeline, handoff, services = tx.pipeline, handoffs.view(tx, row), user.services
    target = pipeline.name_of(row.to_agent)
    criterion = handoff.verdict.criterion if handoff.verdict else None
    first = [Stage.PROVISIONING] if row.to_agent in pipeline.doors else []
    workflow = f"/namespaces/{quote(services.temporal_namespace, '')}/workflows/{quote(row.workflow_id, '')}"
    return Card(
        handoff=handoff,
        project_name=row.project_name,
        session_name=row.session_name,
        source=sentences.source_name(pipeline, row.from_agent, row.manual),
        target=target,
        manual=row.manual,
        standing=messages.describe(pipeline, handoff, session_open=row.session_open),
        effect=sentences.effect(target, handoff.will_provision) if row.status == Status.OFFERED else None,
        grounds=sentences.grounds(criterion, row.opener) if criterion else None,
        decider=sentences.name_of(pipeline, handoff.decided_by) if handoff.decided_by else None,
        outcome=_outcome(tx, row, handoff),
        stages=[*first, Stage.ACTIVATING, Stage.ACTIVE],
        context=inline_fields(row.context_head),
        workflow_url=services.temporal_ui_url and services.temporal_ui_url + workflow,
        session_open=row.session_open,
        has_repository=row.has_repository,
        actions=_actions(tx, row, role) if row.session_open else [],
    )


def _outcome(tx: Tx, row: Row, handoff: Handoff) -> str | None:
    if handoff.decided_by is None:
        return None
    if handoff.status == Status.EXPIRED:
        return "Expired at its deadline"
    if handoff.status == Status.SUPERSEDED:
        if (newer := console.replacement(tx, row)) is None:
            return f"Replaced by the start of {tx.pipeline.name_of(row.to_agent)}"
        source = "made by hand" if newer.manual else f"from {tx.pipeline.name_of(newer.from_agent)}"
        return f"Replaced by a newer offer {source}"
    if handoff.decided_by == AUTO_ACCEPT:
        return "Accepted automatically"
    who = (
        "an operator"
        if handoff.decided_by == OPERATOR
        else sentences.name_of(tx.pipeline, handoff.decided_by)
    )
    return f"{handoff.status.capitalize()} by {who}"


def _actions(tx: Tx, row: Row, role: Role | None) -> list[str]:
    """The controls to show. The routes that they call have the last word."""
    actions = []
    if suffices(role, ROLE_TO_DECIDE):
        actions += {Status.OFFERED: ["accept", "reject"], Stage.FAILED: ["retry"]}.get(
            row.stage or row.status, []
        )
    # The last agent that needs the repository is the one after whom execution comes.
    leads_to_execution = row.to_agent in tx.pipeline.doors[-1:]
    stands = row.status in (Status.OFFERED, Status.ACCEPTED)
    if leads_to_execution and stands and row.has_repository and suffices(role, Role.MAINTAINER):
        actions.append("activate")
    return actions


def whole(tx: Tx, user: Participant, handoff_id: UUID) -> Card:
    handoffs.at(tx, handoffs.Address(user.project_id, user.session_id, handoff_id))
    found = card(tx, user, console.card(tx, handoff_id), projects.role_in(tx, user.project_id, user.id))
    return found.model_copy(update={"context": fields(handoffs.context_of(tx, handoff_id))})


def inbox(tx: Tx, user: User, state: str, window: Window, kept: Collection[UUID]) -> Inbox:
    page, total = console.inbox(tx, user.id, state, window, kept)
    roles = console.roles_in(tx, {row.project_id for row in page.items}, user.id)
    items = [card(tx, user, row, roles.get(row.project_id)) for row in page.items]
    return Inbox(items=items, next_cursor=page.next_cursor, total=total)
