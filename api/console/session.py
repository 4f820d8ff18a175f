"""What the session page shows."""

from datetime import datetime
from functools import partial
from uuid import UUID

from api.access import Participant
from api.console import cards, sentences
from api.console.cards import Card, Fields
from domain.offers import NO_AGENT_YET
from domain.pipeline import Scope
from domain.projects import Project, Session
from domain.roles import ROLE_TO_DECIDE, suffices
from domain.wire import Wire
from store import console, events, projects, repositories, sessions
from store.transaction import Tx

_LINES = 100


class Target(Wire):
    """An agent of the catalogue, and what a manual handoff to it would do."""

    id: str
    name: str
    description: str | None
    preview: str
    # The session in which it is already active or on its way.
    busy_in: UUID | None
    starts_without_handoff: bool


class SessionPage(Wire):
    project: Project
    session: Session
    may_act: bool
    cards: list[Card]
    total: int
    targets: list[Target]


class Line(Wire):
    seq: int
    # None for what the engine logged, which may be named like an event of Handoff's.
    type: str | None = None
    created_at: datetime
    sentence: str
    task: str | None = None
    detail: str | None = None
    # What the engine logged. None where it is too large for a list.
    fields: Fields | None


def page(tx: Tx, user: Participant, limit: int, kept: UUID | None) -> SessionPage:
    project = projects.get(tx, user.project_id, user.id)
    session = sessions.get(tx, user.project_id, user.session_id)
    rows, total = console.session_cards(tx, session.id, limit, kept)
    return SessionPage(
        project=project,
        session=session,
        may_act=session.status == "active" and suffices(project.my_role, ROLE_TO_DECIDE),
        cards=[cards.card(tx, user, row, project.my_role) for row in rows],
        total=total,
        targets=_targets(tx, session),
    )


def _targets(tx: Tx, session: Session) -> list[Target]:
    pipeline = tx.pipeline

    def in_scope(found: list[tuple[str, UUID]]) -> dict[str, UUID]:
        """Under the scope `task`, whether an agent is free depends on the task."""
        here = {agent: where for agent, where in found if where == session.id}
        scoped = {Scope.PROJECT: dict(found), Scope.SESSION: here, Scope.TASK: {}}
        return {agent: where for agent, _ in found if (where := scoped[pipeline.scope_of(agent)].get(agent))}

    pending = in_scope(console.pending_in_project(tx, session.project_id))
    live = in_scope(console.live_in_project(tx, session.project_id))
    has_repository = repositories.get(tx, session.project_id) is not None
    source = events.last_activated_agent(tx, session.id) or NO_AGENT_YET
    offers = "Offers the work" + ("" if source == NO_AGENT_YET else f" from {pipeline.name_of(source)}")

    def preview(agent: str, name: str) -> str:
        if agent in live:
            where = "this" if live[agent] == session.id else "another"
            return f"{name} is already active, or on its way, in {where} session."
        effect = sentences.effect(name, agent in pipeline.repository_agents and not has_repository)
        if pending.get(agent) == session.id:
            return f"An offer to {name} already waits here; one with a new brief replaces it. {effect}"
        replaces = ", replacing the offer in another session" if agent in pending else ""
        return f"{offers} to {name}{replaces}. It then waits for a person. {effect}"

    return [
        Target(
            id=agent,
            name=pipeline.name_of(agent),
            description=described.description,
            preview=preview(agent, pipeline.name_of(agent)),
            busy_in=live.get(agent),
            starts_without_handoff=described.starts_without_handoff,
        )
        for agent, described in pipeline.agents.items()
    ]


def timeline(tx: Tx, session_id: UUID, after: int, before: int) -> list[Line]:
    entries = console.latest_events(tx, session_id, after, before, _LINES)
    tasks = console.tasks_of(tx, set(map(_subject, entries)) - {""})
    return [_line(tx, entry, tasks.get(_subject(entry))) for entry in entries]


def _subject(entry: console.Entry) -> str:
    """The id of the handoff or the activation that an event of Handoff's is about."""
    payload = entry.payload if entry.ours and entry.payload else {}
    return payload.get("handoffId") or payload.get("activationId") or ""


def _line(tx: Tx, entry: console.Entry, task: str | None) -> Line:
    line = partial(Line, seq=entry.seq, created_at=entry.created_at)
    if entry.ours:
        sentence, detail = sentences.tell(tx.pipeline, entry.type, entry.actor, entry.payload or {})
        return line(type=entry.type, sentence=sentence, task=task, detail=detail, fields=[])
    who = sentences.name_of(tx.pipeline, entry.actor)
    if entry.rule:
        return line(sentence=f"{who} stated a business rule.", detail=entry.rule, fields=[])
    return line(sentence=f"{who} logged {entry.type}.", fields=cards.fields(entry.payload))
