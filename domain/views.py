"""Records as callers, receivers of notifications and workflows see them."""

from dataclasses import replace
from typing import Any, cast

from domain import approvals, lifecycle, messages
from domain.handoffs import (
    ActivationAnswer,
    Handoff,
    HandoffReport,
    Kind,
    OfferAnswer,
    Outcome,
    Stage,
    Status,
    Verdict,
)
from domain.records import ENGINE_SAID, Activation, HandoffRecord, Work
from domain.workflows import WorkflowState


def _fields(record: HandoffRecord) -> dict[str, Any]:
    facts, latest = record.facts, record.activation
    needs_one = facts.pipeline.resolve(record.to_agent) in facts.pipeline.repository_agents
    to_come = record.state == Stage.PROVISIONING or (record.state == Status.OFFERED and needs_one)
    return vars(record) | {
        "project_id": facts.project_id,
        "session_id": facts.session_id,
        "stage": latest and latest.stage,
        "activation_id": latest and latest.id,
        "approvals": approvals.standing(record),
        "approvals_needed": approvals.missing(record),
        "last_error": latest and latest.last_error,
        "updated_at": max(record.updated_at, (latest or record).updated_at),
        "will_provision": to_come and not facts.has_repository,
    }


def handoff(record: HandoffRecord) -> Handoff:
    return Handoff(**_fields(record))


def answer(record: HandoffRecord, outcome: Outcome | None = None, own: Verdict | None = None) -> OfferAnswer:
    """What an offer request is told. A repeat has an outcome and a verdict of its own."""
    request: dict[str, Any] = {"outcome": outcome or record.outcome, "verdict": own or record.verdict}
    return OfferAnswer(**_fields(record) | request, message=messages.advise(record, own))


def report(record: HandoffRecord, context: Any, offered: Any, output: Any) -> HandoffReport:
    large = {"context": context, "output": output} | (
        {"offered_context": offered} if record.revision > 1 else {}
    )
    return HandoffReport(**_fields(record) | large, message=messages.advise(record))


def activation(record: Activation, output: Any) -> ActivationAnswer:
    return ActivationAnswer(**vars(record), session_id=record.facts.session_id, output=output)


def _for_outsiders[W: Work](work: W) -> W:
    """An engine's refusal may quote the context, so only those who may read that get its words."""
    latest = work.activation
    if latest is None or latest.last_error is None or latest.ending:
        return work
    latest = replace(latest, last_error=latest.last_error.partition(ENGINE_SAID)[0])
    return cast(W, latest if isinstance(work, Activation) else replace(work, activation=latest))


def notification(work: Work) -> dict[str, Any]:
    """A direct start has no handoff."""
    work = _for_outsiders(work)
    shown = handoff(work).model_dump(mode="json") if isinstance(work, HandoffRecord) else None
    data = {"handoff": shown, "message": messages.describe(work)}
    if latest := work.activation:
        where = {"projectId": str(work.facts.project_id), "sessionId": str(work.facts.session_id)}
        data |= where | {"agent": latest.agent, "activationId": str(latest.id)}
    return data


def workflow_state(work: Work) -> WorkflowState:
    name_of, latest = work.facts.pipeline.name_of, work.activation
    own: dict[str, Any]
    if isinstance(work, Activation):
        start = f"Start {name_of(work.agent or work.kind)}"
        own = {
            "title": "Provision the repository" if work.kind == Kind.REPOSITORY else start,
            "agent": work.agent,
        }
    else:
        alarms = filter(None, (work.expires_at, work.remind_at) if work.status == Status.OFFERED else ())
        own = {
            "title": f"{name_of(work.from_agent)} → {name_of(work.to_agent)}",
            "agent": work.to_agent,
            "wake_at": min(alarms, default=None),
            "answer": answer(_for_outsiders(work)),
        }
    return WorkflowState(
        workflow_id=work.workflow_id,
        project_id=work.facts.project_id,
        state=work.state,
        attempt=latest.attempt if latest else None,
        needs_judging=work.needs_judging,
        awaited=work.awaited,
        open=lifecycle.is_open(work),
        **own,
    )
