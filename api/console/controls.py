"""Which controls a card has for one person, and why one is missing. The routes have the last word."""

from dataclasses import dataclass, field
from typing import Literal

from api.console import sentences
from domain import approvals, links
from domain.handoffs import Stage, Status
from domain.lifecycle import LIVE
from domain.records import Activation, HandoffRecord
from domain.roles import ROLE_TO_DECIDE, Role, suffices
from domain.wire import Wire
from store import activations, backlog, handoffs, policy
from store.console import cards, project
from store.transaction import Tx

Action = Literal["accept", "reject", "retry", "stop", "dismiss", "activate"]


class Remark(Wire):
    """A sentence, and perhaps a page of the console that goes with it."""

    text: str
    page: str | None = None
    label: str | None = None


@dataclass
class Controls:
    actions: list[Action] = field(default_factory=list)
    obstacle: Remark | None = None
    replaces: str | None = None


def of(tx: Tx, shown: cards.Shown, user_id: str, role: Role) -> Controls:
    handoff, latest, controls = shown.handoff, shown.handoff.activation, Controls()
    if not handoff.facts.session_open:
        return controls
    needed = approvals.role_needed(handoff)
    if handoff.status == Status.OFFERED:
        controls = (
            _deciding(tx, handoff, user_id) if suffices(role, needed) else _lacks("Deciding", needed, role)
        )
    elif latest and latest.stage == Stage.FAILED:
        controls = _retrying(tx, latest) if suffices(role, needed) else _lacks("Retrying", needed, role)
    elif not suffices(role, ROLE_TO_DECIDE):
        return _lacks("Seeing to this", ROLE_TO_DECIDE, role) if shown.in_trouble else controls
    elif latest and latest.stage == Stage.ACTIVATING and latest.last_error:
        controls.actions.append("retry")
    if suffices(role, ROLE_TO_DECIDE) and (handoff.state in LIVE or shown.in_trouble):
        controls.actions.append("stop" if handoff.state in LIVE else "dismiss")
    if suffices(role, Role.MAINTAINER):
        _add_execution(tx, handoff, controls)
    return controls


def _lacks(doing: str, needed: Role, role: Role) -> Controls:
    return Controls(obstacle=Remark(text=f"{doing} needs the role {needed}, and yours is {role}."))


def _deciding(tx: Tx, handoff: HandoffRecord, user_id: str) -> Controls:
    why = None
    if approvals.rule_of(handoff):
        if not approvals.counts(handoff, policy.people(tx, handoff.facts, [user_id])[user_id]):
            why = "You asked for work in this session, so someone else must approve it."
        elif any(each.actor.id == user_id for each in handoff.approvals) and not approvals.suffice(handoff):
            why = "You have approved it. Now it is up to others."
    return Controls(["reject"], Remark(text=why)) if why else Controls(["accept", "reject"])


def _retrying(tx: Tx, failed: Activation) -> Controls:
    """Also once it is dismissed, until its agent is started again."""
    facts, agent = failed.facts, failed.agent or ""
    name = tx.pipeline.name_of(agent)
    if activations.has_later(tx, failed.id):
        return Controls(
            obstacle=Remark(text=f"{name} has been started again since, so this cannot be retried.")
        )
    _, rivals = handoffs.rivals(tx, facts.project_id, facts.session_id, agent, failed.task)
    if live := rivals.live:
        page = links.session_page(facts.project_id, live.facts.session_id)
        text = f"{name} is already at work, so this cannot be retried now."
        return Controls(obstacle=Remark(text=text, page=page, label="Open that session"))
    if offer := rivals.pending:
        where = "this" if offer.facts.session_id == facts.session_id else "another"
        waits = f"An offer to {name} {sentences.whence(offer)} waits in {where} session."
        return Controls(
            ["retry"], replaces=f"{waits} Retrying replaces it, and it cannot be accepted after that."
        )
    return Controls(["retry"])


def _add_execution(tx: Tx, handoff: HandoffRecord, controls: Controls) -> None:
    """The last agent that needs the repository is the one after whom execution comes."""
    facts, stands = handoff.facts, handoff.status in (Status.OFFERED, Status.ACCEPTED)
    if not (stands and facts.has_repository and handoff.to_agent in facts.pipeline.repository_agents[-1:]):
        return
    latest = project.latest_execution(tx, facts.project_id)
    if latest and latest.stage != Stage.FAILED and latest.facts.session_open:
        page = links.project_page(facts.project_id)
        remark = Remark(text="Execution has been activated.", page=page, label="See how it stands")
    elif not backlog.module_names(tx, facts.project_id):
        remark = Remark(text="Execution can be activated once an agent has written the module map.")
    else:
        controls.actions.append("activate")
        return
    controls.obstacle = controls.obstacle or remark
