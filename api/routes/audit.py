"""A workspace's audit feed."""

import asyncio
import time
from typing import Annotated

from fastapi import APIRouter, Query

from api.access import WorkspaceId, WorkspaceOwner
from api.inputs import ByLongCursor
from domain.events import AuditEntry
from domain.filters import AuditFilter
from domain.wire import Page
from store import audit
from store.database import PATIENCE_SECONDS, DatabaseUnavailable

router = APIRouter(tags=["audit"])


@router.get("/workspaces/{workspaceId}/audit")
async def read_audit(
    owner: WorkspaceOwner,
    workspace_id: WorkspaceId,
    window: ByLongCursor,
    wanted: Annotated[AuditFilter, Query()],
) -> Page[AuditEntry]:
    """`nextCursor` is null only on an empty page. To follow the feed, ask again with the last one you got."""
    latest, writers = await owner.database.read(audit.horizon, workspace_id)
    deadline, pause = time.monotonic() + PATIENCE_SECONDS, 0.002
    while writers:
        if time.monotonic() > deadline:
            raise DatabaseUnavailable("A write in this workspace has not ended.")
        await asyncio.sleep(pause := min(pause * 2, 0.1))
        writers = {*writers} & {*(await owner.database.read(audit.horizon, workspace_id)).writers}
    if latest is None:
        return Page(items=[], next_cursor=None)
    return await owner.database.read(audit.feed, workspace_id, wanted, window, latest)
