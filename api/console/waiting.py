"""Why an offer waits now. Its verdict is of when it was judged, and the project may have moved on."""

from functools import cache, partial
from uuid import UUID

from domain import auto_accept, messages
from domain.auto_accept import ProjectFacts, Reason
from domain.handoffs import Status, Verdict
from domain.records import HandoffRecord
from domain.wire import Wire
from store import backlog, policy, projects, repositories, requests
from store.transaction import Tx

_TITLES = 5
_MAY_HAVE_PASSED: dict[str | None, str] = {
    Reason.NO_BUSINESS_RULES: "the project had no business rules",
    Reason.UNCOVERED_RULES: "some business rules had no story",
    Reason.REPOSITORY_NOT_LOCAL: "the project's repository was not local",
    Reason.GIT_CONNECTION: "the project had a git credential",
    Reason.OPENER_LACKS_ROLE: "the person who opened the session was not a developer",
    Reason.LIMIT_REACHED: "this pair had been accepted automatically too many times in a row",
}


class Uncovered(Wire):
    count: int
    titles: list[str]


class Judge:
    """For one request, in which it reads each project's backlog once."""

    def __init__(self, tx: Tx) -> None:
        self._tx = tx
        self._tally = cache(partial(backlog.coverage_tally, tx))
        self._titles = cache(partial(backlog.uncovered_titles, tx))

    def condition(self, offer: HandoffRecord) -> str | None:
        """The one that failed. An amendment replaces the verdict, but the request keeps the first."""
        verdict = offer.verdict if offer.status == Status.OFFERED else None
        if verdict and verdict.reason == Reason.AMENDED and (request := requests.find(self._tx, offer.id)):
            verdict = request.verdict
        return verdict.condition if verdict else None

    def standing(self, offer: HandoffRecord, condition: str | None) -> tuple[str, Uncovered | None]:
        if condition and offer.revision > 1:
            return (
                f"{messages.describe(offer)} As it was offered, the condition `{condition}` was not true.",
                None,
            )
        then = _MAY_HAVE_PASSED.get(offer.verdict.reason if offer.verdict else None)
        if offer.status != Status.OFFERED or then is None:
            return messages.describe(offer), None
        now = self._verdict_now(offer)
        if now.accepted:
            past = f"When it was judged, {then}. That is no longer so, but only a new offer is judged again."
            return f"{messages.waits(offer)}. {past}", None
        uncovered = self._uncovered(offer.facts.project_id) if now.reason == Reason.UNCOVERED_RULES else None
        return f"{messages.waits(offer)}, because {messages.why_it_waits(now)}.", uncovered

    def _uncovered(self, project_id: UUID) -> Uncovered:
        return Uncovered(count=self._tally(project_id).uncovered, titles=self._titles(project_id, _TITLES))

    def _verdict_now(self, offer: HandoffRecord) -> Verdict:
        """Under the rule that gave the reason. Conditions are not run for a page, so none is blamed."""
        tx, project_id = self._tx, offer.facts.project_id
        if not (rules := auto_accept.rules_of(offer)):
            return Verdict.no(tx.pipeline.no_rule_motivo)
        repository, most = repositories.get(tx, project_id), rules[0].max_in_a_row
        facts = ProjectFacts(
            coverage=self._tally(project_id),
            repository_provider=repository.provider if repository else None,
            has_git_connection=repositories.has_connection(tx, project_id),
            opener_role=projects.role_in(tx, project_id, offer.facts.opener),
            holding=rules[0].when,
            in_a_row=policy.automatic_in_a_row(tx, offer, most) if most else 0,
        )
        return auto_accept.under(rules[0], tx.pipeline, facts)
