"""The list of projects, and what the pages about a project's team show."""

import unicodedata
from uuid import UUID

from pydantic import Field

from api.access import Member
from domain.projects import Project
from domain.roles import Role, effective_role, role_over_members
from domain.wire import Page, Title, Wire
from store import projects
from store.console import places, project
from store.transaction import Tx

_PAGE = 25
# With more than this, a menu is no way to find one: the search is.
_MOST_CHOICES = 50


class Turned[Item](Page[Item]):
    # Empty where the page before is the first, and None on the first.
    previous_cursor: str | None


class Named(Wire):
    id: str
    name: str


class Wanted(Wire):
    workspace_id: UUID | None = None
    q: Title | None = None
    cursor: int = Field(0, ge=0)


class Listed(Project):
    workspace_name: str


class Projects(Turned[Listed]):
    total: int
    found: int


class Team(Wire):
    project: Project
    workspace_name: str
    workspace_role: Role | None
    may_manage_members: bool
    open_sessions: int


def to_choose_from(
    tx: Tx, user_id: str, chosen: UUID | None, workspace_id: UUID | None = None
) -> list[Named]:
    names = places.project_names(tx, user_id, workspace_id, _MOST_CHOICES + 1)
    if len(names) > _MOST_CHOICES:
        rows = places.with_workspaces(tx, user_id, [chosen]) if chosen else ()
        names = [(str(row.id), row.name) for row in rows if row.project_role or row.workspace_role]
    return [Named(id=id, name=name) for id, name in sorted(names, key=lambda each: _plain(each[1]))]


def _plain(text: str) -> str:
    """So that "orcamento" finds "Orçamento"."""
    letters = unicodedata.normalize("NFKD", " ".join(text.split()).casefold())
    return "".join(each for each in letters if not unicodedata.combining(each))


def listed(tx: Tx, user_id: str, wanted: Wanted) -> Projects:
    names, sought = places.project_names(tx, user_id, wanted.workspace_id), _plain(wanted.q or "")
    ids = [id for id, name in names if not sought or sought in _plain(name) or id == sought]
    start, end = wanted.cursor, wanted.cursor + _PAGE
    rows = places.with_workspaces(tx, user_id, list(map(UUID, ids[start:end])))
    roles = ((row, effective_role(row.project_role, row.workspace_role)) for row in rows)
    return Projects(
        items=[Listed(**row._asdict(), my_role=role) for row, role in roles if role],
        next_cursor=str(end) if end < len(ids) else None,
        previous_cursor=str(start - _PAGE) if start > _PAGE else "" if start else None,
        total=len(names),
        found=len(ids),
    )


def team(tx: Tx, user: Member) -> Team:
    found = projects.get(tx, user.project_id, user.id)
    [row] = places.with_workspaces(tx, user.id, [found.id])
    return Team(
        project=found,
        workspace_name=row.workspace_name,
        workspace_role=row.workspace_role,
        may_manage_members=role_over_members(row.project_role, row.workspace_role) == Role.OWNER,
        open_sessions=project.open_sessions(tx, found.id),
    )
