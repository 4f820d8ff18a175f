"""The tables. An invariant that a constraint can hold is a constraint."""

from sqlalchemy import (
    BigInteger,
    Boolean,
    CheckConstraint,
    Column,
    ForeignKey,
    Identity,
    Index,
    Integer,
    Table,
    Text,
    UniqueConstraint,
    Uuid,
    text,
)

from domain.handoffs import Kind, Stage, Status
from domain.repositories import Provider
from store.columns import (
    Json,
    Time,
    index_where,
    its_project,
    members,
    now,
    one_of,
    own_id,
    position,
    queue,
    required,
    search_text,
    session_is_the_projects,
    shared_by_offers_and_activations,
    unique_where,
)
from store.columns import metadata as metadata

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


# One row.
deployment = Table("deployment", metadata, own_id(), required("copy", Uuid), Column("replaced", Uuid))

workspaces = Table("workspaces", metadata, own_id(), position(), required("name", Text), now())

projects = Table(
    "projects",
    metadata,
    own_id(),
    position(),
    required("workspace_id", Uuid, ForeignKey("workspaces.id")),
    required("name", Text),
    Column("task_budget_micros", BigInteger),
    now(),
    # Nobody sees it from then on. A worker erases its rows, and the repository that Handoff made.
    Column("deleted_at", Time),
    Column("repository_to_erase", Text),
    Index("projects_by_workspace", "workspace_id"),
    index_where("projects_deleted", "deleted_at", where="deleted_at IS NOT NULL"),
)

workspace_members = members(
    "workspace_members", Column("workspace_id", Uuid, ForeignKey("workspaces.id"), primary_key=True)
)
project_members = members("project_members", its_project(primary_key=True))

engine_keys = Table(
    "engine_keys",
    metadata,
    own_id(),
    position(),
    its_project(),
    required("name", Text),
    required("digest", Text),
    required("created_by", Text),
    now(),
    UniqueConstraint("digest"),
    Index("engine_keys_by_project", "project_id", "position"),
)

sessions = Table(
    "sessions",
    metadata,
    own_id(),
    position(),
    its_project(),
    Column("name", Text),
    required("kind", Text),
    required("status", Text, default="'active'"),
    required("created_by", Text),
    now(),
    Column("closed_at", Time),
    # The engine's own name for it.
    Column("key", Text),
    Column("erased_at", Time),
    search_text(),
    one_of("kind", ["chat", "execution"]),
    one_of("status", ["active", "closed"]),
    UniqueConstraint("project_id", "id"),
    Index("sessions_by_project", "project_id", "position"),
    unique_where(
        "one_open_execution_session", "project_id", where="kind = 'execution' AND status = 'active'"
    ),
    unique_where(
        "one_open_session_for_a_key", "project_id", "key", where="key IS NOT NULL AND status = 'active'"
    ),
    index_where("sessions_to_erase", "closed_at", where="closed_at IS NOT NULL AND erased_at IS NULL"),
)

events = Table(
    "events",
    metadata,
    Column("session_id", Uuid, ForeignKey("sessions.id"), primary_key=True),
    Column("seq", BigInteger, primary_key=True),
    required("id", Uuid),
    required("type", Text),
    required("actor", Json),
    required("payload", Json),
    required("origin", Text, default="'engine'"),
    now(),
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
    required("id", Uuid),
    required("type", Text),
    required("actor", Json),
    Column("project_id", Uuid),
    Column("session_id", Uuid),
    required("payload", Json),
    Index("audit_by_type", "workspace_id", "type", "created_at", "position"),
    Index("audit_by_project", "project_id", "created_at", "position"),
)

