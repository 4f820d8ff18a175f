"""Business rules, the stories that cite them, and the one computation of coverage."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Any
from uuid import UUID

from pydantic import ConfigDict, Field, ValidationError, model_validator

from domain.errors import InvalidInput, explain
from domain.events import BUSINESS_RULE, EngineRequest, NewEvent
from domain.wire import Identifier, Title, Wire, bounded_json


class BusinessRule(Wire):
    title: Title


class NewStory(EngineRequest):
    title: Title
    business_rule_ids: Annotated[list[UUID], Field(max_length=10_000)]


class Story(Wire):
    id: UUID
    project_id: UUID
    session_id: UUID
    title: str
    business_rule_ids: list[UUID]
    created_at: datetime


class Module(Wire):
    model_config = ConfigDict(extra="allow")

    name: Identifier

    @model_validator(mode="before")
    @classmethod
    def _within_limits(cls, value: Any) -> Any:
        return bounded_json(value) if isinstance(value, dict) else value


class NewModuleMap(EngineRequest):
    modules: Annotated[list[Module], Field(min_length=1, max_length=10_000)]


class ModuleMap(Wire):
    version: int
    project_id: UUID
    modules: list[dict[str, Any]]
    created_at: datetime


class RuleCoverage(Wire):
    rule_id: UUID
    title: str
    covered_by_story_ids: list[UUID]
    covered: bool


class Coverage(Wire):
    rules: list[RuleCoverage]
    uncovered_count: int


@dataclass(frozen=True)
class Tally:
    rules: int
    uncovered: int


def is_covered(citing_stories: int) -> bool:
    return citing_stories > 0


def tally(rules_by_citing_stories: Mapping[int, int]) -> Tally:
    """From how many rules are cited by no story, by one, by two and so on."""
    uncovered = sum(rules for stories, rules in rules_by_citing_stories.items() if not is_covered(stories))
    return Tally(sum(rules_by_citing_stories.values()), uncovered)


def compute_coverage(citations: Sequence[tuple[str, str, Sequence[str]]]) -> Coverage:
    """From each rule's id, title and the ids of the stories that cite it."""
    rules = [
        {"ruleId": rule_id, "title": title, "coveredByStoryIds": stories, "covered": is_covered(len(stories))}
        for rule_id, title, stories in citations
    ]
    counts = tally(Counter(len(stories) for _, _, stories in citations))
    return Coverage.model_validate({"rules": rules, "uncoveredCount": counts.uncovered})


def rule_stated_by(event: NewEvent) -> BusinessRule | None:
    try:
        return BusinessRule.model_validate(event.payload) if event.type == BUSINESS_RULE else None
    except ValidationError as error:
        field, cause = explain(error.errors()[0])
        raise InvalidInput(f"payload.{field}", cause) from None
