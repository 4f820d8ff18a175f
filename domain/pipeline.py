"""The pipeline: the agents, the targets that need a repository and the auto-accept rules, as one value."""

import re
import unicodedata
from enum import StrEnum
from fnmatch import fnmatchcase
from functools import cached_property, lru_cache
from typing import Annotated, Literal
from uuid import UUID

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, StrictBool

from domain.wire import AgentId, Identifier, Seconds, Title


class Condition(StrEnum):
    HAS_BUSINESS_RULES = "has_business_rules"
    RULES_COVERED = "rules_covered"
    LOCAL_REPOSITORY = "local_repository"
    NO_GIT_CONNECTION = "no_git_connection"


NotificationType = Literal[
    "handoff.offered",
    "handoff.reminder",
    "handoff.accepted",
    "handoff.rejected",
    "handoff.withdrawn",
    "handoff.expired",
    "handoff.superseded",
    "agent.activated",
    "agent.activation_failed",
    "agent.completed",
    "agent.failed",
    "agent.stopped",
]

_ONE_OR_SEVERAL = BeforeValidator(lambda one: [one] if isinstance(one, str) else one)


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class Scope(StrEnum):
    """Where an agent takes one pending offer and one live activation."""

    PROJECT = "project"
    SESSION = "session"
    TASK = "task"


Kind = Literal["solo", "lead"]


class ApprovalRule(_Section):
    count: Annotated[int, Field(ge=1, le=100, strict=True)] = 1
    role: Literal["developer", "maintainer", "owner"] = "developer"
    exclude_requester: StrictBool = False


class Agent(_Section):
    name: Identifier | None = None
    description: Title | None = None
    kind: Kind = "solo"
    subagents: tuple[AgentId, ...] = ()
    starts_without_handoff: StrictBool = False
    scope: Scope | None = None
    timeout_seconds: Seconds | None = None
    offers_to: tuple[AgentId, ...] | None = None
    approval: ApprovalRule | None = None


class AutoAcceptRule(_Section):
    from_agent: AgentId = Field(alias="from")
    to_agent: AgentId = Field(alias="to")
    requires: frozenset[Condition] = frozenset()
    when: Annotated[tuple[str, ...], _ONE_OR_SEVERAL] = ()
    max_in_a_row: Annotated[int, Field(ge=0, le=1_000_000, strict=True)] = 10


class OfferDefaults(_Section):
    expires_in_seconds: Seconds | None = None
    remind_after_seconds: Seconds | None = None


class NotifyRule(_Section):
    # The variable that holds the URL, which is a secret.
    url_env: Annotated[str, Field(pattern=r"^[A-Za-z_][A-Za-z0-9_]{0,99}$")]
    on: Annotated[tuple[NotificationType, ...], _ONE_OR_SEVERAL] = (
        "handoff.offered",
        "handoff.reminder",
        "agent.activation_failed",
        "agent.failed",
    )
    agents: Annotated[tuple[AgentId, ...] | None, _ONE_OR_SEVERAL] = None
    projects: Annotated[tuple[Title, ...] | None, _ONE_OR_SEVERAL] = None

    def covers(self, project_id: UUID, name: str) -> bool:
        own = {folded(str(project_id)), folded(name)}
        return self.projects is None or any(folded(each) in own for each in self.projects)


@lru_cache(256)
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
    notify: tuple[NotifyRule, ...] = ()

    @property
    def destinations(self) -> list[str]:
        return list(dict.fromkeys(rule.url_env for rule in self.notify))

    def notify_rules(self, type: str, agent: str | None) -> list[NotifyRule]:
        def is_meant(named: str) -> bool:
            return agent is not None and folded(self.resolve(named)) == folded(self.resolve(agent))

        wanting = (rule for rule in self.notify if type in rule.on)
        return [rule for rule in wanting if rule.agents is None or any(map(is_meant, rule.agents))]

    @cached_property
    def _ids(self) -> dict[str, str]:
        # A subagent that a rule names gets one spelling too, so that its accepts are counted together.
        sources = {folded(rule.from_agent): rule.from_agent for rule in self.auto_accept}
        names = {folded(self.name_of(agent)): agent for agent in self.agents}
        return sources | names | {folded(agent): agent for agent in self.agents}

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

    def description_of(self, agent: str) -> str | None:
        return described.description if (described := self.agents.get(self.resolve(agent))) else None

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

    def approval_of(self, agent: str) -> ApprovalRule | None:
        known = self.agents.get(self.resolve(agent))
        return known.approval if known else None

    def targets_of(self, agent: str) -> list[str] | None:
        """None where it may offer to any. A subagent has its lead's."""
        known = self.agents.get(self.lead_of(agent) or agent)
        return list(map(self.resolve, known.offers_to)) if known and known.offers_to is not None else None

    def rules_for(self, from_agent: str, to_agent: str) -> list[AutoAcceptRule]:
        return self._rules.get((self.resolve(from_agent), to_agent), [])

    @cached_property
    def _rules(self) -> dict[tuple[str, str], list[AutoAcceptRule]]:
        by_pair: dict[tuple[str, str], list[AutoAcceptRule]] = {}
        for rule in self.auto_accept:
            by_pair.setdefault(self.pair_of(rule), []).append(rule)
        return by_pair

    def required_by(self, rule: AutoAcceptRule) -> frozenset[Condition]:
        if self.resolve(rule.to_agent) in self.repository_agents:
            return rule.requires | {Condition.LOCAL_REPOSITORY, Condition.NO_GIT_CONNECTION}
        return rule.requires
