"""Every handoff in a person's projects, newest first."""

from datetime import datetime
from uuid import UUID

from api.console import cards, places, sentences
from api.console.places import Named, Turned
from domain.filters import HandoffFilter
from domain.wire import Wire
from store.console import cards as stored
from store.paging import Window
from store.transaction import Tx


class Entry(Wire):
    id: UUID
    project_id: UUID
    session_id: UUID | None
    project_name: str
    session_name: str | None
    source: str
    target: str
    task: str | None
    state: str
    stuck: bool
    outcome: str | None
    note: str | None
    created_at: datetime


class History(Turned[Entry]):
    projects: list[Named]
    agents: list[Named]


def page(tx: Tx, user_id: str, wanted: HandoffFilter, window: Window) -> History:
    found = stored.matching(tx, user_id, wanted.model_copy(update={"order": "newest"}), window)
    back = None
    if window.after:
        back = (
            stored.matching(tx, user_id, wanted.model_copy(update={"order": "oldest"}), window).next_cursor
            or ""
        )
    return History(
        items=[_entry(tx, each) for each in stored.read(tx, found.items)],
        next_cursor=found.next_cursor,
        previous_cursor=back,
        projects=places.to_choose_from(tx, user_id, wanted.project_id),
        agents=[Named(id=agent, name=tx.pipeline.name_of(agent)) for agent in tx.pipeline.agents],
    )


def _entry(tx: Tx, shown: stored.Shown) -> Entry:
    handoff = shown.handoff
    return Entry(
        **vars(handoff) | {"outcome": cards.outcome(tx, handoff), "state": handoff.state},
        project_id=handoff.facts.project_id,
        session_id=handoff.facts.session_id,
        project_name=shown.project_name,
        session_name=shown.session_name,
        source=sentences.source_name(tx.pipeline, handoff.from_agent, handoff.manual),
        target=tx.pipeline.name_of(handoff.to_agent),
        stuck=shown.stuck,
    )
