"""`handoff pipeline test`: the service's own rules, on a project that meets whatever a rule `requires`."""

import asyncio
from uuid import UUID

from pydantic import TypeAdapter

from cli.arguments import context_of
from domain import auto_accept, conditions, offers
from domain.backlog import Tally
from domain.errors import Refusal
from domain.pipeline import ApprovalRule, Pipeline
from domain.roles import Role
from domain.wire import AgentId, Identifier
from lifecycle import isolated
from service.failure import Failure
from service.settings import checked

_NOWHERE = str(UUID(int=0))


def try_offer(pipeline: Pipeline, source: str, target: str, context: str | None, task: str | None) -> str:
    source = pipeline.resolve(checked("--from", TypeAdapter(AgentId), source))
    target = pipeline.resolve(checked("--to", TypeAdapter(AgentId), target))
    context_of(context)
    try:
        offers.check_agents_target(pipeline, source, target)
    except Refusal as refusal:
        raise Failure(f"The offer would be refused: {refusal} ({refusal.problem.reason})") from None

    rules = pipeline.rules_for(source, target)
    seen = {
        "fromAgent": source,
        "toAgent": target,
        "task": task and checked("--task", TypeAdapter(Identifier), task),
        "artifactId": None,
        "project": {"id": _NOWHERE, "name": ""},
        "session": {"id": _NOWHERE, "name": None, "createdBy": ""},
    }
    expressions, inputs = auto_accept.expressions_of(rules), conditions.Inputs(context or "null", seen)
    if conditions.may_be_costly(expressions, inputs):
        holding = asyncio.run(isolated.evaluate(None, expressions, inputs))
    else:
        holding = set(conditions.holding(expressions, inputs))
    facts = auto_accept.ProjectFacts(Tally(1, 0), None, False, Role.DEVELOPER, holding)

    lines, accepts = [], False
    for rule in rules:
        verdict = auto_accept.under(rule, pipeline, facts)
        name, accepts = f"auto_accept[{pipeline.auto_accept.index(rule)}]", accepts or verdict.accepted
        if verdict.accepted:
            required = ", ".join(sorted(pipeline.required_by(rule)))
            lines += [f"  {name} holds" + (f", if the project meets {required}." if required else ".")]
            lines += [f"    true: {each}" for each in rule.when]
        else:
            lines += [f"  {name} does not hold ({verdict.reason}).", f"    not true: {verdict.condition}"]
    if accepts:
        return "\n".join(["The offer would be accepted automatically.", *lines])
    approval = pipeline.approval_of(target) or ApprovalRule()
    people = "person" if approval.count == 1 else "people"
    who = f"{approval.count} {people} with the role {approval.role} or above"
    lines = lines or [f"  No rule names {source} to {target} ({pipeline.no_rule_motivo})."]
    return "\n".join(
        [f"The offer would wait for {who}{', none a requester' * approval.exclude_requester}.", *lines]
    )
