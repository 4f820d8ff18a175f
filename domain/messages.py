"""One true sentence about a handoff, for a model or a person."""

import re
from collections.abc import Sized

from domain import approvals
from domain.auto_accept import Reason
from domain.handoffs import AUTO_ACCEPT, Ending, Stage, Status, Verdict
from domain.lifecycle import LIVE
from domain.records import Activation, HandoffRecord, Work

_WHY_IT_WAITS: dict[str | None, str] = {
    Reason.NO_BUSINESS_RULES: "the project has no business rules yet",
    Reason.UNCOVERED_RULES: "some business rules are cited by no story",
    Reason.REPOSITORY_NOT_LOCAL: "the project's repository is not local",
    Reason.GIT_CONNECTION: "the project has a git credential",
    Reason.OPENER_LACKS_ROLE: "the person who opened the session is no longer a developer or above",
    Reason.LIMIT_REACHED: "this pair has been accepted automatically too many times in a row",
    Reason.AMENDED: "a person has amended it",
    Reason.BROKE: "the automatic accept failed",
}
_STAGES = {
    Stage.PROVISIONING: "starts once the repository is made",
    Stage.ACTIVATING: "is being started",
    Stage.ACTIVE: "is active",
    Stage.COMPLETED: "has completed",
    Stage.STOPPED: "was stopped",
}
_LONGEST_ERROR = 600
# The errors of a start that Handoff gave up on, where the engine had refused nothing.
_CUT_SHORT = re.compile(r"The session was closed|An operator \w+ the workflow|It was stopped")
MAY_HAVE_BEEN_CALLED = "The engine may already have had the call"
_THE_AGENT_CAN_MEND = {Reason.NO_BUSINESS_RULES, Reason.UNCOVERED_RULES}


def why_it_waits(verdict: Verdict | None) -> str:
    if verdict is None:
        return "only a person can accept it"
    if verdict.condition:
        return f"the condition `{verdict.condition}` is not true of it"
    return _WHY_IT_WAITS.get(verdict.reason, "no automatic accept applies to it")


def whom(missing: int, so_far: Sized) -> str:
    if so_far:
        return f"{missing} more {'person' if missing == 1 else 'people'}"
    return "a person" if missing == 1 else f"{missing} people"


def what_cut_short(error: str | None) -> str | None:
    found = _CUT_SHORT.match(error or "")
    return found[0] if found else None


def waits(offer: HandoffRecord) -> str:
    return (
        f"The offer to {_target(offer)} waits for {whom(approvals.missing(offer), approvals.standing(offer))}"
    )


def describe(work: Work) -> str:
    if isinstance(work, Activation):
        told = _how_far(work, work.facts.pipeline.name_of(work.agent or work.kind))
        return f"{re.sub('^the start of', 'The start of', told)}."
    return f"{_standing(work)}."


def advise(handoff: HandoffRecord, own: Verdict | None = None) -> str:
    """The same sentence, with what to do about it for the model whose request got the verdict `own`."""
    if handoff.state in LIVE:
        return f"{_standing(handoff)}; do not offer to it again."
    reasons = {each.reason if each else None for each in (own or handoff.verdict, handoff.verdict)}
    if handoff.status == Status.OFFERED and reasons <= _THE_AGENT_CAN_MEND:
        return f"{_standing(handoff)}; complete the backlog and offer again to have it judged anew."
    return describe(handoff)


def _target(handoff: HandoffRecord) -> str:
    pipeline = handoff.facts.pipeline
    unlisted = "" if pipeline.knows(handoff.to_agent) else ", an agent that the pipeline does not list,"
    return pipeline.name_of(handoff.to_agent) + unlisted


def _standing(handoff: HandoffRecord) -> str:
    target = handoff.facts.pipeline.name_of(handoff.to_agent)
    offer, accepted = f"The offer to {_target(handoff)}", f"The handoff to {_target(handoff)} was accepted"
    if handoff.decided_by == AUTO_ACCEPT:
        accepted += " automatically"
    match handoff.state:
        case Status.OFFERED:
            return f"{waits(handoff)}, because {why_it_waits(handoff.verdict)}"
        case Stage() if handoff.activation:
            joint = "but" if handoff.state == Stage.FAILED else "and"
            return f"{accepted}, {joint} {_how_far(handoff.activation, target)}"
        case Status.EXPIRED:
            return f"{offer} expired before anyone decided"
        case Status.SUPERSEDED:
            return f"{offer} was superseded by a newer offer or by the agent's start"
    note = f' with the note "{handoff.note}"' if handoff.note else ""
    return f"{offer} was {handoff.status}{note}"


def _how_far(activation: Activation, name: str) -> str:
    if activation.stage == Stage.FAILED:
        if not activation.ending and (cause := what_cut_short(activation.last_error)):
            return f"the start of {name} was cut short ({cause}). {MAY_HAVE_BEEN_CALLED}"
        error = (activation.last_error or "").strip().rstrip(".")
        shown = error if len(error) <= _LONGEST_ERROR else f"{error[:_LONGEST_ERROR]}…"
        return f"{name} {'failed' if activation.ending else 'could not be started'} ({shown})"
    closed = " when the session closed" if activation.ending == Ending.SESSION_CLOSED else ""
    return f"{name} {_STAGES[activation.stage]}{closed}"
