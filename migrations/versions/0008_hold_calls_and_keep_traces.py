"""Let a worker hold an activation's call to the engine, and keep an offer's trace."""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    op.add_column("activations", sa.Column("held_until", sa.DateTime(timezone=True)))
    op.add_column("activations", sa.Column("held_attempt", sa.Integer))
    op.add_column("handoffs", sa.Column("traceparent", sa.Text))
