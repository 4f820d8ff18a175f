"""Turn jobs into activations: one for each key that the engine is given."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"

_TABLES = {"jobs": "activations", "offer_receipts": "offer_requests", "signal_receipts": "taken_signals"}
_COLUMNS = {"generation": "attempt", "actor": "started_by", "revive": "awaits_workflow"}


def upgrade() -> None:
    op.drop_constraint(op.f("jobs_one_per_handoff"), "jobs")
    op.drop_constraint(op.f("jobs_workflow_id_key"), "jobs")
    for old, new in _COLUMNS.items():
        op.alter_column("jobs", old, new_column_name=new)
    for name in ("awaits_retry", "unanswered", "replaced"):
        op.add_column("jobs", sa.Column(name, sa.Boolean, nullable=False, server_default="false"))
    op.execute("""
        UPDATE jobs SET id = engine_key,
            unanswered = stage = 'failed' AND last_error NOT LIKE 'The engine refused%',
            awaits_retry = stage = 'failed' AND handoff_id IS NOT NULL AND NOT stopped
                AND session_id IN (SELECT id FROM sessions WHERE status = 'active')
    """)
    op.drop_column("jobs", "engine_key")
    op.drop_column("jobs", "stopped")
    op.drop_index("jobs_not_active")
    op.execute("ALTER INDEX jobs_by_session RENAME TO activations_by_session")

    for old, new in _TABLES.items():
        op.rename_table(old, new)
        named = f"SELECT conname FROM pg_constraint WHERE conrelid = '{new}'::regclass"
        for name in op.get_bind().exec_driver_sql(named).scalars().all():
            if name.startswith(old):
                op.execute(f"ALTER TABLE {new} RENAME CONSTRAINT {name} TO {name.replace(old, new, 1)}")
    # From version 18 on, NOT NULL is a constraint that is named after its column.
    for new in _COLUMNS.values():
        op.execute(f"ALTER TABLE activations ALTER {new} DROP NOT NULL")
        op.execute(f"ALTER TABLE activations ALTER {new} SET NOT NULL")
    for name in (
        "attempt",
        "provision_failures",
        "awaits_workflow",
        "awaits_retry",
        "unanswered",
        "replaced",
    ):
        op.alter_column("activations", name, server_default=None)

    op.execute(
        "CREATE UNIQUE INDEX one_activation_for_a_workflow ON activations (workflow_id) WHERE NOT replaced"
    )
    op.execute("CREATE INDEX activations_by_agent ON activations (project_id, agent, created_at)")
    op.execute(
        "CREATE INDEX activations_unsettled ON activations (stage, project_id)"
        " WHERE stage IN ('provisioning', 'activating', 'failed') AND NOT replaced"
    )

    op.add_column("handoffs", sa.Column("replaced_by", sa.Uuid))
    # Materialized, because Postgres's JSON operators refuse the NULs that the engine's events may hold.
    op.execute("""
        WITH logged AS MATERIALIZED (SELECT payload FROM events WHERE type = 'handoff.superseded')
        UPDATE handoffs SET replaced_by = (payload->>'substitutaId')::uuid
        FROM logged WHERE id = (payload->>'handoffId')::uuid
    """)
