"""Bodies and query parameters that several routes share."""

from typing import Annotated
from uuid import UUID

from fastapi import Depends, Query

from domain.wire import MAX_BIGINT, Note, Wire
from store.paging import Window

MAX_PAGE = 200

ProjectQuery = Annotated[UUID, Query(alias="projectId")]
Limit = Annotated[int, Query(ge=1, description=f"More than {MAX_PAGE} gives {MAX_PAGE}.")]


class WithNote(Wire):
    note: Note | None = None


def note_of(body: WithNote | None) -> str | None:
    return body.note if body else None


async def _by_cursor(
    cursor: Annotated[str | None, Query(pattern=r"^[0-9]{0,18}$")] = None, limit: Limit = 50
) -> Window:
    return Window(int(cursor or 0), min(limit, MAX_PAGE))


async def _by_seq(
    after_seq: Annotated[int, Query(alias="afterSeq", ge=0, le=MAX_BIGINT)] = 0, limit: Limit = 50
) -> Window:
    return Window(after_seq, min(limit, MAX_PAGE))


ByCursor = Annotated[Window, Depends(_by_cursor)]
BySeq = Annotated[Window, Depends(_by_seq)]
