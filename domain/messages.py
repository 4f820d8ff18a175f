"""One true sentence about a handoff, for a model or a person."""

from domain.auto_accept import Reason
from domain.handoffs import AUTO_ACCEPT, Stage, Status, Verdict
from domain.records import HandoffRecord

_WHY_IT_WAITS: dict[str | None, str] = {
    Reason.NO_BUSINESS_RULES: "the project has no business rules yet",
    Reason.UNCOVERED_RULES: "some business rules are cited by no story",
    Reason.REPOSITORY_NOT_LOCAL: "the project's repository is not local",
    Reason.GIT_CONNECTION: "the project has a git credential",
    Reason.OPENER_LACKS_ROLE: "the person who opened the session is no longer a developer or above",
    Reason.BROKE: "the automatic accept failed",
}
_THE_AGENT_CAN_MEND = {Reason.NO_BUSINESS_RULES, Reason.UNCOVERED_RULES}


def why_it_waits(verdict: Verdict | None) -> str:
    if verdict is None:
        return "only a person can accept it"
    return _WHY_IT_WAITS.get(verdict.reason, "no automatic accept applies to it")


def describe(handoff: HandoffRecord) -> str:
    return f"{_standing(handoff)}."


def advise(handoff: HandoffRecord, own: Verdict | None = None) -> str:
    """The same sentence, with what to do about it for the model whose request got the verdict `own`."""
    if handoff.activation and handoff.activation.live:
        return f"{_standing(handoff)}; do not offer to it again."
    reasons = {each.reason if each else None for each in (own or handoff.verdict, handoff.verdict)}
    if handoff.status == Status.OFFERED and reasons <= _THE_AGENT_CAN_MEND:
        return f"{_standing(handoff)}; complete the backlog and offer again to have it judged anew."
    return describe(handoff)


def _standing(handoff: HandoffRecord) -> str:
    pipeline, error = handoff.facts.pipeline, handoff.activation and handoff.activation.last_error
    target = pipeline.name_of(handoff.to_agent)
    unlisted = "" if pipeline.knows(handoff.to_agent) else ", an agent that the pipeline does not list,"
    offer, accepted = f"The offer to {target}{unlisted}", f"The handoff to {target}{unlisted} was accepted"
    if handoff.decided_by == AUTO_ACCEPT:
        accepted += " automatically"
    match handoff.state:
        case Status.OFFERED:
            return f"{offer} waits for a person, because {why_it_waits(handoff.verdict)}"
        case Stage.PROVISIONING:
            return f"{accepted}, and {target} starts once the repository is made"
        case Stage.ACTIVATING:
            return f"{accepted}, and {target} is being started"
        case Stage.ACTIVE if handoff.facts.session_open:
            return f"{accepted}, and {target} is active"
        case Stage.ACTIVE:
            return f"{accepted}, and {target} was active until the session closed"
        case Stage.FAILED:
            return f"{accepted}, but {target} could not be started ({(error or '').rstrip('.')})"
        case Status.EXPIRED:
            return f"{offer} expired before anyone decided"
        case Status.SUPERSEDED:
            return f"{offer} was superseded by a newer offer or by the agent's start"
    note = f' with the note "{handoff.note}"' if handoff.note else ""
    return f"{offer} was {handoff.status}{note}"
