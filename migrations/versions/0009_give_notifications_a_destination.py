"""Give notifications a destination. Those that are queued have none, which means the webhook."""

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    op.add_column("notifications", sa.Column("destination", sa.Text))
