"""A handoff, or a direct start, with everything that a person needs in order to act on it."""

from collections.abc import Collection, Iterator
from datetime import datetime
from typing import Any
from urllib.parse import quote
from uuid import UUID

from api.access import Participant, User
from api.console import controls, sentences
from api.console.controls import Action, Remark
from api.console.waiting import Judge, Uncovered
from domain import approvals, messages, views
from domain.errors import NotFound
from domain.handoffs import Handoff, Stage, Status
from domain.lifecycle import LIVE
from domain.records import HandoffRecord
from domain.roles import Role
from domain.wire import Wire
from store import handoffs
from store.console import cards, places
from store.transaction import Tx


class Entry(Wire):
    """As much as a line of the terminal's inbox needs."""

    # A direct start is given as a handoff that its starter made and accepted.
    handoff: Handoff
    direct: bool
    project_name: str
    source: str
    target: str
    # What accepting will do.
    effect: str | None
    needs_a_person: bool
    stuck: bool
    actions: list[Action]
    # Why a control that one would look for is missing.
    obstacle: Remark | None
    # The waiting offer that a retry would end.
    replaces: str | None


class Card(Entry):
    session_name: str | None
    manual: bool
    standing: str
    # The one that kept it from being accepted automatically.
    condition: str | None
    uncovered: Uncovered | None
    target_description: str | None
    # Whose approval counts, where the pipeline has a rule for that.
    quorum: str | None
    amended_by: str | None
    # Why it was accepted with no click.
    grounds: str | None
    decider: str | None
    # How it stopped waiting, and who did that.
    outcome: str | None
    stages: list[Stage]
    failed_at: Stage | None
    started_at: datetime | None
    ended_at: datetime | None
    # These three are JSON as text: a browser's own would round large numbers and reorder keys.
    # A list leaves out a large context and any output.
    context: str | None
    offered_context: str | None
    output: str | None
    has_output: bool
    erased: bool
    workflow_url: str | None
    has_repository: bool


def visible(tx: Tx, user: User, ids: Collection[UUID], *, whole: bool = False) -> list[Card]:
    judge = Judge(tx)
    return [_card(tx, user, *each, judge) for each in _with_roles(tx, user, cards.read(tx, ids, whole=whole))]


def entries(tx: Tx, user: User, ids: Collection[UUID]) -> list[Entry]:
    return [Entry(**_entry(tx, user, *each)) for each in _with_roles(tx, user, cards.read(tx, ids))]


def _with_roles(tx: Tx, user: User, found: list[cards.Shown]) -> Iterator[tuple[cards.Shown, Role]]:
    """Those that are in the user's projects."""
    roles = places.roles_in(tx, {each.handoff.facts.project_id for each in found}, user.id)
    return (
        (each, role) for each in tx.sparingly(found) if (role := roles.get(each.handoff.facts.project_id))
    )


def whole(tx: Tx, user: Participant, id: UUID) -> Card:
    for card in visible(tx, user, [id], whole=True):
        if card.handoff.session_id == user.session_id:
            return card
    raise NotFound("handoff")


def _entry(tx: Tx, user: User, shown: cards.Shown, role: Role) -> dict[str, Any]:
    record, pipeline = shown.handoff, tx.pipeline
    handoff, target = views.handoff(record), pipeline.name_of(record.to_agent)
    maker = sentences.source_name(pipeline, record.from_agent, record.manual)
    return (
        shown._asdict()
        | vars(controls.of(tx, shown, user.id, role))
        | {
            "handoff": handoff,
            "source": _decider(record) if shown.direct else maker,
            "target": target,
            "effect": _effect(handoff, target),
            "needs_a_person": record.status == Status.OFFERED or shown.in_trouble,
        }
    )


def _card(tx: Tx, user: User, shown: cards.Shown, role: Role, judge: Judge) -> Card:
    record, pipeline, services = shown.handoff, tx.pipeline, user.services
    facts, latest, decider = record.facts, record.activation, _decider(record)
    criterion = record.verdict.criterion if record.verdict else None
    first = [Stage.PROVISIONING] if record.to_agent in pipeline.repository_agents else []
    workflow = (
        f"/namespaces/{quote(services.temporal_namespace, '')}/workflows/{quote(record.workflow_id, '')}"
    )
    standing, uncovered = judge.standing(record, condition := judge.condition(record))
    return Card(
        **_entry(tx, user, shown, role),
        manual=record.manual,
        standing=messages.describe(latest) if shown.direct and latest else standing,
        condition=condition,
        uncovered=uncovered,
        target_description=pipeline.description_of(record.to_agent),
        quorum=_quorum(record),
        # An amendment drops the approvals and counts as the first new one.
        amended_by=record.approvals[0].actor.id if record.revision > 1 and not record.decided_by else None,
        grounds=sentences.grounds(criterion, facts.opener) if criterion else None,
        decider=decider,
        outcome=f"Started by {decider}" if shown.direct else outcome(tx, record),
        stages=[*first, Stage.ACTIVATING, Stage.ACTIVE],
        failed_at=_failed_at(record),
        started_at=latest and latest.created_at,
        ended_at=latest.updated_at if latest and latest.stage not in LIVE else None,
        workflow_url=services.temporal_ui_url and services.temporal_ui_url + workflow,
        has_repository=facts.has_repository,
    )


def _decider(handoff: HandoffRecord) -> str | None:
    return sentences.name_of(handoff.facts.pipeline, handoff.decided_by) if handoff.decided_by else None


def _effect(handoff: Handoff, target: str) -> str | None:
    if handoff.approvals_needed > 1:
        return f"It takes {handoff.approvals_needed} more approvals to start {target}."
    return sentences.effect(target, handoff.will_provision) if handoff.approvals_needed else None


def _quorum(handoff: HandoffRecord) -> str | None:
    rule = approvals.rule_of(handoff)
    if rule is None or not (handoff.status == Status.OFFERED or handoff.approvals):
        return None
    others = " who did not ask for work in this session" if rule.exclude_requester else ""
    return f"from {'an owner' if Role(rule.role) == Role.OWNER else f'a {rule.role} or above'}{others}"


def _failed_at(handoff: HandoffRecord) -> Stage | None:
    if handoff.activation is None or handoff.state != Stage.FAILED:
        return None
    return Stage.ACTIVE if handoff.activation.ending else Stage.ACTIVATING


def outcome(tx: Tx, handoff: HandoffRecord) -> str | None:
    if handoff.decided_by is None:
        return None
    if handoff.status == Status.EXPIRED:
        return "Expired at its deadline"
    if handoff.replaced_by:
        return f"Replaced by a newer offer {sentences.whence(handoffs.get(tx, handoff.replaced_by))}"
    if handoff.status == Status.SUPERSEDED:
        return f"Replaced by the start of {tx.pipeline.name_of(handoff.to_agent)}"
    return sentences.decision(tx.pipeline, handoff.status, handoff.decided_by)
