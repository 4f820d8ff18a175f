"""Whether the system accepts an offer with no click and, if not, why."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Literal

from domain.backlog import Tally
from domain.handoffs import Criterion, Status, Verdict
from domain.offers import Offer, is_own
from domain.pipeline import Condition
from domain.records import HandoffRecord
from domain.repositories import Provider
from domain.roles import ROLE_TO_DECIDE, Role, suffices


class Reason(StrEnum):
    NOT_PENDING = "oferta_nao_pendente"
    NO_BUSINESS_RULES = "sem_regras_de_negocio"
    UNCOVERED_RULES = "regras_sem_historia"
    REPOSITORY_NOT_LOCAL = "repositorio_nao_local"
    GIT_CONNECTION = "credencial_de_git_no_projeto"
    OPENER_LACKS_ROLE = "autor_sem_papel"
    BROKE = "falhou"


@dataclass(frozen=True)
class ProjectFacts:
    coverage: Tally
    repository_provider: str | None
    has_git_connection: bool
    opener_role: Role | None


def has_rule(offer: HandoffRecord, request: Offer) -> bool:
    """Whether a request, and the offer that it returned, are an agent's, on a named pair, in one session."""
    named = offer.facts.pipeline.conditions_for(offer.from_agent, offer.to_agent) is not None
    return named and is_own(request, offer)


def judge(offer: HandoffRecord, facts: ProjectFacts) -> Verdict:
    pipeline = offer.facts.pipeline
    required = pipeline.conditions_for(offer.from_agent, offer.to_agent)
    if required is None:
        return Verdict.no(pipeline.no_rule_motivo)
    if offer.status != Status.OFFERED:
        return Verdict.no(Reason.NOT_PENDING)
    rules, uncovered = facts.coverage.rules, facts.coverage.uncovered
    local = facts.repository_provider in (None, Provider.LOCAL)
    for condition, holds, reason in (
        (Condition.HAS_BUSINESS_RULES, rules > 0, Reason.NO_BUSINESS_RULES),
        (Condition.RULES_COVERED, uncovered == 0, Reason.UNCOVERED_RULES),
        (Condition.LOCAL_REPOSITORY, local, Reason.REPOSITORY_NOT_LOCAL),
        (Condition.NO_GIT_CONNECTION, not facts.has_git_connection, Reason.GIT_CONNECTION),
    ):
        if condition in required and not holds:
            return Verdict.no(reason)
    if not suffices(facts.opener_role, ROLE_TO_DECIDE):
        return Verdict.no(Reason.OPENER_LACKS_ROLE)
    repository = _repository(facts.repository_provider, offer.to_agent in pipeline.repository_agents)
    return Verdict(
        accepted=True, criterion=Criterion(rules=rules, covered=rules - uncovered, repository=repository)
    )


def _repository(provider: str | None, needed: bool) -> Literal["local", "a_provisionar_local", "nao_exigido"]:
    if provider == Provider.LOCAL:
        return "local"
    return "a_provisionar_local" if needed else "nao_exigido"
