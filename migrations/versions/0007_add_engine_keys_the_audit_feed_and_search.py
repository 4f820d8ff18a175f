"""Add engine keys, the audit feed and search, and what erasing needs."""

import re
import unicodedata

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"

_Time = sa.DateTime(timezone=True)
_TRIGRAMS = (
    "array_to_tsvector(array_remove(string_to_array(regexp_replace("
    "repeat(rpad({0}, length({0}) + 3 - mod(length({0}) + 2, 3)), 3),"
    r" '...', E'\\&\t', 'g'), E'\t'), ''))"
).format("search_text")
_BATCH = 2000


def upgrade() -> None:
    for table in ("workspaces", "workspace_members", "project_members"):
        op.add_column(table, sa.Column("position", sa.BigInteger, sa.Identity(), nullable=False))
    _engine_keys()
    _audit()
    _search()
    _erasing()


def _engine_keys() -> None:
    op.create_table(
        "engine_keys",
        sa.Column("id", sa.Uuid, primary_key=True),
        sa.Column("position", sa.BigInteger, sa.Identity(), nullable=False),
        sa.Column("project_id", sa.Uuid, sa.ForeignKey("projects.id"), nullable=False),
        *(sa.Column(name, sa.Text, nullable=False) for name in ("name", "digest", "created_by")),
        sa.Column("created_at", _Time, nullable=False, server_default=sa.text("clock_timestamp()")),
        sa.UniqueConstraint("digest"),
    )
    op.add_column("sessions", sa.Column("key", sa.Text))
    _create(
        "INDEX engine_keys_by_project ON engine_keys (project_id, position)",
        "UNIQUE INDEX one_open_session_for_a_key ON sessions (project_id, key)"
        " WHERE key IS NOT NULL AND status = 'active'",
    )


def _audit() -> None:
    op.create_table(
        "audit",
        sa.Column("workspace_id", sa.Uuid, primary_key=True),
        sa.Column("created_at", _Time, primary_key=True),
        sa.Column("position", sa.BigInteger, sa.Identity(), primary_key=True),
        sa.Column("id", sa.Uuid, nullable=False),
        sa.Column("type", sa.Text, nullable=False),
        sa.Column("actor", sa.JSON, nullable=False),
        sa.Column("project_id", sa.Uuid),
        sa.Column("session_id", sa.Uuid),
        sa.Column("payload", sa.JSON, nullable=False),
    )
    op.execute("""
        INSERT INTO audit (workspace_id, created_at, id, type, actor, project_id, session_id, payload)
        SELECT workspace_id, e.created_at, e.id, type, actor, project_id, session_id, payload
        FROM events e JOIN sessions s ON s.id = session_id JOIN projects p ON p.id = project_id
        WHERE origin = 'handoff' ORDER BY e.created_at, seq
    """)
    _create(
        "INDEX audit_by_type ON audit (workspace_id, type, created_at, position)",
        "INDEX audit_by_project ON audit (project_id, created_at, position)",
    )


def _search() -> None:
    for table in ("sessions", "handoffs"):
        op.add_column(table, sa.Column("search_text", sa.Text, nullable=False, server_default=""))
    place = "sessions s JOIN projects p ON p.id = s.project_id"
    _fill_search_text("sessions", f"SELECT s.id, p.name, s.name FROM {place}")
    _fill_search_text(
        "handoffs",
        "SELECT h.id, p.name, s.name, from_agent, to_agent, artifact_id, task, note"
        f" FROM {place} JOIN handoffs h ON h.session_id = s.id",
    )
    _create(
        "INDEX handoffs_by_age ON handoffs (created_at, position)",
        "INDEX handoffs_in_project ON handoffs (project_id, position)",
        "INDEX handoffs_by_target ON handoffs (to_agent, position)",
        "INDEX handoffs_by_source ON handoffs (from_agent, position)",
        "INDEX handoffs_by_decider ON handoffs ((decided_by ->> 'id'), position)",
        f"INDEX handoffs_by_text ON handoffs USING gin ({_TRIGRAMS}) WITH (gin_pending_list_limit = 64)",
        "INDEX activations_by_stage ON activations (stage) WHERE stage <> 'completed'",
    )


def _fill_search_text(table: str, texts: str) -> None:
    def folded(text: str) -> str:
        plain = unicodedata.normalize("NFKC", unicodedata.normalize("NFKD", text.strip()).casefold())
        return re.sub(r"[\s_-]+", "-", plain)

    fill = sa.text(
        f"UPDATE {table} SET search_text = text"
        " FROM unnest(CAST(:ids AS uuid[]), CAST(:texts AS text[])) AS given(owner, text) WHERE id = owner"
    )
    connection = op.get_bind()
    for rows in connection.execute(sa.text(texts).execution_options(yield_per=_BATCH)).partitions():
        lines = ["".join(f"{folded(each)}\n" for each in row[1:] if each) for row in rows]
        connection.execute(fill, {"ids": [row[0] for row in rows], "texts": lines})


def _erasing() -> None:
    op.add_column("projects", sa.Column("deleted_at", _Time))
    op.add_column("projects", sa.Column("repository_to_erase", sa.Text))
    op.add_column("sessions", sa.Column("erased_at", _Time))
    op.add_column("offer_requests", sa.Column("session_id", sa.Uuid))
    op.add_column("idempotency_keys", sa.Column("about", sa.Uuid))
    op.execute("""
        UPDATE idempotency_keys SET about = coalesce(
            substring(replace(scope, '-', '') FROM '/sessions/[^/]*([0-9a-f]{32})'), result ->> 'id')::uuid
    """)
    for table, column, parent in (
        ("offer_requests", "handoff_id", "handoffs"),
        ("taken_signals", "handoff_id", "handoffs"),
        ("story_rules", "story_id", "stories"),
    ):
        op.drop_constraint(op.f(f"{table}_{column}_fkey"), table)
        op.create_foreign_key(None, table, parent, [column], ["id"], ondelete="CASCADE")
    _create(
        "INDEX projects_deleted ON projects (deleted_at) WHERE deleted_at IS NOT NULL",
        "INDEX sessions_to_erase ON sessions (closed_at) WHERE closed_at IS NOT NULL AND erased_at IS NULL",
        "INDEX activations_by_handoff ON activations (handoff_id)",
        "INDEX offer_requests_by_handoff ON offer_requests (handoff_id)",
        "INDEX offer_requests_refused ON offer_requests (session_id) WHERE session_id IS NOT NULL",
        "INDEX idempotency_keys_about ON idempotency_keys (about)",
        "INDEX stories_by_session ON stories (project_id, session_id)",
        "INDEX story_rules_by_story ON story_rules (story_id)",
    )


def _create(*indexes: str) -> None:
    for index in indexes:
        op.execute(f"CREATE {index}")
