"""Events, criteria and effects in plain words. How a handoff stands is `domain.messages`' to say."""

from collections.abc import Mapping
from typing import Any

from domain import messages
from domain.events import AuditType, EventType
from domain.handoffs import AUTO_ACCEPT, ENGINE, LIFECYCLE, OPERATOR, Actor, Criterion, Status, Verdict
from domain.offers import NO_AGENT_YET
from domain.pipeline import Pipeline
from domain.records import HandoffRecord

_SYSTEM = {AUTO_ACCEPT: "Handoff", LIFECYCLE: "Handoff", OPERATOR: "An operator", ENGINE: "The engine"}
_REPOSITORY = {
    "local": " and the repository is local",
    "a_provisionar_local": " and the repository will be local",
    "nao_exigido": "",
}
_LONGEST_ERROR = 600


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def name_of(pipeline: Pipeline, actor: Actor) -> str:
    return _SYSTEM.get(actor) or (pipeline.name_of(actor.id) if actor.kind == "agent" else actor.id)


def source_name(pipeline: Pipeline, from_agent: str, manual: bool) -> str:
    return "A person" if manual and from_agent == NO_AGENT_YET else pipeline.name_of(from_agent)


def effect(target: str, will_provision: bool) -> str:
    return f"Accepting {'creates the repository, then ' if will_provision else ''}starts {target}."


def whence(offer: HandoffRecord) -> str:
    return "made by hand" if offer.manual else f"from {offer.facts.pipeline.name_of(offer.from_agent)}"


def decision(pipeline: Pipeline, status: Status, by: Actor) -> str:
    if by == AUTO_ACCEPT:
        return "Accepted automatically"
    return f"{status.capitalize()} by {'an operator' if by == OPERATOR else name_of(pipeline, by)}"


def grounds(criterion: Criterion, on_behalf_of: str) -> str:
    if criterion.conditions:
        return f"On behalf of {on_behalf_of}, because these were true: {'; '.join(criterion.conditions)}"
    rules, covered = criterion.rules, criterion.covered
    if rules == 0 or covered < rules:  # Then the backlog was not why.
        backlog = "a pipeline rule allows it"
    else:
        all_of_them = "the only business rule" if rules == 1 else f"all {rules:,} business rules"
        backlog = f"the backlog covers {all_of_them}"
    return f"On behalf of {on_behalf_of}, because {backlog}{_REPOSITORY[criterion.repository]}."


