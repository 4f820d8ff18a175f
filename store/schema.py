"""The tables. An invariant that a constraint can hold is a constraint."""

from collections.abc import Iterable
from typing import Any

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    CheckConstraint,
    Column,
    DateTime,
    ForeignKey,
    ForeignKeyConstraint,
    Identity,
    Index,
    Integer,
    MetaData,
    Table,
    Text,
    UniqueConstraint,
    Uuid,
    text,
)

from domain.handoffs import Kind, Stage, Status
from domain.pipeline import Scope
from domain.repositories import Provider
from domain.roles import Role

metadata = MetaData(
    naming_convention={
        "pk": "%(table_name)s_pkey",
        "fk": "%(table_name)s_%(column_0_N_name)s_fkey",
        "uq": "%(table_name)s_%(column_0_N_name)s_key",
        "ck": "%(table_name)s_%(constraint_name)s",
    }
)

# `json`, not `jsonb`: what an agent wrote comes back with its key order and its NULs.
Json = JSON(none_as_null=True)
Time = DateTime(timezone=True)

UNACCEPTED = (Status.REJECTED, Status.WITHDRAWN, Status.EXPIRED, Status.SUPERSEDED)
_LIVE = "stage IN ('provisioning', 'activating', 'active') AND agent IS NOT NULL"
_PLACE_IN_SCOPE = (
    "(CASE scope WHEN 'project' THEN '' WHEN 'session' THEN session_id::text"
    " ELSE session_id::text || coalesce(task, '') END)"
)


# Every three letters in a row. Padded to one past a multiple of three, each repeat is cut at other places.
# As a tsvector, whose index also finds those that begin with one or two given letters.
TRIGRAMS = (
    "array_to_tsvector(array_remove(string_to_array(regexp_replace("
    "repeat(rpad({0}, length({0}) + 3 - mod(length({0}) + 2, 3)), 3),"
    r" '...', E'\\&\t', 'g'), E'\t'), ''))"
)
DECIDER = "({0} ->> 'id')"


def _required(name: str, *type_and_keys: Any, default: str | None = None) -> Column[Any]:
    return Column(name, *type_and_keys, nullable=False, server_default=text(default) if default else None)


def _id() -> Column[Any]:
    return Column("id", Uuid, primary_key=True)


def _position() -> Column[Any]:
    """Orders rows by age, and is a page's cursor."""
    return _required("position", BigInteger, Identity())


def _now(name: str = "created_at") -> Column[Any]:
    return _required(name, Time, default="clock_timestamp()")


def _search_text() -> Column[Any]:
    """What `q` looks in, folded by us: Postgres's `lower` depends on the database's locale."""
    return _required("search_text", Text, default="''")


def _project(*, primary_key: bool = False) -> Column[Any]:
    return Column("project_id", Uuid, ForeignKey("projects.id"), primary_key=primary_key, nullable=False)


def _one_of(column: str, values: Iterable[str]) -> CheckConstraint:
    return CheckConstraint(f"{column} IN ({', '.join(repr(str(each)) for each in values)})", name=column)


def _session_is_the_projects() -> ForeignKeyConstraint:
    return ForeignKeyConstraint(["project_id", "session_id"], ["sessions.project_id", "sessions.id"])


def _only(name: str, *key: Any, where: str) -> Index:
    return Index(name, *key, unique=True, postgresql_where=text(where))


def _shared_by_offers_and_activations() -> tuple[Any, ...]:
    flags = (_required(name, Boolean, default="false") for name in ("awaited", "dismissed"))
    return (
        _required("scope", Text, default="'project'"),
        _one_of("scope", Scope),
        Column("task", Text),
        *flags,
    )


def _partial(name: str, *key: Any, where: str) -> Index:
    return Index(name, *key, postgresql_where=text(where))


def _queue(name: str, *more: Column[Any]) -> Table:
    return Table(
        name,
        metadata,
        _id(),
        _required("type", Text),
        _required("data", Json),
        _required("attempts", Integer, default="0"),
        Column("last_error", Text),
        _now("due_at"),
        _now(),
        *more,
        Index(f"{name}_by_due", "due_at"),
    )


def _members(name: str, owner: Column[Any]) -> Table:
    return Table(
        name,
        metadata,
        owner,
        Column("user_id", Text, primary_key=True),
        _position(),
        _required("role", Text),
        _one_of("role", Role),
        Index(f"{name}_by_user", "user_id"),
    )


