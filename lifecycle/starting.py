"""What a person starts directly: an agent, provisioning, or execution."""

from uuid import UUID, uuid4

from domain import activations as rules
from domain import approvals, execution
from domain.errors import Refusal
from domain.handoffs import Actor, Kind
from domain.offers import DirectStart
from domain.records import Activation, Effect
from domain.roles import ROLE_TO_DECIDE, Role
from lifecycle import deciding, opening, saving
from store import activations, backlog, handoffs, policy, projects, repositories, sessions
from store.transaction import Tx


def agent(
    tx: Tx, project_id: UUID, session_id: UUID, typed: str, asked: DirectStart, user_id: str
) -> Activation:
    agent, id, user = tx.pipeline.resolve(typed), uuid4(), Actor.user(user_id)
    projects.lock_as(tx, project_id, user_id, ROLE_TO_DECIDE)
    accepted = handoffs.last_accepted(tx, project_id, session_id, agent, asked.task)
    last = accepted.activation if accepted else None
    facts, rivals = saving.rivals(tx, project_id, session_id, agent, asked.task, last)
    started, effects = rules.start_agent(facts, id, agent, asked, user, last, rivals)
    if accepted and effects and started.handoff_id:  # It is a retry.
        approvals.check_retry(deciding.seen_by(tx, accepted, user), user)
    policy.note_requester(tx, session_id, user_id)
    saving.save(tx, effects, first=started if started.id == id else None)
    return started


def provisioning(tx: Tx, project_id: UUID, user_id: str) -> Activation | None:
    """None where the project already has a repository."""
    projects.lock_as(tx, project_id, user_id, Role.MAINTAINER)
    facts = sessions.facts(tx, project_id, None)
    if facts.has_repository:
        return None
    if under_way := activations.under_way(tx, project_id, Kind.REPOSITORY):
        return under_way[0]
    return _saved(tx, *rules.start_other(facts, uuid4(), Actor.user(user_id), None))


def execution_of(tx: Tx, project_id: UUID, budget: int | None, user_id: str) -> Activation:
    projects.lock_as(tx, project_id, user_id, Role.MAINTAINER)
    if obstacles := why_no_execution(tx, project_id):
        raise obstacles[0]
    budget = projects.keep_budget(tx, project_id, budget)
    asked = {"modules": backlog.module_names(tx, project_id), "taskBudgetMicros": budget}
    under_way = activations.under_way(tx, project_id, Kind.EXECUTION)
    if under_way and under_way[-1].execution == asked:
        return under_way[-1]
    facts = sessions.facts(tx, project_id, opening.for_execution(tx, project_id, user_id).id)
    return _saved(tx, *rules.start_other(facts, uuid4(), Actor.user(user_id), asked))


def why_no_execution(tx: Tx, project_id: UUID) -> list[Refusal]:
    obstacles = [] if backlog.module_names(tx, project_id) else [execution.no_module_map()]
    # Read before the repository, so that a provisioning which ends in between is not taken for a failed one.
    states = handoffs.states_of(tx, project_id, tx.pipeline.repository_agents)
    if not repositories.get(tx, project_id):
        bootstrap = repositories.bootstrap_status(tx, project_id)
        obstacles.append(execution.why_no_repository(tx.pipeline, project_id, states, bootstrap))
    return obstacles


def _saved(tx: Tx, activation: Activation, effects: list[Effect]) -> Activation:
    saving.save(tx, effects, first=activation)
    return activation
