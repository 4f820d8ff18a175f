"""What the session page shows."""

from collections.abc import Sequence
from datetime import datetime
from functools import partial
from uuid import UUID

from api.access import Participant
from api.console import cards, picture, sentences
from api.console.cards import Card
from api.console.controls import Remark
from domain import links
from domain.handoffs import Stage
from domain.offers import NO_AGENT_YET
from domain.pipeline import Scope
from domain.projects import Project, Session
from domain.roles import ROLE_TO_DECIDE, suffices
from domain.wire import Wire
from store import events, projects, repositories, sessions
from store.console import attention
from store.console import project as in_project
from store.console import session as stored
from store.transaction import Tx

_LINES, _RUNS, _SOURCES = 100, 150, 30
_HOW_BUSY = {Stage.ACTIVE: "is already active", "stuck": "has a start that is stuck"}


class Target(Wire):
    """An agent of the catalogue, and what giving it work by hand would do."""

    id: str
    name: str
    description: str | None
    preview: str
    # Why it can take no work now.
    busy: Remark | None
    starts_without_handoff: bool
    # The waiting offer that starting it would end.
    start_replaces: str | None


class Source(Wire):
    """A run whose work a manual offer can carry along."""

    card_id: UUID
    name: str
    task: str | None
    artifact_id: str | None
    has_output: bool
    is_last: bool


class SessionPage(Wire):
    project: Project
    session: Session
    closed_by: str | None
    may_act: bool
    cards: list[Card]
    total: int
    picture: picture.Picture
    targets: list[Target]
    sources: list[Source]


class Line(Wire):
    seq: int
    # None for what the engine logged, which may be named like an event of Handoff's.
    type: str | None = None
    created_at: datetime
    sentence: str
    task: str | None = None
    detail: str | None = None
    # What the engine logged, as JSON. None where it is too large for a list.
    payload: str | None = ""


def page(tx: Tx, user: Participant, limit: int, kept: UUID | None) -> SessionPage:
    project = projects.get(tx, user.project_id, user.id)
    session = sessions.get(tx, user.project_id, user.session_id)
    others, total = stored.card_ids(tx, session.id, limit)
    # However many they are, none that needs a person is left out.
    ids = dict.fromkeys(each.id for each in attention.find(tx, user.id, session_id=session.id))
    ids = dict.fromkeys([*list(ids | dict.fromkeys(others))[: max(limit, len(ids))], *filter(None, [kept])])
    own = [each for each in cards.visible(tx, user, ids) if each.handoff.session_id == session.id]
    runs, last = stored.runs(tx, session.id, _RUNS), events.last_activated_agent(tx, session.id)
    closer = stored.closer_of(tx, session.id) if session.closed_at else None
    may_act = session.status == "active" and suffices(project.my_role, ROLE_TO_DECIDE)
    return SessionPage(
        project=project,
        session=session,
        closed_by=closer and sentences.name_of(tx.pipeline, closer),
        may_act=may_act,
        cards=sorted(own, key=lambda each: each.handoff.created_at, reverse=True),
        total=total,
        picture=picture.draw(tx.pipeline, runs, is_partial=total > _RUNS),
        targets=_targets(tx, session, last) if may_act else [],
        sources=_sources(tx, runs, last) if may_act else [],
    )


def _sources(tx: Tx, runs: Sequence[stored.Run], last_agent: str | None) -> list[Source]:
    """A run's artifact is the one that it last offered, or else the one that it was given."""
    pairs = picture.with_makers(tx.pipeline, runs)
    offered = {
        maker.id: run.artifact_id for run, maker in pairs if maker and run.artifact_id and not run.manual
    }
    begun = [run for run in reversed(runs) if run.activation_id]
    last = next((run for run in begun if run.agent == last_agent), None)
    return [
        Source(
            card_id=run.id,
            name=tx.pipeline.name_of(run.agent),
            task=run.task,
            artifact_id=artifact_id,
            has_output=run.has_output,
            is_last=run is last,
        )
        for run in begun
        if (artifact_id := offered.get(run.id, run.artifact_id)) or run.has_output
    ][:_SOURCES]


def _targets(tx: Tx, session: Session, last_agent: str | None) -> list[Target]:
    pipeline = tx.pipeline

    def in_scope(found: list[in_project.Open]) -> dict[str, in_project.Open]:
        """Under the scope `task`, whether an agent is free depends on the task."""
        return {
            each.agent: each
            for each in found
            if (scope := pipeline.scope_of(each.agent)) == Scope.PROJECT
            or (scope == Scope.SESSION and each.session_id == session.id)
        }

    def where(work: in_project.Open) -> str:
        return "this session" if work.session_id == session.id else "another session"

    def busy(name: str, work: in_project.Open) -> Remark:
        text = f"{name} {_HOW_BUSY.get(work.state, 'is being started')} in {where(work)}."
        page = links.handoff_page(session.project_id, work.session_id, work.card_id)
        return Remark(text=text, page=page, label="Show it")

    pending = in_scope(in_project.pending(tx, session.project_id))
    live = in_scope(in_project.live(tx, session.project_id))
    has_repository = repositories.get(tx, session.project_id) is not None
    source = last_agent or NO_AGENT_YET
    offers = "Offers the work" + ("" if source == NO_AGENT_YET else f" from {pipeline.name_of(source)}")

    def preview(agent: str, name: str) -> str:
        effect = sentences.effect(name, agent in pipeline.repository_agents and not has_repository)
        if agent in pending and pending[agent].session_id == session.id:
            return f"An offer to {name} already waits here; one with anything new replaces it. {effect}"
        replaces = ", replacing the offer in another session" if agent in pending else ""
        return f"{offers} to {name}{replaces}. It then waits for a person. {effect}"

    def target(agent: str, name: str) -> Target:
        offer = pending.get(agent)
        return Target(
            id=agent,
            name=name,
            description=pipeline.description_of(agent),
            preview=preview(agent, name),
            busy=busy(name, live[agent]) if agent in live else None,
            starts_without_handoff=pipeline.starts_without_handoff(agent),
            start_replaces=offer and f"An offer to {name} waits in {where(offer)}. Starting replaces it.",
        )

    return [target(agent, pipeline.name_of(agent)) for agent in pipeline.agents]


def timeline(tx: Tx, session_id: UUID, after: int, before: int) -> list[Line]:
    entries = stored.latest_events(tx, session_id, after, before, _LINES)
    tasks = stored.tasks_of(tx, set(map(_subject, entries)) - {""})
    return [_line(tx, entry, tasks.get(_subject(entry))) for entry in entries]


def _subject(entry: stored.Entry) -> str:
    """The id of the handoff or the activation that an event of Handoff's is about."""
    payload = entry.own or {}
    return payload.get("handoffId") or payload.get("activationId") or ""


def _line(tx: Tx, entry: stored.Entry, task: str | None) -> Line:
    line = partial(Line, seq=entry.seq, created_at=entry.created_at)
    if entry.own is not None:
        sentence, detail = sentences.tell(tx.pipeline, entry.type, entry.actor, entry.own)
        return line(type=entry.type, sentence=sentence, task=task, detail=detail)
    who = sentences.name_of(tx.pipeline, entry.actor)
    if entry.rule:
        return line(sentence=f"{who} stated a business rule.", detail=entry.rule)
    return line(
        sentence=f"{who} logged {entry.type}.", payload="" if entry.payload == "{}" else entry.payload
    )