# One row.
deployment = Table("deployment", metadata, _id(), _required("copy", Uuid), Column("replaced", Uuid))

workspaces = Table("workspaces", metadata, _id(), _position(), _required("name", Text), _now())

projects = Table(
    "projects",
    metadata,
    _id(),
    _position(),
    _required("workspace_id", Uuid, ForeignKey("workspaces.id")),
    _required("name", Text),
    Column("task_budget_micros", BigInteger),
    _now(),
    # Nobody sees it from then on. A worker erases its rows, and the repository that Handoff made.
    Column("deleted_at", Time),
    Column("repository_to_erase", Text),
    Index("projects_by_workspace", "workspace_id"),
    _partial("projects_deleted", "deleted_at", where="deleted_at IS NOT NULL"),
)

workspace_members = _members(
    "workspace_members", Column("workspace_id", Uuid, ForeignKey("workspaces.id"), primary_key=True)
)
project_members = _members("project_members", _project(primary_key=True))

engine_keys = Table(
    "engine_keys",
    metadata,
    _id(),
    _position(),
    _project(),
    _required("name", Text),
    _required("digest", Text),
    _required("created_by", Text),
    _now(),
    UniqueConstraint("digest"),
    Index("engine_keys_by_project", "project_id", "position"),
)

sessions = Table(
    "sessions",
    metadata,
    _id(),
    _position(),
    _project(),
    Column("name", Text),
    _required("kind", Text),
    _required("status", Text, default="'active'"),
    _required("created_by", Text),
    _now(),
    Column("closed_at", Time),
    # The engine's own name for it.
    Column("key", Text),
    Column("erased_at", Time),
    _search_text(),
    _one_of("kind", ["chat", "execution"]),
    _one_of("status", ["active", "closed"]),
    UniqueConstraint("project_id", "id"),
    Index("sessions_by_project", "project_id", "position"),
    _only("one_open_execution_session", "project_id", where="kind = 'execution' AND status = 'active'"),
    _only("one_open_session_for_a_key", "project_id", "key", where="key IS NOT NULL AND status = 'active'"),
    _partial("sessions_to_erase", "closed_at", where="closed_at IS NOT NULL AND erased_at IS NULL"),
)

events = Table(
    "events",
    metadata,
    Column("session_id", Uuid, ForeignKey("sessions.id"), primary_key=True),
    Column("seq", BigInteger, primary_key=True),
    _required("id", Uuid),
    _required("type", Text),
    _required("actor", Json),
    _required("payload", Json),
    _required("origin", Text, default="'engine'"),
    _now(),
    CheckConstraint("seq >= 1", name="seq"),
    Index("events_activations", "session_id", "seq", postgresql_where=text("type = 'agent.activated'")),
)

# A workspace's feed. It refers to nothing, since it outlives its projects.
audit = Table(
    "audit",
    metadata,
    Column("workspace_id", Uuid, primary_key=True),
    Column("created_at", Time, primary_key=True),
    Column("position", BigInteger, Identity(), primary_key=True),
    _required("id", Uuid),
    _required("type", Text),
    _required("actor", Json),
    Column("project_id", Uuid),
    Column("session_id", Uuid),
    _required("payload", Json),
    Index("audit_by_type", "workspace_id", "type", "created_at", "position"),
    Index("audit_by_project", "project_id", "created_at", "position"),
)