def tell(pipeline: Pipeline, type: str, actor: Actor, payload: Mapping[str, Any]) -> tuple[str, str | None]:
    """One of Handoff's own events as a sentence, and what there is to add to it."""
    who, target = name_of(pipeline, actor), pipeline.name_of(payload.get("toAgent") or "")
    note = f"“{payload['note']}”" if payload.get("note") else None
    error = payload.get("error")
    if error and len(error) > _LONGEST_ERROR:
        error = f"{error[:_LONGEST_ERROR]}…"
    match type:
        case EventType.OFFERED:
            by_hand = ", by hand" if actor.kind == "user" else ""
            return f"{who} offered the work to {target}{by_hand}.", None
        case EventType.ACCEPTED if payload.get("automatico"):
            why = grounds(Criterion.model_validate(payload["criterio"]), payload["emNomeDe"])
            return f"The handoff to {target} was accepted automatically.", why
        case EventType.ACCEPTED | EventType.REJECTED | EventType.RETRIED:
            if payload.get("via") == "operator":
                who = f"An operator, in the name of {who},"
            return f"{who} {type.removeprefix('handoff.')} the handoff to {target}.", note
        case EventType.WITHDRAWN:
            return f"{who} withdrew the offer to {target}.", note
        case EventType.EXPIRED:
            return f"The offer to {target} expired before anyone decided.", None
        case EventType.SUPERSEDED if payload["substitutaId"]:
            return f"A newer offer to {target} replaced the one that was waiting.", None
        case EventType.SUPERSEDED:
            return f"The offer to {target} lapsed, because {target} was started.", None
        case EventType.APPROVED:
            return f"{who} approved the handoff to {target}, which needs more approvals.", note
        case EventType.AMENDED:
            return f"{who} amended the context of the handoff to {target}.", None
        case EventType.AUTO_ACCEPT_DECLINED:
            why = messages.why_it_waits(Verdict.model_validate({"aceito": False, **payload}))
            return f"The offer to {target} was not accepted automatically.", f"{why[0].upper()}{why[1:]}."
        case EventType.AUTO_ACCEPT_FAILED:
            return f"The automatic accept failed, so the offer to {target} waits for a person.", error
        case EventType.DECISION_REFUSED:
            claimed = f" in the name of {payload['userId']}" if payload["userId"] else ""
            return f"A signal{claimed} about the handoff to {target} was refused.", payload["reason"]
        case EventType.PROVISIONED:
            return "The repository was created.", None
        case EventType.PROVISION_FAILED:
            return "The repository could not be created.", error
        case EventType.AGENT_ACTIVATED if actor.kind == "user" and not payload.get("handoffId"):
            return f"{who} started {target}.", None
        case EventType.AGENT_ACTIVATED:
            return f"{target} started.", None
        case EventType.AGENT_ACTIVATION_FAILED if cause := messages.what_cut_short(error):
            return f"The start of {target} was cut short.", f"{cause}. {messages.MAY_HAVE_BEEN_CALLED}."
        case EventType.AGENT_ACTIVATION_FAILED:
            return f"{target} could not be started.", error
        case EventType.AGENT_COMPLETED:
            return f"{target} completed.", None
        case EventType.AGENT_FAILED:
            return f"{target} failed.", error
        case EventType.AGENT_STOPPED:
            return f"{who} stopped {target}.", note
        case EventType.SESSION_CLOSED:
            return f"{who} closed the session.", None
        case EventType.EXECUTION_ACTIVATED:
            return f"{who} activated execution, with {count(len(payload['modules']), 'module')}.", None
        case EventType.EXECUTION_ACTIVATION_FAILED if cause := messages.what_cut_short(error):
            return "The start of execution was cut short.", f"{cause}. {messages.MAY_HAVE_BEEN_CALLED}."
        case EventType.EXECUTION_ACTIVATION_FAILED:
            return "Execution could not be activated.", error
    raise ValueError(f"{type} has no sentence")


def tell_of_the_team(
    pipeline: Pipeline, type: str, actor: Actor, payload: Mapping[str, Any]
) -> tuple[str, str | None]:
    """The same, for what only the audit feed has."""
    name, member, before = f"“{payload.get('name')}”", payload.get("userId"), payload.get("previousRole")
    repository, provider = payload.get("externalId"), payload.get("provider")
    session = "the execution session" if payload.get("kind") == "execution" else "a session"
    on_behalf = f" on behalf of {payload['onBehalfOf']}" if payload.get("onBehalfOf") else ""
    deed = {
        AuditType.WORKSPACE_CREATED: f"created the workspace {name}",
        AuditType.PROJECT_CREATED: f"created the project {name}",
        AuditType.PROJECT_DELETED: f"deleted the project {name}",
        AuditType.MEMBER_CHANGED: f"gave {member} the role {payload.get('role')}",
        AuditType.MEMBER_REMOVED: f"took away the role of {member}",
        AuditType.KEY_CREATED: f"created the engine key {name}",
        AuditType.KEY_REVOKED: f"revoked the engine key {name}",
        AuditType.SESSION_OPENED: f"opened {session}{on_behalf}",
        AuditType.REPOSITORY_ADOPTED: f"adopted the repository {repository}",
        AuditType.REPOSITORY_CHANGED: f"set the default branch to {payload.get('defaultBranch')}",
        AuditType.REPOSITORY_FORGOTTEN: f"had the repository {repository} forgotten",
        AuditType.CONNECTION_ADDED: f"recorded a git credential for {provider}",
        AuditType.CONNECTION_REMOVED: f"removed the git credential for {provider}",
    }[AuditType(type)]
    return f"{name_of(pipeline, actor)} {deed}.", before and f"It was {before}."
