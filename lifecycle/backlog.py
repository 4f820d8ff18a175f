"""What the engine writes: events, business rules, stories and the module map."""

from uuid import UUID

from domain import decisions
from domain.backlog import ModuleMap, NewModuleMap, NewStory, Story, rule_stated_by
from domain.errors import InvalidInput
from domain.events import RESERVED_TYPES, Event, NewEvent
from domain.handoffs import Actor
from store import backlog, events, sessions
from store.transaction import Tx


def add_event(tx: Tx, project_id: UUID, session_id: UUID, new: NewEvent) -> Event:
    if new.type.strip().lower() in RESERVED_TYPES:
        raise InvalidInput("type", f"only Handoff itself logs {new.type}", "reserved_event_type")
    _lock_open(tx, project_id, session_id)
    event = events.append(tx, session_id, new.type, Actor.agent(new.actor_id), new.payload)
    if rule := rule_stated_by(new):
        backlog.add_rule(tx, project_id, event.id, rule.title)
    return event


def add_story(tx: Tx, project_id: UUID, session_id: UUID, new: NewStory) -> Story:
    _lock_open(tx, project_id, session_id)
    cited = list(dict.fromkeys(new.business_rule_ids))
    if unknown := backlog.unknown_rules(tx, project_id, cited):
        cause = f"{unknown[0]} is no business rule of this project"
        raise InvalidInput("businessRuleIds", cause, "unknown_business_rule")
    return backlog.add_story(tx, project_id, session_id, new.title, cited)


def add_module_map(tx: Tx, project_id: UUID, session_id: UUID, new: NewModuleMap) -> ModuleMap:
    _lock_open(tx, project_id, session_id)
    return backlog.add_module_map(tx, new.model_copy(update={"project_id": project_id}))


def _lock_open(tx: Tx, project_id: UUID, session_id: UUID) -> None:
    tx.lock(project_id)
    decisions.require_open(sessions.facts(tx, project_id, session_id))