handoffs = Table(
    "handoffs",
    metadata,
    _id(),
    _position(),
    _required("workflow_id", Text),
    _required("project_id", Uuid),
    _required("session_id", Uuid),
    _required("from_agent", Text),
    _required("to_agent", Text),
    _required("manual", Boolean),
    _required("outcome", Text),
    Column("artifact_id", Text),
    Column("context", Json),
    _required("status", Text, default="'offered'"),
    Column("decided_by", Json),
    Column("decided_at", Time),
    Column("note", Text),
    Column("completes", Uuid),
    Column("approval", Json),
    _required("approvals", Json, default="'[]'"),
    _required("revision", Integer, default="1"),
    # What `context` was before the first amendment.
    Column("offered_context", Json),
    *_shared_by_offers_and_activations(),
    Column("verdict", Json),
    Column("replaced_by", Uuid),
    Column("expires_at", Time),
    Column("remind_at", Time),
    Column("traceparent", Text),
    _search_text(),
    _now(),
    _now("updated_at"),
    _session_is_the_projects(),
    _one_of("status", Status),
    CheckConstraint("(status = 'offered') = (decided_by IS NULL)", name="decided_by_someone"),
    CheckConstraint("NOT manual OR verdict IS NULL", name="manual_is_not_judged"),
    UniqueConstraint("workflow_id"),
    _only(
        "one_pending_offer",
        "project_id",
        "to_agent",
        "scope",
        text(_PLACE_IN_SCOPE),
        where="status = 'offered'",
    ),
    _only("one_completing_offer", "completes", where="completes IS NOT NULL"),
    _partial(
        "handoffs_pending", "session_id", "to_agent", text("coalesce(task, '')"), where="status = 'offered'"
    ),
    _partial(
        "handoffs_dead_ends",
        "project_id",
        where=f"completes IS NOT NULL AND NOT dismissed AND status IN {tuple(map(str, UNACCEPTED))}",
    ),
    _partial(
        "handoffs_accepted", "session_id", "to_agent", "from_agent", "decided_at", where="status = 'accepted'"
    ),
    Index("handoffs_by_position", "position"),
    Index("handoffs_by_status", "status", "position"),
    Index("handoffs_by_project", "project_id", "to_agent"),
    Index("handoffs_by_session", "session_id", "position"),
    Index("handoffs_by_age", "created_at", "position"),
    Index("handoffs_in_project", "project_id", "position"),
    Index("handoffs_by_target", "to_agent", "position"),
    Index("handoffs_by_source", "from_agent", "position"),
    Index("handoffs_by_decider", text(DECIDER.format("decided_by")), "position"),
    Index(
        "handoffs_by_text",
        text(TRIGRAMS.format("search_text")),
        postgresql_using="gin",
        postgresql_with={"gin_pending_list_limit": 64},
    ),
)

# Who made a manual offer or a direct start.
requesters = Table(
    "requesters",
    metadata,
    Column("session_id", Uuid, ForeignKey("sessions.id"), primary_key=True),
    Column("user_id", Text, primary_key=True),
)

unlisted_agents = Table(
    "unlisted_agents",
    metadata,
    _project(primary_key=True),
    Column("key", Text, primary_key=True),
    _required("agent", Text),
)

# `domain.records.Activation` says what the columns mean.
activations = Table(
    "activations",
    metadata,
    _id(),
    _position(),
    _required("workflow_id", Text),
    _required("kind", Text),
    _project(),
    Column("session_id", Uuid),
    Column("handoff_id", Uuid, ForeignKey("handoffs.id")),
    Column("agent", Text),
    Column("execution", Json),
    _required("started_by", Json),
    _required("on_behalf_of", Text),
    _required("stage", Text),
    _required("attempt", Integer),
    Column("retried_by", Json),
    _required("provision_failures", Integer),
    Column("last_error", Text),
    Column("ending", Text),
    Column("deadline", Time),
    # Until then, no worker begins another call to the engine for that attempt.
    Column("held_until", Time),
    Column("held_attempt", Integer),
    # A direct start's.
    Column("context", Json),
    Column("output", Json),
    *_shared_by_offers_and_activations(),
    *(_required(name, Boolean) for name in ("open", "unanswered", "stopping", "replaced", "awaits_workflow")),
    _now(),
    _now("updated_at"),
    _session_is_the_projects(),
    _one_of("kind", Kind),
    _one_of("stage", Stage),
    CheckConstraint("(kind = 'agent') = (agent IS NOT NULL)", name="agent_is_named"),
    CheckConstraint("stage <> 'failed' OR last_error IS NOT NULL", name="failure_is_visible"),
    _only("one_activation_for_a_workflow", "workflow_id", where="NOT replaced"),
    _only("one_live_activation", "project_id", "agent", "scope", text(_PLACE_IN_SCOPE), where=_LIVE),
    Index("activations_by_session", "session_id", "position"),
    Index("activations_by_agent", "project_id", "agent", "created_at"),
    _partial("activations_live", "session_id", "agent", text("coalesce(task, '')"), where=_LIVE),
    Index("activations_by_handoff", "handoff_id"),
    _partial("activations_by_stage", "stage", where="stage <> 'completed'"),
    _partial("activations_open", "project_id", where="open"),
    _partial("activations_failed", "project_id", where="stage = 'failed' AND NOT replaced AND NOT dismissed"),
    _partial("activations_by_deadline", "deadline", where="stage = 'active' AND deadline IS NOT NULL"),
)

