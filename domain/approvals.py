"""Whose accept counts, and how many an offer needs."""

from domain.errors import Conflict, Refusal
from domain.handoffs import OPERATOR, Actor, Approval, Status
from domain.pipeline import ApprovalRule
from domain.records import HandoffRecord, Person
from domain.roles import Role, require, suffices

_ANY_DEVELOPER = ApprovalRule()


def rule_of(handoff: HandoffRecord) -> ApprovalRule | None:
    """The stricter, in each part, of what the file said when it was offered and what it says now."""
    then, now = handoff.approval, handoff.facts.pipeline.approval_of(handoff.to_agent)
    if not (then and now):
        return then or now
    return ApprovalRule(
        count=max(then.count, now.count),
        role=then.role if suffices(Role(then.role), Role(now.role)) else now.role,
        exclude_requester=then.exclude_requester or now.exclude_requester,
    )


def role_needed(handoff: HandoffRecord) -> Role:
    """To accept, reject or retry."""
    return Role((rule_of(handoff) or _ANY_DEVELOPER).role)


def counts(handoff: HandoffRecord, person: Person) -> bool:
    is_excluded = person.is_requester and (rule_of(handoff) or _ANY_DEVELOPER).exclude_requester
    return suffices(person.role, role_needed(handoff)) and not is_excluded


def standing(handoff: HandoffRecord) -> tuple[Approval, ...]:
    """While it waits, an approval counts only as long as its giver could give it again."""
    if handoff.status != Status.OFFERED:
        return handoff.approvals
    return tuple(each for each in handoff.approvals if counts(handoff, handoff.people[each.actor.id]))


def missing(handoff: HandoffRecord) -> int:
    """At least one while it waits: only an accept counts them."""
    if handoff.status != Status.OFFERED:
        return 0
    return max((rule_of(handoff) or _ANY_DEVELOPER).count - len(standing(handoff)), 1)


def suffice(handoff: HandoffRecord) -> bool:
    return len(standing(handoff)) >= (rule_of(handoff) or _ANY_DEVELOPER).count


def check_accept(
    handoff: HandoffRecord, actor: Actor, revision: int | None, *, repeats_amendment: bool
) -> None:
    """Nobody approves what they have not seen."""
    check_role(handoff, actor)
    if not counts(handoff, handoff.people[actor.id]):
        message = "You asked for work in this session, so someone else must approve this handoff."
        raise Refusal(403, "self_approval", message)
    if (revision or 1) != handoff.revision and not repeats_amendment:
        message = f"This offer is at revision {handoff.revision}. Read it again, and accept that revision."
        raise Conflict("stale_revision", message, revision=handoff.revision)


def check_role(handoff: HandoffRecord, actor: Actor) -> None:
    if actor.kind == "user":
        require(handoff.people[actor.id].role, role_needed(handoff))


def check_retry(handoff: HandoffRecord, actor: Actor) -> None:
    check_role(handoff, actor)
    if actor == OPERATOR and rule_of(handoff):
        message = f"A signal has no proof, and a retry of this agent needs a {role_needed(handoff)}."
        raise Refusal(403, "insufficient_role", message)
