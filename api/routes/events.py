"""A session's events, as pages and as a live stream."""

import asyncio
import time
from collections.abc import AsyncIterator
from typing import Annotated

from fastapi import APIRouter, Header, Query
from fastapi.sse import EventSourceResponse, ServerSentEvent

from api.access import Participant, SessionViewer, check_participant, check_signed_in
from api.inputs import BySeq
from domain.errors import Refusal
from domain.events import Event
from domain.roles import Role
from domain.wire import MAX_BIGINT, Page
from store import events, projects
from store.database import DatabaseUnavailable
from store.paging import Window
from store.transaction import Tx

router = APIRouter(prefix="/projects/{projectId}/sessions/{sessionId}/events", tags=["events"])

# How many streams of one process read at a time. One event wakes them all, and must not hold up requests.
STREAM_READERS = 2
_LOOK_AGAIN_SECONDS = 20
_OUTAGE_SECONDS = 1
# Small, because each slow reader keeps a batch in memory.
_BATCH_BYTES = 256 * 1024


@router.get("")
async def list_events(user: SessionViewer, window: BySeq) -> Page[Event]:
    """`nextCursor` is the next `afterSeq`. A page of large events is shorter than `limit`."""
    return await user.database.read(events.after, user.session_id, window)


@router.get("/stream", response_class=EventSourceResponse)
async def stream_events(
    user: SessionViewer,
    last_event_id: Annotated[int | None, Header(alias="Last-Event-ID", ge=0, le=MAX_BIGINT)] = None,
    after_seq: Annotated[int, Query(alias="afterSeq", ge=0, le=MAX_BIGINT)] = 0,
) -> AsyncIterator[ServerSentEvent]:
    """Each Event with its `seq` as id. It ends when the caller's role or token does."""
    seq = after_seq if last_event_id is None else last_event_id
    listener = user.services.listener
    readers: asyncio.Semaphore = user.request.app.state.stream_readers
    with listener.subscribe(user.session_id, projects.roles_of(user.id)) as news:
        yield ServerSentEvent(comment="open", retry=1000)
        while not listener.closing and (left := user.person.expires_at - time.time()) > 0:
            try:
                async with readers:
                    page = await user.database.read(_still_visible, user, seq)
            except DatabaseUnavailable:
                # Waited out: a browser's EventSource gives up for good on the 503 that a reconnect would get.
                await news.wait(_OUTAGE_SECONDS)
                continue
            except Refusal:
                return  # The reconnect gets the error, with its status.
            for event in page.items:
                seq = event.seq
                yield ServerSentEvent(raw_data=event.model_dump_json(), id=str(seq))
            if page.next_cursor is None:
                await news.wait(min(left, _LOOK_AGAIN_SECONDS))


def _still_visible(tx: Tx, user: Participant, seq: int) -> Page[Event]:
    page = events.after(tx, user.session_id, Window(seq, budget=_BATCH_BYTES))
    # Checked second, so that nothing written after the role was lost gets out.
    check_participant(tx, user, Role.VIEWER)
    check_signed_in(tx, user.person)
    return page
