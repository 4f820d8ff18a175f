"""Keep an offer's approvals and amendments, and who asked for work in each session."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.add_column("handoffs", sa.Column("approval", sa.JSON))
    op.add_column("handoffs", sa.Column("approvals", sa.JSON, nullable=False, server_default="[]"))
    op.add_column("handoffs", sa.Column("revision", sa.Integer, nullable=False, server_default="1"))
    op.add_column("handoffs", sa.Column("offered_context", sa.JSON))
    op.execute(
        "UPDATE handoffs"
        " SET approvals = json_build_array(json_build_object('actor', decided_by, 'note', note))"
        " WHERE status = 'accepted' AND decided_by->>'kind' = 'user'"
    )
    op.execute(
        "CREATE INDEX handoffs_accepted ON handoffs (session_id, to_agent, from_agent, decided_at)"
        " WHERE status = 'accepted'"
    )

    op.create_table(
        "requesters",
        sa.Column("session_id", sa.Uuid, sa.ForeignKey("sessions.id"), primary_key=True),
        sa.Column("user_id", sa.Text, primary_key=True),
    )
    op.execute("""
        INSERT INTO requesters
        SELECT session_id, actor->>'id' FROM events WHERE type = 'handoff.offered' AND actor->>'kind' = 'user'
        UNION SELECT session_id, on_behalf_of FROM activations WHERE kind = 'agent' AND handoff_id IS NULL
    """)
