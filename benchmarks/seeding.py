"""Scenery, written in bulk: the rows that the API would write, one request at a time."""

from datetime import datetime, timedelta
from typing import NamedTuple
from uuid import UUID, uuid4

from benchmarks.system import System
from store.sessions import search_text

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
INSERT INTO sessions (id, project_id, kind, created_by, search_text)
SELECT unnest(%(sessions)s::uuid[]), unnest(%(projects)s::uuid[]), 'chat', %(user)s, %(text)s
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
rules AS (
    INSERT INTO business_rules (id, project_id, title, story_count)
    SELECT rule, project_id, title, 1 FROM pairs
),
told AS (
    INSERT INTO stories (id, project_id, session_id, title)
    SELECT story, project_id, session_id, title FROM pairs
)
INSERT INTO story_rules (rule_id, story_id) SELECT rule, story FROM pairs
"""
# One in a hundred is rejected. Every text is already as `search_text` folds it, but for the project's name.
_HANDOFFS = """
WITH planned AS MATERIALIZED (
    SELECT n, gen_random_uuid() AS id, (%(sessions)s::uuid[])[1 + n / %(each)s] AS session,
           (%(projects)s::uuid[])[1 + n / %(each)s] AS project, 'ticket-' || n AS task,
           n %% 100 = 1 AS rejected, %(start)s::timestamptz + n * %(step)s::interval AS at,
           json_build_object('kind', 'user', 'id', %(decider)s::text) AS decider
    FROM generate_series(0, %(count)s - 1) n
),
offered AS (
    INSERT INTO handoffs (id, workflow_id, project_id, session_id, from_agent, to_agent, manual, outcome,
                          task, status, decided_by, decided_at, created_at, updated_at, search_text)
    SELECT id, 'handoff-' || id, project, session, %(source)s, %(target)s, false, 'criado', task,
           CASE WHEN rejected THEN 'rejected' ELSE 'accepted' END, decider, at, at, at,
           %(text)s || task || E'\\n'
    FROM planned ORDER BY n
)
INSERT INTO activations (id, workflow_id, kind, project_id, session_id, handoff_id, agent, task, started_by,
                         on_behalf_of, stage, attempt, provision_failures, open, unanswered, stopping,
                         replaced, awaits_workflow, created_at, updated_at)
SELECT gen_random_uuid(), 'handoff-' || id, 'agent', project, session, id, %(target)s, task, decider,
       %(decider)s, %(stage)s, 1, 0, false, false, false, false, false, at, at
FROM planned WHERE NOT rejected ORDER BY n
"""
_LOG = """
WITH logged AS (
    INSERT INTO events (session_id, seq, id, type, actor, payload, origin, created_at)
    SELECT session_id, row_number() OVER (PARTITION BY session_id ORDER BY position, n), gen_random_uuid(),
           (%(types)s::text[])[1 + n %% cardinality(%(types)s::text[])], decided_by,
           json_build_object('handoffId', id, 'toAgent', to_agent, 'via', 'api', 'note', 'For ' || task),
           'handoff', created_at + n * interval '1 ms'
    FROM handoffs, generate_series(0, %(each)s - 1) n WHERE session_id = ANY(%(sessions)s::uuid[])
    RETURNING *
)
INSERT INTO audit (workspace_id, created_at, id, type, actor, project_id, session_id, payload)
SELECT workspace_id, logged.created_at, logged.id, type, actor, project_id, session_id, payload
FROM logged JOIN sessions ON sessions.id = session_id JOIN projects ON projects.id = project_id
ORDER BY logged.created_at
"""


class Work(NamedTuple):
    """What a run of past handoffs has in common."""

    source: str
    target: str
    decider: str
    stage: str
    event_types: list[str]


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
    await system.sql(_SESSIONS, sessions=ids, projects=projects, user=user, text=search_text(PROJECT_NAME))
    return list(map(Place, projects, ids, strict=True))


async def events(system: System, places: list[Place], each: int) -> None:
    await system.sql(_EVENTS, sessions=[place.session for place in places], type="agent.note", count=each)


async def history(
    system: System, places: list[Place], work: Work, each: int, events: int, start: datetime, step: timedelta
) -> None:
    """`each` ended handoffs in each of these new sessions, with so many events and audit entries apiece."""
    ids = [place.session for place in places]
    await system.sql("SET session_replication_role = replica")  # Checking each row's keys is slow.
    await system.sql(
        _HANDOFFS,
        **work._asdict(),
        sessions=ids,
        projects=[place.project for place in places],
        each=each,
        count=each * len(places),
        start=start,
        step=step,
        text=search_text(PROJECT_NAME, work.source, work.target),
    )
    await system.sql(_LOG, sessions=ids, types=work.event_types, each=events)
    await system.sql("RESET session_replication_role")


async def settle(system: System) -> None:
    """What Postgres would have done meanwhile, had the rows come over weeks."""
    await system.sql("VACUUM ANALYZE")
    await system.sql("CHECKPOINT")
