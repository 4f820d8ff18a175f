"""Scenery, written in bulk: the rows that the API would write, one request at a time."""

from typing import NamedTuple
from uuid import UUID, uuid4

from benchmarks.system import System

PROJECT_NAME = "Library loans"


class Place(NamedTuple):
    project: UUID
    session: UUID


_WORKSPACE = """
WITH made AS (INSERT INTO workspaces (id, name) VALUES (%(id)s, 'Workspace'))
INSERT INTO workspace_members (workspace_id, user_id, role) VALUES (%(id)s, %(user)s, 'owner')
"""
_PROJECTS = """
INSERT INTO projects (id, workspace_id, name) SELECT unnest(%(ids)s::uuid[]), %(workspace)s, %(name)s
"""
_SESSIONS = """
INSERT INTO sessions (id, project_id, kind, created_by)
SELECT unnest(%(sessions)s::uuid[]), unnest(%(projects)s::uuid[]), 'chat', %(user)s
"""
_EVENTS = """
INSERT INTO events (session_id, seq, id, type, actor, payload)
SELECT session, last + n, gen_random_uuid(), %(type)s, '{"kind": "agent", "id": "po"}',
       json_build_object('title', 'A member may borrow ' || n || ' books at a time')
FROM unnest(%(sessions)s::uuid[]) session,
     LATERAL (SELECT coalesce(max(seq), 0) AS last FROM events WHERE session_id = session) so_far,
     generate_series(1, %(count)s) n
"""
_BACKLOG = f"""
WITH stated AS ({_EVENTS} RETURNING id, session_id, payload),
pairs AS MATERIALIZED (
    SELECT stated.id AS rule, gen_random_uuid() AS story, project_id, session_id, payload->>'title' AS title
    FROM stated JOIN sessions ON sessions.id = session_id
),
rules AS (INSERT INTO business_rules (id, project_id, title) SELECT rule, project_id, title FROM pairs),
told AS (
    INSERT INTO stories (id, project_id, session_id, title)
    SELECT story, project_id, session_id, title FROM pairs
)
INSERT INTO story_rules (rule_id, story_id) SELECT rule, story FROM pairs
"""


async def workspace(system: System, user: str) -> UUID:
    await system.sql(_WORKSPACE, id=(made := uuid4()), user=user)
    return made


async def projects(system: System, workspace: UUID, user: str, count: int, rules: int = 4) -> list[Place]:
    """Each with a session, no repository, and a story for each of its rules."""
    ids = [uuid4() for _ in range(count)]
    await system.sql(_PROJECTS, ids=ids, workspace=workspace, name=PROJECT_NAME)
    places = await sessions(system, ids, user)
    ids = [place.session for place in places]
    await system.sql(_BACKLOG, sessions=ids, type="artifact.business_rule", count=rules)
    return places


async def sessions(system: System, projects: list[UUID], user: str) -> list[Place]:
    ids = [uuid4() for _ in projects]
    await system.sql(_SESSIONS, sessions=ids, projects=projects, user=user)
    return list(map(Place, projects, ids))


async def events(system: System, places: list[Place], each: int) -> None:
    await system.sql(_EVENTS, sessions=[place.session for place in places], type="agent.note", count=each)


async def settle(system: System) -> None:
    """What Postgres would have done meanwhile, had the rows come over weeks."""
    await system.sql("VACUUM ANALYZE")
    await system.sql("CHECKPOINT")