handoffs = Table(
    "handoffs",
    metadata,
    own_id(),
    position(),
    required("workflow_id", Text),
    required("project_id", Uuid),
    required("session_id", Uuid),
    required("from_agent", Text),
    required("to_agent", Text),
    required("manual", Boolean),
    required("outcome", Text),
    Column("artifact_id", Text),
    Column("context", Json),
    required("status", Text, default="'offered'"),
    Column("decided_by", Json),
    Column("decided_at", Time),
    Column("note", Text),
    Column("completes", Uuid),
    Column("approval", Json),
    required("approvals", Json, default="'[]'"),
    required("revision", Integer, default="1"),
    # What `context` was before the first amendment.
    Column("offered_context", Json),
    *shared_by_offers_and_activations(),
    Column("verdict", Json),
    Column("replaced_by", Uuid),
    Column("expires_at", Time),
    Column("remind_at", Time),
    Column("traceparent", Text),
    search_text(),
    now(),
    now("updated_at"),
    session_is_the_projects(),
    one_of("status", Status),
    CheckConstraint("(status = 'offered') = (decided_by IS NULL)", name="decided_by_someone"),
    CheckConstraint("NOT manual OR verdict IS NULL", name="manual_is_not_judged"),
    UniqueConstraint("workflow_id"),
    unique_where(
        "one_pending_offer",
        "project_id",
        "to_agent",
        "scope",
        text(_PLACE_IN_SCOPE),
        where="status = 'offered'",
    ),
    unique_where("one_completing_offer", "completes", where="completes IS NOT NULL"),
    index_where(
        "handoffs_pending", "session_id", "to_agent", text("coalesce(task, '')"), where="status = 'offered'"
    ),
    index_where(
        "handoffs_dead_ends",
        "project_id",
        where=f"completes IS NOT NULL AND NOT dismissed AND status IN {tuple(map(str, UNACCEPTED))}",
    ),
    index_where(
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
    its_project(primary_key=True),
    Column("key", Text, primary_key=True),
    required("agent", Text),
)

# `domain.records.Activation` says what the columns mean.
activations = Table(
    "activations",
    metadata,
    own_id(),
    position(),
    required("workflow_id", Text),
    required("kind", Text),
    its_project(),
    Column("session_id", Uuid),
    Column("handoff_id", Uuid, ForeignKey("handoffs.id")),
    Column("agent", Text),
    Column("execution", Json),
    required("started_by", Json),
    required("on_behalf_of", Text),
    required("stage", Text),
    required("attempt", Integer),
    Column("retried_by", Json),
    required("provision_failures", Integer),
    Column("last_error", Text),
    Column("ending", Text),
    Column("deadline", Time),
    # Until then, no worker begins another call to the engine for that attempt.
    Column("held_until", Time),
    Column("held_attempt", Integer),
    # A direct start's.
    Column("context", Json),
    Column("output", Json),
    *shared_by_offers_and_activations(),
    *(required(name, Boolean) for name in ("open", "unanswered", "stopping", "replaced", "awaits_workflow")),
    now(),
    now("updated_at"),
    session_is_the_projects(),
    one_of("kind", Kind),
    one_of("stage", Stage),
    CheckConstraint("(kind = 'agent') = (agent IS NOT NULL)", name="agent_is_named"),
    CheckConstraint("stage <> 'failed' OR last_error IS NOT NULL", name="failure_is_visible"),
    unique_where("one_activation_for_a_workflow", "workflow_id", where="NOT replaced"),
    unique_where("one_live_activation", "project_id", "agent", "scope", text(_PLACE_IN_SCOPE), where=_LIVE),
    Index("activations_by_session", "session_id", "position"),
    Index("activations_by_agent", "project_id", "agent", "created_at"),
    index_where("activations_live", "session_id", "agent", text("coalesce(task, '')"), where=_LIVE),
    Index("activations_by_handoff", "handoff_id"),
    index_where("activations_by_stage", "stage", where="stage <> 'completed'"),
    index_where("activations_open", "project_id", where="open"),
    index_where(
        "activations_failed", "project_id", where="stage = 'failed' AND NOT replaced AND NOT dismissed"
    ),
    index_where("activations_by_deadline", "deadline", where="stage = 'active' AND deadline IS NOT NULL"),
)

# What each of the engine's offer requests came to, so that a rerun finds its own outcome.
offer_requests = Table(
    "offer_requests",
    metadata,
    own_id(),
    Column("handoff_id", Uuid, ForeignKey("handoffs.id", ondelete="CASCADE")),
    # A refusal's, so that it can be erased with its session.
    Column("session_id", Uuid),
    Column("outcome", Text),
    Column("verdict", Json),
    Column("refusal", Json),
    now(),
    CheckConstraint("(handoff_id IS NULL) <> (refusal IS NULL)", name="offer_or_refusal"),
    Index("offer_requests_by_handoff", "handoff_id"),
    index_where("offer_requests_refused", "session_id", where="session_id IS NOT NULL"),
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
    required("fingerprint", Text),
    required("result", Json),
    # The session in the request's path, or else what the request made. The answer is erased with that.
    Column("about", Uuid),
    now(),
    Index("idempotency_keys_about", "about"),
)

# Workflows that have not yet been told of a change.
outbox = Table(
    "outbox",
    metadata,
    Column("workflow_id", Text, primary_key=True),
    required("token", Uuid),
    required("urgent", Boolean),
    now("queued_at"),
    now(),
    Index("outbox_in_order", text("urgent DESC"), "queued_at"),
)

# `destination` is the name of a [[notify]] variable, never its URL. Null is the webhook.
notifications = queue("notifications", Column("destination", Text))
engine_stops = queue("engine_stops")

project_repositories = Table(
    "project_repositories",
    metadata,
    its_project(primary_key=True),
    required("provider", Text),
    required("origin", Text),
    required("external_id", Text),
    required("url", Text),
    Column("default_branch", Text),
    required("provisioned_by", Text),
    now(),
    one_of("provider", Provider),
    one_of("origin", ["created", "adopted"]),
    CheckConstraint("provider <> 'local' OR default_branch IS NOT NULL", name="local_has_a_branch"),
    unique_where("one_project_per_local_repository", text("md5(url)"), where="provider = 'local'"),
)

project_git_connections = Table(
    "project_git_connections",
    metadata,
    its_project(primary_key=True),
    Column("provider", Text, primary_key=True),
    required("connected_by", Text),
    now(),
    one_of("provider", [Provider.GITHUB, Provider.GITLAB]),
)

repo_bootstraps = Table(
    "repo_bootstraps",
    metadata,
    its_project(primary_key=True),
    required("status", Text),
    required("steps", Json),
    required("attempts", Integer),
    Column("last_error", Text),
    # `forgotten`: an adopted repository was dropped, and nothing has been tried since.
    one_of("status", ["retrying", "failed", "done", "forgotten"]),
)

# A rule's id is that of the event which states it.
business_rules = Table(
    "business_rules",
    metadata,
    own_id(),
    position(),
    its_project(),
    required("title", Text),
    # Its rows in `story_rules`, which only ever grow. Counting them anew would hold the project's lock.
    Column("story_count", Integer, nullable=False, server_default="0"),
    Index("business_rules_by_project", "project_id", "position"),
    Index("business_rules_by_coverage", "project_id", "story_count", "position"),
)

stories = Table(
    "stories",
    metadata,
    own_id(),
    required("project_id", Uuid),
    required("session_id", Uuid),
    required("title", Text),
    now(),
    session_is_the_projects(),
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
    its_project(primary_key=True),
    Column("version", Integer, primary_key=True),
    required("modules", Json),
    now(),
)

# One-time sign-in links that have been spent.
spent_logins = Table("spent_logins", metadata, own_id(), required("expires_at", Time))
