"""Create the schema"""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "idempotency_keys",
        sa.Column("scope", sa.Text(), nullable=False),
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("fingerprint", sa.Text(), nullable=False),
        sa.Column("result", sa.JSON(none_as_null=True), nullable=False),
        sa.Column(
            "created_at",
            sa.DateTime(timezone=True),
            server_default=sa.text("clock_timestamp()"),
            nullable=False,
        ),
        sa.PrimaryKeyConstraint("scope", "key", name=op.f("idempotency_keys_pkey")),
    )
    op.create_table(
        "notifications",
        sa.Column("id", sa.Uuid(), nullable=False),
        sa.Column("type", sa.Text(), nullable=False),
        sa.Column("data", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("attempts", sa.Integer(), server_default=sa.text("0"), nullable=False),
        sa.Column("last_error", sa.Text(), nullable=True),
        sa.Column(
            "due_at", sa.DateTime(timezone=True), server_default=sa.text("clock_timestamp()"), nullable=False
        ),
        sa.Column(
            "created_at",
            sa.DateTime(timezone=True),
            server_default=sa.text("clock_timestamp()"),
            nullable=False,
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("notifications_pkey")),
    )
    op.create_index("notifications_by_due", "notifications", ["due_at"], unique=False)
    op.create_table(
        "outbox",
        sa.Column("workflow_id", sa.Text(), nullable=False),
        sa.Column("token", sa.Uuid(), nullable=False),
        sa.Column("urgent", sa.Boolean(), nullable=False),
        sa.Column(
            "queued_at",
            sa.DateTime(timezone=True),
            server_default=sa.text("clock_timestamp()"),
            nullable=False,
        ),
        sa.Column(
            "created_at",
            sa.DateTime(timezone=True),
            server_default=sa.text("clock_timestamp()"),
            nullable=False,
        ),
        sa.PrimaryKeyConstraint("workflow_id", name=op.f("outbox_pkey")),
    )
    op.create_index(
        "outbox_in_order", "outbox", [sa.literal_column("urgent DESC"), "queued_at"], unique=False
    )
    op.create_table(
        "spent_logins",
        sa.Column("id", sa.Uuid(), nullable=False),
        sa.Column("expires_at", sa.DateTime(timezone=True), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("spent_logins_pkey")),
    )
    op.create_table(
        "workspaces",
        sa.Column("id", sa.Uuid(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column(
            "created_at",
            sa.DateTime(timezone=True),
            server_default=sa.text("clock_timestamp()"),
            nullable=False,
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("workspaces_pkey")),
    )
    op.create_table(
        "projects",
        sa.Column("id", sa.Uuid(), nullable=False),
        sa.Column("position", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("workspace_id", sa.Uuid(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("task_budget_micros", sa.BigInteger(), nullable=True),
        sa.Column(
            "created_at",
            sa.DateTime(timezone=True),
            server_default=sa.text("clock_timestamp()"),
            nullable=False,
        ),
        sa.ForeignKeyConstraint(["workspace_id"], ["workspaces.id"], name=op.f("projects_workspace_id_fkey")),
        sa.PrimaryKeyConstraint("id", name=op.f("projects_pkey")),
    )
    op.create_index("projects_by_workspace", "projects", ["workspace_id"], unique=False)
    op.create_table(
        "workspace_members",
        sa.Column("workspace_id", sa.Uuid(), nullable=False),
        sa.Column("user_id", sa.Text(), nullable=False),
        sa.Column("role", sa.Text(), nullable=False),
        sa.CheckConstraint(
            "role IN ('viewer', 'developer', 'maintainer', 'owner')", name=op.f("workspace_members_role")
        ),
        sa.ForeignKeyConstraint(
            ["workspace_id"], ["workspaces.id"], name=op.f("workspace_members_workspace_id_fkey")
        ),
        sa.PrimaryKeyConstraint("workspace_id", "user_id", name=op.f("workspace_members_pkey")),
    )
    op.create_index("workspace_members_by_user", "workspace_members", ["user_id"], unique=False)
    op.create_table(
        "business_rules",
        sa.Column("id", sa.Uuid(), nullable=False),
        sa.Column("position", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("project_id", sa.Uuid(), nullable=False),
        sa.Column("title", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["project_id"], ["projects.id"], name=op.f("business_rules_project_id_fkey")),
        sa.PrimaryKeyConstraint("id", name=op.f("business_rules_pkey")),
    )
    op.create_index("business_rules_by_project", "business_rules", ["project_id", "position"], unique=False)
    op.create_table(
        "module_maps",
        sa.Column("project_id", sa.Uuid(), nullable=False),
        sa.Column("version", sa.Integer(), nullable=False),
        sa.Column("modules", sa.JSON(none_as_null=True), nullable=False),
        sa.Column(
            "created_at",
            sa.DateTime(timezone=True),
            server_default=sa.text("clock_timestamp()"),
            nullable=False,
        ),
        sa.ForeignKeyConstraint(["project_id"], ["projects.id"], name=op.f("module_maps_project_id_fkey")),
        sa.PrimaryKeyConstraint("project_id", "version", name=op.f("module_maps_pkey")),
    )
    op.create_table(
        "project_git_connections",
        sa.Column("project_id", sa.Uuid(), nullable=False),
        sa.Column("provider", sa.Text(), nullable=False),
        sa.Column("connected_by", sa.Text(), nullable=False),
        sa.Column(
            "created_at",
            sa.DateTime(timezone=True),
            server_default=sa.text("clock_timestamp()"),
            nullable=False,
        ),
        sa.CheckConstraint("provider IN ('github', 'gitlab')", name=op.f("project_git_connections_provider")),
        sa.ForeignKeyConstraint(
            ["project_id"], ["projects.id"], name=op.f("project_git_connections_project_id_fkey")
        ),
        sa.PrimaryKeyConstraint("project_id", "provider", name=op.f("project_git_connections_pkey")),
    )
    op.create_table(
        "project_members",
        sa.Column("project_id", sa.Uuid(), nullable=False),
        sa.Column("user_id", sa.Text(), nullable=False),
        sa.Column("role", sa.Text(), nullable=False),
        sa.CheckConstraint(
            "role IN ('viewer', 'developer', 'maintainer', 'owner')", name=op.f("project_members_role")
        ),
        sa.ForeignKeyConstraint(
            ["project_id"], ["projects.id"], name=op.f("project_members_project_id_fkey")
        ),
        sa.PrimaryKeyConstraint("project_id", "user_id", name=op.f("project_members_pkey")),
    )
    op.create_index("project_members_by_user", "project_members", ["user_id"], unique=False)
    op.create_table(
        "project_repositories",
        sa.Column("project_id", sa.Uuid(), nullable=False),
        sa.Column("provider", sa.Text(), nullable=False),
        sa.Column("origin", sa.Text(), nullable=False),
        sa.Column("external_id", sa.Text(), nullable=False),
        sa.Column("url", sa.Text(), nullable=False),
        sa.Column("default_branch", sa.Text(), nullable=False),
        sa.Column("provisioned_by", sa.Text(), nullable=False),
        sa.Column(
            "created_at",
            sa.DateTime(timezone=True),
            server_default=sa.text("clock_timestamp()"),
            nullable=False,
        ),
        sa.CheckConstraint("origin IN ('created', 'adopted')", name=op.f("project_repositories_origin")),
        sa.CheckConstraint(
            "provider IN ('local', 'github', 'gitlab')", name=op.f("project_repositories_provider")
        ),
        sa.ForeignKeyConstraint(
            ["project_id"], ["projects.id"], name=op.f("project_repositories_project_id_fkey")
        ),
        sa.PrimaryKeyConstraint("project_id", name=op.f("project_repositories_pkey")),
    )
    op.create_index(
        "one_project_per_local_repository",
        "project_repositories",
        [sa.literal_column("md5(url)")],
        unique=True,
        postgresql_where=sa.text("provider = 'local'"),
    )
    op.create_table(
        "repo_bootstraps",
        sa.Column("project_id", sa.Uuid(), nullable=False),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("steps", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("attempts", sa.Integer(), nullable=False),
        sa.Column("last_error", sa.Text(), nullable=True),
        sa.CheckConstraint("status IN ('retrying', 'failed', 'done')", name=op.f("repo_bootstraps_status")),
        sa.ForeignKeyConstraint(
            ["project_id"], ["projects.id"], name=op.f("repo_bootstraps_project_id_fkey")
        ),
        sa.PrimaryKeyConstraint("project_id", name=op.f("repo_bootstraps_pkey")),
    )
    op.create_table(
        "sessions",
        sa.Column("id", sa.Uuid(), nullable=False),
        sa.Column("position", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("project_id", sa.Uuid(), nullable=False),
        sa.Column("name", sa.Text(), nullable=True),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("status", sa.Text(), server_default=sa.text("'active'"), nullable=False),
        sa.Column("created_by", sa.Text(), nullable=False),
        sa.Column(
            "created_at",
            sa.DateTime(timezone=True),
            server_default=sa.text("clock_timestamp()"),
            nullable=False,
        ),
        sa.Column("closed_at", sa.DateTime(timezone=True), nullable=True),
        sa.CheckConstraint("kind IN ('chat', 'execution')", name=op.f("sessions_kind")),
        sa.CheckConstraint("status IN ('active', 'closed')", name=op.f("sessions_status")),
        sa.ForeignKeyConstraint(["project_id"], ["projects.id"], name=op.f("sessions_project_id_fkey")),
        sa.PrimaryKeyConstraint("id", name=op.f("sessions_pkey")),
        sa.UniqueConstraint("project_id", "id", name=op.f("sessions_project_id_id_key")),
    )
    op.create_index(
        "one_open_execution_session",
        "sessions",
        ["project_id"],
        unique=True,
        postgresql_where=sa.text("kind = 'execution' AND status = 'active'"),
    )
    op.create_index("sessions_by_project", "sessions", ["project_id", "position"], unique=False)
    op.create_table(
        "events",
        sa.Column("session_id", sa.Uuid(), nullable=False),
        sa.Column("seq", sa.BigInteger(), nullable=False),
        sa.Column("id", sa.Uuid(), nullable=False),
        sa.Column("type", sa.Text(), nullable=False),
        sa.Column("actor", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("payload", sa.JSON(none_as_null=True), nullable=False),
        sa.Column(
            "created_at",
            sa.DateTime(timezone=True),
            server_default=sa.text("clock_timestamp()"),
            nullable=False,
        ),
        sa.CheckConstraint("seq >= 1", name=op.f("events_seq")),
        sa.ForeignKeyConstraint(["session_id"], ["sessions.id"], name=op.f("events_session_id_fkey")),
        sa.PrimaryKeyConstraint("session_id", "seq", name=op.f("events_pkey")),
    )
    op.create_index(
        "events_activations",
        "events",
        ["session_id", "seq"],
        unique=False,
        postgresql_where=sa.text("type = 'agent.activated'"),
    )
    op.create_table(
        "handoffs",
        sa.Column("id", sa.Uuid(), nullable=False),
        sa.Column("position", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("workflow_id", sa.Text(), nullable=False),
        sa.Column("project_id", sa.Uuid(), nullable=False),
        sa.Column("session_id", sa.Uuid(), nullable=False),
        sa.Column("from_agent", sa.Text(), nullable=False),
        sa.Column("to_agent", sa.Text(), nullable=False),
        sa.Column("manual", sa.Boolean(), nullable=False),
        sa.Column("outcome", sa.Text(), nullable=False),
        sa.Column("artifact_id", sa.Text(), nullable=True),
        sa.Column("context", sa.JSON(none_as_null=True), nullable=True),
        sa.Column("status", sa.Text(), server_default=sa.text("'offered'"), nullable=False),
        sa.Column("decided_by", sa.JSON(none_as_null=True), nullable=True),
        sa.Column("note", sa.Text(), nullable=True),
        sa.Column("verdict", sa.JSON(none_as_null=True), nullable=True),
        sa.Column("expires_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("remind_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column(
            "created_at",
            sa.DateTime(timezone=True),
            server_default=sa.text("clock_timestamp()"),
            nullable=False,
        ),
        sa.Column(
            "updated_at",
            sa.DateTime(timezone=True),
            server_default=sa.text("clock_timestamp()"),
            nullable=False,
        ),
        sa.CheckConstraint(
            "(status = 'offered') = (decided_by IS NULL)", name=op.f("handoffs_decided_by_someone")
        ),
        sa.CheckConstraint(
            "status IN ('offered', 'accepted', 'rejected', 'withdrawn', 'expired', 'superseded')",
            name=op.f("handoffs_status"),
        ),
        sa.CheckConstraint("NOT manual OR verdict IS NULL", name=op.f("handoffs_manual_is_not_judged")),
        sa.ForeignKeyConstraint(
            ["project_id", "session_id"],
            ["sessions.project_id", "sessions.id"],
            name=op.f("handoffs_project_id_session_id_fkey"),
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("handoffs_pkey")),
        sa.UniqueConstraint("workflow_id", name=op.f("handoffs_workflow_id_key")),
    )
    op.create_index("handoffs_by_position", "handoffs", ["position"], unique=False)
    op.create_index("handoffs_by_project", "handoffs", ["project_id", "to_agent"], unique=False)
    op.create_index("handoffs_by_session", "handoffs", ["session_id", "position"], unique=False)
    op.create_index("handoffs_by_status", "handoffs", ["status", "position"], unique=False)
    op.create_index(
        "one_pending_offer",
        "handoffs",
        ["project_id", "to_agent"],
        unique=True,
        postgresql_where=sa.text("status = 'offered'"),
    )
    op.create_table(
        "stories",
        sa.Column("id", sa.Uuid(), nullable=False),
        sa.Column("project_id", sa.Uuid(), nullable=False),
        sa.Column("session_id", sa.Uuid(), nullable=False),
        sa.Column("title", sa.Text(), nullable=False),
        sa.Column(
            "created_at",
            sa.DateTime(timezone=True),
            server_default=sa.text("clock_timestamp()"),
            nullable=False,
        ),
        sa.ForeignKeyConstraint(
            ["project_id", "session_id"],
            ["sessions.project_id", "sessions.id"],
            name=op.f("stories_project_id_session_id_fkey"),
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("stories_pkey")),
    )
    op.create_table(
        "jobs",
        sa.Column("id", sa.Uuid(), nullable=False),
        sa.Column("workflow_id", sa.Text(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("project_id", sa.Uuid(), nullable=False),
        sa.Column("session_id", sa.Uuid(), nullable=True),
        sa.Column("handoff_id", sa.Uuid(), nullable=True),
        sa.Column("agent", sa.Text(), nullable=True),
        sa.Column("execution", sa.JSON(none_as_null=True), nullable=True),
        sa.Column("actor", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("on_behalf_of", sa.Text(), nullable=False),
        sa.Column("stage", sa.Text(), nullable=False),
        sa.Column("generation", sa.Integer(), server_default=sa.text("1"), nullable=False),
        sa.Column("retried_by", sa.JSON(none_as_null=True), nullable=True),
        sa.Column("engine_key", sa.Uuid(), nullable=False),
        sa.Column("provision_failures", sa.Integer(), server_default=sa.text("0"), nullable=False),
        sa.Column("last_error", sa.Text(), nullable=True),
        sa.Column("live", sa.Boolean(), nullable=False),
        sa.Column("stopped", sa.Boolean(), server_default=sa.text("false"), nullable=False),
        sa.Column("revive", sa.Boolean(), server_default=sa.text("false"), nullable=False),
        sa.Column(
            "created_at",
            sa.DateTime(timezone=True),
            server_default=sa.text("clock_timestamp()"),
            nullable=False,
        ),
        sa.Column(
            "updated_at",
            sa.DateTime(timezone=True),
            server_default=sa.text("clock_timestamp()"),
            nullable=False,
        ),
        sa.CheckConstraint("(kind = 'agent') = (agent IS NOT NULL)", name=op.f("jobs_agent_is_named")),
        sa.CheckConstraint("kind IN ('agent', 'execution', 'repository')", name=op.f("jobs_kind")),
        sa.CheckConstraint(
            "stage <> 'failed' OR (last_error IS NOT NULL AND NOT live)", name=op.f("jobs_failure_is_visible")
        ),
        sa.CheckConstraint(
            "stage IN ('provisioning', 'activating', 'active', 'failed')", name=op.f("jobs_stage")
        ),
        sa.CheckConstraint("handoff_id = id", name=op.f("jobs_one_per_handoff")),
        sa.ForeignKeyConstraint(["handoff_id"], ["handoffs.id"], name=op.f("jobs_handoff_id_fkey")),
        sa.ForeignKeyConstraint(
            ["project_id", "session_id"],
            ["sessions.project_id", "sessions.id"],
            name=op.f("jobs_project_id_session_id_fkey"),
        ),
        sa.ForeignKeyConstraint(["project_id"], ["projects.id"], name=op.f("jobs_project_id_fkey")),
        sa.PrimaryKeyConstraint("id", name=op.f("jobs_pkey")),
        sa.UniqueConstraint("workflow_id", name=op.f("jobs_workflow_id_key")),
    )
    op.create_index("jobs_by_session", "jobs", ["session_id"], unique=False)
    op.create_index(
        "jobs_not_active",
        "jobs",
        ["stage", "project_id"],
        unique=False,
        postgresql_where=sa.text("stage <> 'active'"),
    )
    op.create_index(
        "one_live_activation", "jobs", ["project_id", "agent"], unique=True, postgresql_where=sa.text("live")
    )
    op.create_table(
        "offer_receipts",
        sa.Column("id", sa.Uuid(), nullable=False),
        sa.Column("handoff_id", sa.Uuid(), nullable=True),
        sa.Column("outcome", sa.Text(), nullable=True),
        sa.Column("verdict", sa.JSON(none_as_null=True), nullable=True),
        sa.Column("refusal", sa.JSON(none_as_null=True), nullable=True),
        sa.Column(
            "created_at",
            sa.DateTime(timezone=True),
            server_default=sa.text("clock_timestamp()"),
            nullable=False,
        ),
        sa.CheckConstraint(
            "(handoff_id IS NULL) <> (refusal IS NULL)", name=op.f("offer_receipts_offer_or_refusal")
        ),
        sa.ForeignKeyConstraint(["handoff_id"], ["handoffs.id"], name=op.f("offer_receipts_handoff_id_fkey")),
        sa.PrimaryKeyConstraint("id", name=op.f("offer_receipts_pkey")),
    )
    op.create_table(
        "signal_receipts",
        sa.Column("handoff_id", sa.Uuid(), nullable=False),
        sa.Column("key", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(
            ["handoff_id"], ["handoffs.id"], name=op.f("signal_receipts_handoff_id_fkey")
        ),
        sa.PrimaryKeyConstraint("handoff_id", "key", name=op.f("signal_receipts_pkey")),
    )
    op.create_table(
        "story_rules",
        sa.Column("rule_id", sa.Uuid(), nullable=False),
        sa.Column("story_id", sa.Uuid(), nullable=False),
        sa.ForeignKeyConstraint(["rule_id"], ["business_rules.id"], name=op.f("story_rules_rule_id_fkey")),
        sa.ForeignKeyConstraint(["story_id"], ["stories.id"], name=op.f("story_rules_story_id_fkey")),
        sa.PrimaryKeyConstraint("rule_id", "story_id", name=op.f("story_rules_pkey")),
    )
