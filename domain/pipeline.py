"""The pipeline: the agents, the targets that need a repository and the auto-accept rules, as one value."""

import re
import unicodedata
from enum import StrEnum
from fnmatch import fnmatchcase
from functools import cached_property
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, StrictBool

from domain.wire import AgentId, Identifier, Seconds


class Condition(StrEnum):
    HAS_BUSINESS_RULES = "has_business_rules"
    RULES_COVERED = "rules_covered"
    LOCAL_REPOSITORY = "local_repository"
    NO_GIT_CONNECTION = "no_git_connection"


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class Scope(StrEnum):
    """Where an agent takes one pending offer and one live activation."""

    PROJECT = "project"
    SESSION = "session"
    TASK = "task"


Kind = Literal["solo", "lead"]


class Agent(_Section):
    name: Identifier | None = None
    kind: Kind = "solo"
    subagents: tuple[AgentId, ...] = ()
    starts_without_handoff: StrictBool = False
    scope: Scope | None = None
    timeout_seconds: Seconds | None = None


class AutoAcceptRule(_Section):
    from_agent: AgentId = Field(alias="from")
    to_agent: AgentId = Field(alias="to")
    requires: frozenset[Condition]


class OfferDefaults(_Section):
    expires_in_seconds: Seconds | None = None
    remind_after_seconds: Seconds | None = None


def folded(agent: str) -> str:
    """Equal for two spellings of one agent's id."""
    plain = unicodedata.normalize("NFKC", unicodedata.normalize("NFKD", agent.strip()).casefold())
    return re.sub(r"[\s_-]+", "-", plain)


class Pipeline(_Section):
    agents: dict[AgentId, Agent] = Field(min_length=1)
    allow_unlisted_agents: StrictBool = False
    scope: Scope = Scope.SESSION
    needs_repository: tuple[AgentId, ...] = ()
    auto_accept: tuple[AutoAcceptRule, ...] = ()
    no_rule_motivo: Identifier = "sem_regra_de_aceite"
    offers: OfferDefaults = OfferDefaults()

    @cached_property
    def _ids(self) -> dict[str, str]:
        names = {folded(self.name_of(agent)): agent for agent in self.agents}
        return names | {folded(agent): agent for agent in self.agents}

    @cached_property
    def repository_agents(self) -> tuple[str, ...]:
        """The targets whose accept makes the repository, the usual one first."""
        return tuple(self.resolve(agent) for agent in self.needs_repository)

    def resolve(self, agent: str) -> str:
        """The file's own id, so that a name or a capital letter cannot slip past an agent's rules."""
        return self._ids.get(folded(agent), agent)

    def name_of(self, agent: str) -> str:
        known = self.agents.get(agent)
        return known.name if known and known.name else agent

    def lead_of(self, agent: str) -> str | None:
        if agent in self.agents:
            return None
        for lead, described in self.agents.items():
            if any(fnmatchcase(folded(agent), folded(pattern)) for pattern in described.subagents):
                return lead
        return None

    def knows(self, agent: str) -> bool:
        return agent in self.agents or self.lead_of(agent) is not None

    def starts_without_handoff(self, agent: str) -> bool:
        return agent in self.agents and self.agents[agent].starts_without_handoff

    def scope_of(self, agent: str) -> Scope:
        return (self.agents[agent].scope if agent in self.agents else None) or self.scope

    def timeout_of(self, agent: str) -> float | None:
        return self.agents[agent].timeout_seconds if agent in self.agents else None

    def pair_of(self, rule: AutoAcceptRule) -> tuple[str, str]:
        return self.resolve(rule.from_agent), self.resolve(rule.to_agent)

    def conditions_for(self, from_agent: str, to_agent: str) -> frozenset[Condition] | None:
        """What must hold to accept this pair with no click, or None if no rule names it."""
        for rule in self.auto_accept:
            source, target = self.pair_of(rule)
            if target == to_agent and folded(source) == folded(from_agent):
                if to_agent in self.repository_agents:
                    return rule.requires | {Condition.LOCAL_REPOSITORY, Condition.NO_GIT_CONNECTION}
                return rule.requires
        return None
