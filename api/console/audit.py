"""A workspace's audit feed in plain sentences, newest first."""

from dataclasses import replace
from datetime import datetime
from uuid import UUID

from api.console import places, sentences
from api.console.places import Named, Turned
from domain.events import AuditEntry, AuditType, EventType
from domain.filters import AuditFilter
from domain.wire import Page, Wire
from store import audit
from store.console import places as stored
from store.paging import Window
from store.transaction import Tx


class Line(Wire):
    id: UUID
    type: str
    created_at: datetime
    sentence: str
    detail: str | None
    project_id: UUID | None
    # None for a project that has been deleted.
    project_name: str | None
    session_id: UUID | None
    handoff_id: UUID | None


class Audit(Turned[Line]):
    projects: list[Named]
    types: list[str]


def page(tx: Tx, workspace_id: UUID, user_id: str, wanted: AuditFilter, window: Window) -> Audit:
    # The page is read again every few seconds, so it need not wait for writers as a follower must.
    latest = audit.horizon(tx, workspace_id).latest

    def read(order: str, window: Window) -> Page[AuditEntry]:
        if latest is None:
            return Page(items=[], next_cursor=None)
        return audit.feed(tx, workspace_id, wanted.model_copy(update={"order": order}), window, latest)

    found, back = read("newest", window), read("oldest", window) if window.after else None
    goes_on = (
        found.next_cursor and read("newest", replace(window, after=int(found.next_cursor), limit=1)).items
    )
    names = stored.names_of(tx, {each.project_id for each in found.items if each.project_id})
    return Audit(
        items=[_line(tx, each, names) for each in found.items],
        next_cursor=found.next_cursor if goes_on else None,
        previous_cursor=back and (back.next_cursor if len(back.items) == window.limit else ""),
        projects=places.to_choose_from(tx, user_id, wanted.project_id, workspace_id),
        types=sorted([*AuditType, *EventType]),
    )


def _line(tx: Tx, entry: AuditEntry, names: dict[UUID, str]) -> Line:
    tell = sentences.tell_of_the_team if entry.type in set(AuditType) else sentences.tell
    sentence, detail = tell(tx.pipeline, entry.type, entry.actor, entry.payload)
    return Line(
        **vars(entry),
        sentence=sentence,
        detail=detail,
        project_name=names.get(entry.project_id) if entry.project_id else None,
        handoff_id=entry.payload.get("handoffId"),
    )
