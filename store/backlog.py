"""What the engine writes: events, business rules, stories and the module map."""

from uuid import UUID, uuid4

from pydantic import ValidationError
from sqlalchemy import ARRAY, Text, Uuid, any_, bindparam, cast, func, insert, select

from domain.backlog import (
    BusinessRule,
    Coverage,
    ModuleMap,
    NewModuleMap,
    NewStory,
    Story,
    Tally,
    compute_coverage,
    tally,
)
from domain.errors import InvalidInput, explain
from domain.events import BUSINESS_RULE, RESERVED_TYPES, Event, NewEvent
from domain.handoffs import Actor
from store import events, sessions
from store.schema import business_rules, module_maps, stories, story_rules
from store.transaction import Tx

_in_project = business_rules.c.project_id == bindparam("project")
_citing = select(cast(story_rules.c.story_id, Text)).where(story_rules.c.rule_id == business_rules.c.id)
# Ids come as text: pydantic parses thousands of them several times quicker than the driver does.
_CITATIONS = (
    select(cast(business_rules.c.id, Text), business_rules.c.title, func.array(_citing.scalar_subquery()))
    .where(_in_project)
    .order_by(business_rules.c.position)
)
_counts = select(_citing.with_only_columns(func.count()).scalar_subquery().label("stories"))
_per_rule = _counts.select_from(business_rules).where(_in_project).subquery()
_RULES_BY_CITING_STORIES = select(_per_rule.c.stories, func.count()).group_by(_per_rule.c.stories)
_KNOWN_RULES = select(business_rules.c.id).where(
    _in_project, business_rules.c.id == any_(bindparam("rules", type_=ARRAY(Uuid)))
)
_CITE = insert(story_rules).from_select(
    ["rule_id", "story_id"],
    select(func.unnest(bindparam("rules", type_=ARRAY(Uuid))), bindparam("story", type_=Uuid)),
)
_maps = module_maps.c.project_id == bindparam("project")
_LATEST_MODULES = select(module_maps.c.modules).where(_maps).order_by(module_maps.c.version.desc()).limit(1)
_LATEST_VERSION = select(func.coalesce(func.max(module_maps.c.version), 0)).where(_maps)


def coverage(tx: Tx, project_id: UUID) -> Coverage:
    return compute_coverage([(row[0], row[1], row[2]) for row in tx.all(_CITATIONS, project=project_id)])


def coverage_tally(tx: Tx, project_id: UUID) -> Tally:
    return tally({row[0]: row[1] for row in tx.all(_RULES_BY_CITING_STORIES, project=project_id)})


def add_event(tx: Tx, session_id: UUID, new: NewEvent) -> Event:
    if new.type.strip().lower() in RESERVED_TYPES:
        raise InvalidInput("type", f"only Handoff itself logs {new.type}", "reserved_event_type")
    sessions.lock_open(tx, new.project_id, session_id)
    event = events.append(tx, session_id, new.type, Actor.agent(new.actor_id), new.payload)
    if new.type == BUSINESS_RULE:
        try:
            rule = BusinessRule.model_validate(new.payload)
        except ValidationError as error:
            field, cause = explain(error.errors()[0])
            raise InvalidInput(f"payload.{field}", cause) from None
        tx.execute(insert(business_rules), id=event.id, project_id=new.project_id, title=rule.title)
    return event


def add_story(tx: Tx, session_id: UUID, new: NewStory) -> Story:
    sessions.lock_open(tx, new.project_id, session_id)
    cited = list(dict.fromkeys(new.business_rule_ids))
    known = {row.id for row in tx.all(_KNOWN_RULES, project=new.project_id, rules=cited)}
    for rule_id in cited:
        if rule_id not in known:
            cause = f"{rule_id} is no business rule of this project"
            raise InvalidInput("businessRuleIds", cause, "unknown_business_rule")
    values = {"id": uuid4(), "project_id": new.project_id, "session_id": session_id, "title": new.title}
    row = tx.one(insert(stories).returning(stories), **values)
    tx.execute(_CITE, rules=cited, story=row.id)
    return Story(**row._asdict(), business_rule_ids=cited)


def add_module_map(tx: Tx, session_id: UUID, new: NewModuleMap) -> ModuleMap:
    sessions.lock_open(tx, new.project_id, session_id)
    row = tx.one(
        insert(module_maps).returning(module_maps),
        project_id=new.project_id,
        version=tx.scalar(_LATEST_VERSION, project=new.project_id) + 1,
        modules=[module.model_dump() for module in new.modules],
    )
    return ModuleMap(**row._asdict())


def module_names(tx: Tx, project_id: UUID) -> list[str] | None:
    modules = tx.scalar(_LATEST_MODULES, project=project_id)
    return [module["name"] for module in modules] if modules else None
