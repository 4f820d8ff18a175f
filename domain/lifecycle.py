"""The life cycle: every state, every transition, who may cause it and what it logs.

    offered ─┬─▶ accepted ─▶ an activation, and another for each retry:
             │
             │      provisioning ─▶ activating ─▶ active ─▶ completed
             │            └──────────────┴──────────┴─────▶ failed | stopped
             │
             └─▶ rejected | withdrawn | expired | superseded

Nothing changes state but through `move`. When a transition is due, or refused, is for the pure rules in
`decisions`, `activations` and `endings`, which take records and a command, and return the effects.
"""

from collections.abc import Collection
from dataclasses import replace
from typing import Any, NamedTuple

from domain.events import EventType as Event
from domain.handoffs import AUTO_ACCEPT, ENGINE, LIFECYCLE, OPERATOR, PROVISIONER, Actor, Stage, Status
from domain.records import Activation, Effect, HandoffRecord, Log, Notify, Wake, Work

OFFERED, ACCEPTED, REJECTED, WITHDRAWN, EXPIRED, SUPERSEDED = Status
PROVISIONING, ACTIVATING, ACTIVE, COMPLETED, FAILED, STOPPED = Stage
UNDER_WAY = (PROVISIONING, ACTIVATING)
# An agent takes one live activation in its scope.
LIVE = (*UNDER_WAY, ACTIVE)
PERSON, AGENT = "user", "agent"


class Transition(NamedTuple):
    sources: Collection[Status | Stage | None]
    targets: Collection[Status | Stage]
    # A kind of actor, or one of the system's own.
    by: Collection[str | Actor]
    logs: Event | None


T = Transition
# fmt: off
#              from            to            by                             logs
OFFER      = T([None],         [OFFERED],    [AGENT, PERSON],               Event.OFFERED)
AMEND      = T([OFFERED],      [OFFERED],    [PERSON],                      Event.AMENDED)
APPROVE    = T([OFFERED],      [OFFERED],    [PERSON],                      Event.APPROVED)
ACCEPT     = T([OFFERED],      [ACCEPTED],   [PERSON, AUTO_ACCEPT],         Event.ACCEPTED)
REJECT     = T([OFFERED],      [REJECTED],   [PERSON],                      Event.REJECTED)
WITHDRAW   = T([OFFERED],      [WITHDRAWN],  [AGENT, OPERATOR, LIFECYCLE],  Event.WITHDRAWN)
EXPIRE     = T([OFFERED],      [EXPIRED],    [LIFECYCLE],                   Event.EXPIRED)
SUPERSEDE  = T([OFFERED],      [SUPERSEDED], [LIFECYCLE],                   Event.SUPERSEDED)

BEGIN      = T([None],         UNDER_WAY,    [PERSON, AUTO_ACCEPT],         None)
PROVISION  = T([PROVISIONING], [ACTIVATING], [PROVISIONER],                 None)
ACTIVATE   = T([ACTIVATING],   [ACTIVE],     [ENGINE],                      Event.AGENT_ACTIVATED)
FAIL_START = T(UNDER_WAY,      [FAILED],     [ENGINE, OPERATOR, LIFECYCLE], Event.AGENT_ACTIVATION_FAILED)
COMPLETE   = T([ACTIVE],       [COMPLETED],  [AGENT],                       Event.AGENT_COMPLETED)
FAIL       = T([ACTIVE],       [FAILED],     [AGENT, LIFECYCLE],            Event.AGENT_FAILED)
STOP       = T(LIVE,           [STOPPED],    [PERSON, OPERATOR, LIFECYCLE], Event.AGENT_STOPPED)
RETRY      = T([FAILED],       UNDER_WAY,    [PERSON, OPERATOR],            Event.RETRIED)
# A retry had resumed it, and then the engine took the stop: a new activation goes on in its place.
REPLACE    = T(UNDER_WAY,      [FAILED],     [ENGINE],                      None)

# Execution and provisioning by hand have no agent. They end at `active`.
EXECUTE        = T([ACTIVATING], [ACTIVE], [ENGINE],                      Event.EXECUTION_ACTIVATED)
FAIL_EXECUTION = T([ACTIVATING], [FAILED], [ENGINE, OPERATOR, LIFECYCLE], Event.EXECUTION_ACTIVATION_FAILED)
END_BY_HAND    = T([PROVISIONING], [ACTIVE, FAILED], [PROVISIONER, OPERATOR], None)
# fmt: on

_LOGGED_UNDER_ITS_STARTER = (ACTIVATE, FAIL_START, EXECUTE, FAIL_EXECUTION)
# An offer is announced when it begins to wait, and the others by what they lead to.
_NOT_NOTIFIED = (OFFER, AMEND, APPROVE, RETRY)
_NOTIFIED_WITH_NO_HANDOFF = (FAIL_START, COMPLETE, FAIL, STOP)


def is_open(work: Work) -> bool:
    """Whether its workflow runs. An active agent keeps one only for a caller that awaits its output."""
    if work.activation is None:
        return work.state == OFFERED
    return work.activation.open


def opens(activation: Activation, *, awaits_retry: bool = False) -> Activation:
    """A failed start may keep its workflow open for the signal `retry`, unless a caller awaits its end."""
    stays = activation.stage == ACTIVE if activation.awaited else awaits_retry
    return replace(activation, open=activation.stage in UNDER_WAY or stays)


def move(transition: Transition, before: Work | None, after: Work, by: Actor, **payload: Any) -> list[Effect]:
    source, is_allowed = before.state if before else None, by in transition.by or by.kind in transition.by
    if not (is_allowed and source in transition.sources and after.state in transition.targets):
        raise AssertionError(f"{by.id} may not move {after.id} from {source} to {after.state}")
    effects = changed(before, replace(after, updated_at=after.facts.now))
    if transition.logs is None:
        return effects
    if isinstance(after, Activation) and transition in _LOGGED_UNDER_ITS_STARTER:
        by = after.started_by
    effects.append(log(after, transition.logs, by, **payload))
    has_handoff = isinstance(after, HandoffRecord) or after.handoff_id
    if transition in _NOTIFIED_WITH_NO_HANDOFF or (has_handoff and transition not in _NOT_NOTIFIED):
        effects.append(Notify(transition.logs, after))
    return effects


def changed(before: Work | None, after: Work) -> list[Effect]:
    """To be stored. Its workflow is told, if it has or should have one."""
    return [after, Wake(after)] if is_open(after) or (before and is_open(before)) else [after]


def log(about: Work, type: Event, actor: Actor, **payload: Any) -> Log:
    if isinstance(about, HandoffRecord):
        payload = {"handoffId": str(about.id), "toAgent": about.to_agent, **payload}
    elif about.agent:
        payload = {"handoffId": about.handoff_id and str(about.handoff_id), "toAgent": about.agent, **payload}
    return Log(about.facts, type, actor, payload)
