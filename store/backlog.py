"""Business rules, stories and the module map."""

from uuid import UUID, uuid4

from sqlalchemy import ARRAY, Text, Uuid, any_, bindparam, cast, func, insert, select, update
from sqlalchemy.dialects.postgresql import array

from domain.backlog import (
    Coverage,
    ModuleMap,
    NewModuleMap,
    Story,
    Tally,
    compute_coverage,
    tally,
)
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
_stories = business_rules.c.story_count
_groups = select(_stories, func.count().label("rules")).where(_in_project).group_by(_stories).subquery()
# Pairs: a number of citing stories, and how many rules have that many.
TALLY = func.array(select(array(_groups.c)).scalar_subquery())
_TALLY = select(TALLY)
_UNCOVERED = (
    select(business_rules.c.title)
    .where(_in_project, _stories == 0)
    .order_by(business_rules.c.position)
    .limit(bindparam("most"))
)
_is_named = business_rules.c.id == any_(bindparam("rules", type_=ARRAY(Uuid)))
_KNOWN_RULES = select(business_rules.c.id).where(_in_project, _is_named)
_COUNT_STORY = update(business_rules).where(_is_named).values(story_count=_stories + 1)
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
    return tally(dict(tx.scalar(_TALLY, project=project_id)))


def uncovered_titles(tx: Tx, project_id: UUID, most: int) -> list[str]:
    return [row.title for row in tx.all(_UNCOVERED, project=project_id, most=most)]


def add_rule(tx: Tx, project_id: UUID, event_id: UUID, title: str) -> None:
    tx.execute(insert(business_rules), id=event_id, project_id=project_id, title=title)


def unknown_rules(tx: Tx, project_id: UUID, rule_ids: list[UUID]) -> list[UUID]:
    known = {row.id for row in tx.all(_KNOWN_RULES, project=project_id, rules=rule_ids)}
    return [each for each in rule_ids if each not in known]


def add_story(tx: Tx, project_id: UUID, session_id: UUID, title: str, cited: list[UUID]) -> Story:
    row = tx.one(
        insert(stories).returning(stories),
        id=uuid4(),
        project_id=project_id,
        session_id=session_id,
        title=title,
    )
    tx.execute(_CITE, rules=cited, story=row.id)
    tx.execute(_COUNT_STORY, rules=cited)
    return Story(**row._asdict(), business_rule_ids=cited)


def add_module_map(tx: Tx, new: NewModuleMap) -> ModuleMap:
    version = tx.scalar(_LATEST_VERSION, project=new.project_id) + 1
    return ModuleMap(
        **tx.one(
            insert(module_maps).returning(module_maps), version=version, **new.model_dump(by_alias=False)
        )._asdict()
    )


def module_names(tx: Tx, project_id: UUID) -> list[str] | None:
    modules = tx.scalar(_LATEST_MODULES, project=project_id)
    return [module["name"] for module in modules] if modules else None