# What each of the engine's offer requests came to, so that a rerun finds its own outcome.
offer_requests = Table(
    "offer_requests",
    metadata,
    _id(),
    Column("handoff_id", Uuid, ForeignKey("handoffs.id", ondelete="CASCADE")),
    # A refusal's, so that it can be erased with its session.
    Column("session_id", Uuid),
    Column("outcome", Text),
    Column("verdict", Json),
    Column("refusal", Json),
    _now(),
    CheckConstraint("(handoff_id IS NULL) <> (refusal IS NULL)", name="offer_or_refusal"),
    Index("offer_requests_by_handoff", "handoff_id"),
    _partial("offer_requests_refused", "session_id", where="session_id IS NOT NULL"),
)

taken_signals = Table(
    "taken_signals",
    metadata,
    Column("handoff_id", Uuid, ForeignKey("handoffs.id", ondelete="CASCADE"), primary_key=True),
    Column("key", Text, primary_key=True),
)

idempotency_keys = Table(
    "idempotency_keys",
    metadata,
    Column("scope", Text, primary_key=True),
    Column("key", Text, primary_key=True),
    _required("fingerprint", Text),
    _required("result", Json),
    # The session in the request's path, or else what the request made. The answer is erased with that.
    Column("about", Uuid),
    _now(),
    Index("idempotency_keys_about", "about"),
)

# Workflows that have not yet been told of a change.
outbox = Table(
    "outbox",
    metadata,
    Column("workflow_id", Text, primary_key=True),
    _required("token", Uuid),
    _required("urgent", Boolean),
    _now("queued_at"),
    _now(),
    Index("outbox_in_order", text("urgent DESC"), "queued_at"),
)

# `destination` is the name of a [[notify]] variable, never its URL. Null is the webhook.
notifications = _queue("notifications", Column("destination", Text))
engine_stops = _queue("engine_stops")

project_repositories = Table(
    "project_repositories",
    metadata,
    _project(primary_key=True),
    _required("provider", Text),
    _required("origin", Text),
    _required("external_id", Text),
    _required("url", Text),
    Column("default_branch", Text),
    _required("provisioned_by", Text),
    _now(),
    _one_of("provider", Provider),
    _one_of("origin", ["created", "adopted"]),
    CheckConstraint("provider <> 'local' OR default_branch IS NOT NULL", name="local_has_a_branch"),
    _only("one_project_per_local_repository", text("md5(url)"), where="provider = 'local'"),
)

project_git_connections = Table(
    "project_git_connections",
    metadata,
    _project(primary_key=True),
    Column("provider", Text, primary_key=True),
    _required("connected_by", Text),
    _now(),
    _one_of("provider", [Provider.GITHUB, Provider.GITLAB]),
)

repo_bootstraps = Table(
    "repo_bootstraps",
    metadata,
    _project(primary_key=True),
    _required("status", Text),
    _required("steps", Json),
    _required("attempts", Integer),
    Column("last_error", Text),
    # `forgotten`: an adopted repository was dropped, and nothing has been tried since.
    _one_of("status", ["retrying", "failed", "done", "forgotten"]),
)

# A rule's id is that of the event which states it.
business_rules = Table(
    "business_rules",
    metadata,
    _id(),
    _position(),
    _project(),
    _required("title", Text),
    Index("business_rules_by_project", "project_id", "position"),
)

stories = Table(
    "stories",
    metadata,
    _id(),
    _required("project_id", Uuid),
    _required("session_id", Uuid),
    _required("title", Text),
    _now(),
    _session_is_the_projects(),
    Index("stories_by_session", "project_id", "session_id"),
)

story_rules = Table(
    "story_rules",
    metadata,
    Column("rule_id", Uuid, ForeignKey("business_rules.id"), primary_key=True),
    Column("story_id", Uuid, ForeignKey("stories.id", ondelete="CASCADE"), primary_key=True),
    Index("story_rules_by_story", "story_id"),
)

module_maps = Table(
    "module_maps",
    metadata,
    _project(primary_key=True),
    Column("version", Integer, primary_key=True),
    _required("modules", Json),
    _now(),
)

# One-time sign-in links that have been spent.
spent_logins = Table("spent_logins", metadata, _id(), _required("expires_at", Time))
