"""The pipeline: the agents, the targets that need a repository and the auto-accept rules, as one value."""

import tomllib
import unicodedata
from collections.abc import Iterator
from enum import StrEnum
from fnmatch import fnmatchcase
from functools import cached_property
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, StrictBool, ValidationError

from domain.errors import explain
from domain.wire import AgentId, Identifier, Seconds


class Condition(StrEnum):
    HAS_BUSINESS_RULES = "has_business_rules"
    RULES_COVERED = "rules_covered"
    LOCAL_REPOSITORY = "local_repository"
    NO_GIT_CONNECTION = "no_git_connection"


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class Agent(_Section):
    name: Identifier | None = None
    kind: Literal["solo", "lead"] = "solo"
    subagents: tuple[AgentId, ...] = ()
    starts_without_handoff: StrictBool = False


class AutoAcceptRule(_Section):
    from_agent: AgentId = Field(alias="from")
    to_agent: AgentId = Field(alias="to")
    requires: frozenset[Condition]


class OfferDefaults(_Section):
    expires_in_seconds: Seconds | None = None
    remind_after_seconds: Seconds | None = None


def _folded(agent: str) -> str:
    return unicodedata.normalize("NFC", agent).casefold()


class Pipeline(_Section):
    agents: dict[AgentId, Agent] = Field(min_length=1)
    needs_repository: tuple[AgentId, ...] = ()
    auto_accept: tuple[AutoAcceptRule, ...] = ()
    no_rule_motivo: Identifier = "sem_regra_de_aceite"
    offers: OfferDefaults = OfferDefaults()

    @cached_property
    def _ids(self) -> dict[str, str]:
        return {_folded(agent): agent for agent in self.agents}

    @cached_property
    def doors(self) -> tuple[str, ...]:
        """The targets whose accept makes the repository, the usual one first."""
        return tuple(self.resolve(agent) for agent in self.needs_repository)

    def resolve(self, agent: str) -> str:
        """The catalogue's own spelling, so that a capital letter cannot slip past an agent's rules."""
        return self._ids.get(_folded(agent), agent)

    def name_of(self, agent: str) -> str:
        known = self.agents.get(agent)
        return known.name if known and known.name else agent

    def lead_of(self, agent: str) -> str | None:
        if agent in self.agents:
            return None
        for lead, described in self.agents.items():
            if any(fnmatchcase(_folded(agent), _folded(pattern)) for pattern in described.subagents):
                return lead
        return None

    def starts_without_handoff(self, agent: str) -> bool:
        return agent in self.agents and self.agents[agent].starts_without_handoff

    def pair_of(self, rule: AutoAcceptRule) -> tuple[str, str]:
        return self.resolve(rule.from_agent), self.resolve(rule.to_agent)

    def conditions_for(self, from_agent: str, to_agent: str) -> frozenset[Condition] | None:
        """What must hold to accept this pair with no click, or None if no rule names it."""
        for rule in self.auto_accept:
            if self.pair_of(rule) == (from_agent, to_agent):
                if to_agent in self.doors:
                    return rule.requires | {Condition.LOCAL_REPOSITORY, Condition.NO_GIT_CONNECTION}
                return rule.requires
        return None


class InvalidPipeline(Exception):
    def __init__(self, mistakes: list[str]) -> None:
        super().__init__("; ".join(mistakes))
        self.mistakes = mistakes


def parse_pipeline(text: str) -> Pipeline:
    try:
        pipeline = Pipeline.model_validate(tomllib.loads(text))
    except tomllib.TOMLDecodeError as error:
        raise InvalidPipeline([f"not valid TOML: {error}"]) from None
    except ValidationError as error:
        raise InvalidPipeline([": ".join(explain(each)) for each in error.errors()]) from None
    if mistakes := list(_contradictions(pipeline)):
        raise InvalidPipeline(mistakes)
    return pipeline


def _contradictions(pipeline: Pipeline) -> Iterator[str]:
    def unknown(key: str, agent: str) -> Iterator[str]:
        if agent not in pipeline.agents:
            yield f"{key}: {agent!r} is not under [agents]"

    for agent, described in pipeline.agents.items():
        if pipeline.resolve(agent) != agent:
            yield f"agents.{agent}: differs from {pipeline.resolve(agent)!r} only in case or encoding"
        if described.subagents and described.kind != "lead":
            yield f'agents.{agent}.subagents: only an agent with kind = "lead" has subagents'
        for subagent in described.subagents:
            if pipeline.resolve(subagent) in pipeline.agents:
                yield f"agents.{agent}.subagents: {subagent!r} is an agent of its own"
    for index, door in enumerate(pipeline.doors):
        yield from unknown(f"needs_repository.{index}", door)
    pairs = [pipeline.pair_of(rule) for rule in pipeline.auto_accept]
    for index, (source, target) in enumerate(pairs):
        yield from unknown(f"auto_accept.{index}.from", source)
        yield from unknown(f"auto_accept.{index}.to", target)
        if source == target:
            yield f"auto_accept.{index}.to: an agent cannot offer to itself"
        if (source, target) in pairs[:index]:
            yield f"auto_accept.{index}: an earlier rule already names {source!r} to {target!r}"
