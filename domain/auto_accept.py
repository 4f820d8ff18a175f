"""Whether the system accepts an offer with no click and, if not, why."""

from collections.abc import Collection
from dataclasses import dataclass
from enum import StrEnum
from typing import Literal

from domain.backlog import Tally
from domain.handoffs import Criterion, Status, Verdict
from domain.offers import Offer, is_own
from domain.pipeline import AutoAcceptRule, Condition, Pipeline
from domain.records import HandoffRecord
from domain.repositories import Provider
from domain.roles import ROLE_TO_DECIDE, Role, suffices


class Reason(StrEnum):
    NOT_PENDING = "oferta_nao_pendente"
    AMENDED = "amended"
    NO_BUSINESS_RULES = "sem_regras_de_negocio"
    UNCOVERED_RULES = "regras_sem_historia"
    REPOSITORY_NOT_LOCAL = "repositorio_nao_local"
    GIT_CONNECTION = "credencial_de_git_no_projeto"
    CONDITION_FAILED = "condition_failed"
    OPENER_LACKS_ROLE = "autor_sem_papel"
    LIMIT_REACHED = "limit_reached"
    BROKE = "falhou"


@dataclass(frozen=True)
class ProjectFacts:
    coverage: Tally
    repository_provider: str | None
    has_git_connection: bool
    opener_role: Role | None
    # The expressions of the pair's rules that are true of this offer.
    holding: Collection[str] = ()
    # The pair's automatic accepts in this session, since a person last accepted it there.
    in_a_row: int = 0


def rules_of(offer: HandoffRecord) -> list[AutoAcceptRule]:
    return offer.facts.pipeline.rules_for(offer.from_agent, offer.to_agent)


def expressions_of(rules: list[AutoAcceptRule]) -> list[str]:
    return list(dict.fromkeys(each for rule in rules for each in rule.when))


def has_rule(offer: HandoffRecord, request: Offer) -> bool:
    """Whether a request, and the offer that it returned, are an agent's, on a named pair, in one session."""
    return bool(rules_of(offer)) and is_own(request, offer)


def judge(offer: HandoffRecord, facts: ProjectFacts) -> Verdict:
    """Any rule that holds accepts. Otherwise the first one's reason is given."""
    pipeline = offer.facts.pipeline
    if not (rules := rules_of(offer)):
        return Verdict.no(pipeline.no_rule_motivo)
    if offer.status != Status.OFFERED:
        return Verdict.no(Reason.NOT_PENDING)
    if offer.revision > 1:
        return Verdict.no(Reason.AMENDED)
    verdicts = [under(rule, pipeline, facts) for rule in rules]
    return next((each for each in verdicts if each.accepted), verdicts[0])


def under(rule: AutoAcceptRule, pipeline: Pipeline, facts: ProjectFacts) -> Verdict:
    rules, uncovered = facts.coverage.rules, facts.coverage.uncovered
    local = facts.repository_provider in (None, Provider.LOCAL)
    for condition, holds, reason in (
        (Condition.HAS_BUSINESS_RULES, rules > 0, Reason.NO_BUSINESS_RULES),
        (Condition.RULES_COVERED, uncovered == 0, Reason.UNCOVERED_RULES),
        (Condition.LOCAL_REPOSITORY, local, Reason.REPOSITORY_NOT_LOCAL),
        (Condition.NO_GIT_CONNECTION, not facts.has_git_connection, Reason.GIT_CONNECTION),
    ):
        if condition in pipeline.required_by(rule) and not holds:
            return Verdict.no(reason)
    if failed := next((each for each in rule.when if each not in facts.holding), None):
        return Verdict(accepted=False, reason=Reason.CONDITION_FAILED, condition=failed)
    if not suffices(facts.opener_role, ROLE_TO_DECIDE):
        return Verdict.no(Reason.OPENER_LACKS_ROLE)
    if 0 < rule.max_in_a_row <= facts.in_a_row:
        return Verdict.no(Reason.LIMIT_REACHED)
    needed = pipeline.resolve(rule.to_agent) in pipeline.repository_agents
    repository = _repository(facts.repository_provider, needed)
    criterion = Criterion(rules=rules, covered=rules - uncovered, repository=repository, conditions=rule.when)
    return Verdict(accepted=True, criterion=criterion)


def _repository(provider: str | None, needed: bool) -> Literal["local", "a_provisionar_local", "nao_exigido"]:
    if provider == Provider.LOCAL:
        return "local"
    return "a_provisionar_local" if needed else "nao_exigido"
