"""What needs a person, over all their projects; and a newcomer's first steps."""

from bisect import bisect_right
from collections import Counter
from itertools import batched
from typing import get_args
from uuid import UUID

from pydantic import Field

from api.access import User
from api.console import cards, places
from api.console.cards import Card
from api.console.places import Named, Turned
from domain.roles import ROLE_TO_DECIDE, Role, suffices
from domain.wire import Title, Wire
from store import projects, sessions
from store.console import attention
from store.console import places as stored
from store.console.attention import Need
from store.paging import Window
from store.transaction import Tx

_AT_A_TIME = 200


class Wanted(Wire):
    state: Need | None = None
    project_id: UUID | None = None
    q: Title | None = None
    cursor: str = Field("", max_length=100)
    limit: int = Field(50, ge=1, le=_AT_A_TIME)


class FirstSteps(Wire):
    user_id: str
    may_create_workspaces: bool
    # One in which the user may create a project.
    workspace_id: UUID | None
    project_id: UUID | None
    session_id: UUID | None
    may_act: bool


class Inbox(Turned[Card]):
    total: int
    # How many are on earlier pages.
    before: int
    # Whatever the `state` that was asked for.
    counts: dict[Need, int]
    projects: list[Named]
    first_steps: FirstSteps | None


def page(tx: Tx, user: User, wanted: Wanted) -> Inbox:
    found = attention.find(tx, user.id, project_id=wanted.project_id, q=wanted.q)
    items = [each for each in found if wanted.state in (None, each.need)]
    start = bisect_right(items, wanted.cursor, key=lambda each: each.key)
    end, earlier = start + wanted.limit, start - wanted.limit
    counts = Counter(each.need for each in found)
    return Inbox(
        items=cards.visible(tx, user, [each.id for each in items[start:end]]),
        next_cursor=items[end - 1].key if end < len(items) else None,
        previous_cursor=items[earlier - 1].key if earlier > 0 else "" if wanted.cursor else None,
        total=len(items),
        before=start,
        counts={need: counts[need] for need in get_args(Need)},
        projects=places.to_choose_from(tx, user.id, wanted.project_id),
        first_steps=None if found or stored.has_had_work(tx, user.id) else _first_steps(tx, user),
    )


async def entries_as_json(user: User) -> bytes:
    """All of it, in short reads. Page by page, each request would list the whole inbox again."""
    found = await user.database.read(attention.find, user.id)
    parts: list[bytes] = []
    for batch in batched(found, _AT_A_TIME, strict=False):
        entries = await user.database.read(cards.entries, user, [each.id for each in batch])
        parts += (each.model_dump_json().encode() for each in entries)
    return b"[%b]" % b",".join(parts)


def _first_steps(tx: Tx, user: User) -> FirstSteps:
    own = projects.visible_to(tx, user.id, Window()).items
    project = max(
        own, key=lambda each: (suffices(each.my_role, ROLE_TO_DECIDE), each.created_at), default=None
    )
    session = project and sessions.first_open(tx, project.id, kind="chat")
    workspaces = projects.workspaces_of(tx, user.id, Window()).items
    return FirstSteps(
        user_id=user.id,
        may_create_workspaces=user.services.may_create_workspaces(user.id),
        workspace_id=next((each.id for each in workspaces if suffices(each.my_role, Role.MAINTAINER)), None),
        project_id=project and project.id,
        session_id=session and session.id,
        may_act=suffices(project.my_role if project else None, ROLE_TO_DECIDE),
    )
