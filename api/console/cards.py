"""A handoff with everything that a person needs in order to decide it."""

import json
from collections.abc import Collection
from typing import Any, Literal
from urllib.parse import quote
from uuid import UUID

from api.access import Participant, User
from api.console import sentences
from domain import approvals, messages, views
from domain.handoffs import AUTO_ACCEPT, OPERATOR, Address, Handoff, Stage, Status
from domain.lifecycle import LIVE
from domain.records import HandoffRecord
from domain.roles import ROLE_TO_DECIDE, Role, suffices
from domain.wire import Page, Wire
from store import activations, console, handoffs, policy, projects
from store.paging import Window
from store.transaction import Tx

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
    target_description: str | None
    # Who has approved, where it takes more than one.
    approved_by: str | None
    # Why it was accepted with no click.
    grounds: str | None
    decider: str | None
    # How it stopped waiting, and who did that.
    outcome: str | None
    stages: list[Stage]
    failed_at: Stage | None
    # None where it is too large for a list.
    context: Fields | None
    has_output: bool
    # Only when the card is read singly.
    output: str | None = None
    workflow_url: str | None
    needs_a_person: bool
    has_repository: bool
    actions: list[Literal["accept", "reject", "retry", "stop", "dismiss", "activate"]]


class Inbox(Page[Card]):
    total: int


def fields(value: dict[str, Any] | None) -> Fields | None:
    """As text, because a browser's JSON would round large numbers and reorder keys."""
    return None if value is None else [(name, _as_text(each)) for name, each in value.items()]


def _as_text(value: Any) -> str:
    if isinstance(value, str):
        return value
    line = json.dumps(value, ensure_ascii=False)
    return line if len(line) <= 80 else json.dumps(value, ensure_ascii=False, indent=2)


def card(tx: Tx, user: User, shown: console.Shown, role: Role | None) -> Card:
    record, pipeline, services = shown.handoff, tx.pipeline, user.services
    handoff, facts, target = views.handoff(record), record.facts, pipeline.name_of(record.to_agent)
    criterion = handoff.verdict.criterion if handoff.verdict else None
    first = [Stage.PROVISIONING] if record.to_agent in pipeline.repository_agents else []
    several = len(handoff.approvals) + handoff.approvals_needed > 1
    workflow = (
        f"/namespaces/{quote(services.temporal_namespace, '')}/workflows/{quote(record.workflow_id, '')}"
    )
    return Card(
        handoff=handoff,
        project_name=shown.project_name,
        session_name=shown.session_name,
        source=sentences.source_name(pipeline, record.from_agent, record.manual),
        target=target,
        manual=record.manual,
        standing=messages.describe(record),
        effect=_effect(handoff, target),
        target_description=pipeline.description_of(record.to_agent),
        approved_by=sentences.approvers(handoff.approvals) if several else None,
        grounds=sentences.grounds(criterion, facts.opener) if criterion else None,
        decider=sentences.name_of(pipeline, handoff.decided_by) if handoff.decided_by else None,
        outcome=_outcome(tx, record),
        stages=[*first, Stage.ACTIVATING, Stage.ACTIVE],
        failed_at=_failed_at(record),
        context=fields(shown.context),
        has_output=shown.has_output,
        workflow_url=services.temporal_ui_url and services.temporal_ui_url + workflow,
        needs_a_person=record.status == Status.OFFERED or shown.needs_attention,
        has_repository=facts.has_repository,
        actions=_actions(tx, shown, user.id, role) if facts.session_open else [],
    )


def _effect(handoff: Handoff, target: str) -> str | None:
    if handoff.approvals_needed > 1:
        return f"It takes {handoff.approvals_needed} more approvals to start {target}."
    return sentences.effect(target, handoff.will_provision) if handoff.approvals_needed else None


def _failed_at(handoff: HandoffRecord) -> Stage | None:
    if handoff.activation is None or handoff.state != Stage.FAILED:
        return None
    return Stage.ACTIVE if handoff.activation.ending else Stage.ACTIVATING


def _outcome(tx: Tx, handoff: HandoffRecord) -> str | None:
    if handoff.decided_by is None:
        return None
    if handoff.status == Status.EXPIRED:
        return "Expired at its deadline"
    if handoff.replaced_by:
        newer = handoffs.get(tx, handoff.replaced_by)
        source = "made by hand" if newer.manual else f"from {tx.pipeline.name_of(newer.from_agent)}"
        return f"Replaced by a newer offer {source}"
    if handoff.status == Status.SUPERSEDED:
        return f"Replaced by the start of {tx.pipeline.name_of(handoff.to_agent)}"
    if handoff.decided_by == AUTO_ACCEPT:
        return "Accepted automatically"
    who = (
        "an operator"
        if handoff.decided_by == OPERATOR
        else sentences.name_of(tx.pipeline, handoff.decided_by)
    )
    return f"{handoff.status.capitalize()} by {who}"


def _actions(tx: Tx, shown: console.Shown, user_id: str, role: Role | None) -> list[str]:
    """The controls to show. The routes that they call have the last word."""
    handoff, actions = shown.handoff, []
    if suffices(role, approvals.role_needed(handoff)):
        if handoff.state == Status.OFFERED:
            actions += ["accept", "reject"] if _can_approve(tx, handoff, user_id) else ["reject"]
        actions += ["retry"] if _can_be_retried(tx, shown) else []
    if suffices(role, ROLE_TO_DECIDE):
        actions += ["stop"] if handoff.state in LIVE else ["dismiss"] if shown.needs_attention else []
    # The last agent that needs the repository is the one after whom execution comes.
    leads_to_execution = handoff.to_agent in handoff.facts.pipeline.repository_agents[-1:]
    stands = handoff.status in (Status.OFFERED, Status.ACCEPTED)
    if leads_to_execution and stands and handoff.facts.has_repository and suffices(role, Role.MAINTAINER):
        actions.append("activate")
    return actions


def _can_approve(tx: Tx, handoff: HandoffRecord, user_id: str) -> bool:
    if approvals.rule_of(handoff) is None:
        return True
    has_approved = any(each.actor.id == user_id for each in handoff.approvals)
    if has_approved and not approvals.suffice(handoff):
        return False
    return approvals.counts(handoff, policy.people(tx, handoff.facts, [user_id])[user_id])


def _can_be_retried(tx: Tx, shown: console.Shown) -> bool:
    """Also once it is dismissed, until its agent is started again."""
    latest = shown.handoff.activation
    if latest is None or latest.stage != Stage.FAILED:
        return False
    return shown.needs_attention or not activations.has_later(tx, latest.id)


def whole(tx: Tx, user: Participant, handoff_id: UUID) -> Card:
    handoffs.at(tx, Address(user.project_id, user.session_id, handoff_id))
    [shown] = console.cards(tx, [handoff_id])
    shown = shown._replace(context=handoffs.context_of(tx, handoff_id) or {})
    found = card(tx, user, shown, projects.role_in(tx, user.project_id, user.id))
    if shown.has_output and (latest := shown.handoff.activation):
        return found.model_copy(update={"output": _as_text(activations.output_of(tx, latest.id))})
    return found


def inbox(tx: Tx, user: User, state: str, window: Window, kept: Collection[UUID]) -> Inbox:
    page, total = console.inbox(tx, user.id, state, window, kept)
    roles = console.roles_in(tx, {each.handoff.facts.project_id for each in page.items}, user.id)
    items = [card(tx, user, each, roles.get(each.handoff.facts.project_id)) for each in page.items]
    return Inbox(items=items, next_cursor=page.next_cursor, total=total)
