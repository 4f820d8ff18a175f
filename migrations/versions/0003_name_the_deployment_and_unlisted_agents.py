"""Give the deployment an identity, and each unlisted agent one spelling."""

import re
import unicodedata

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.create_table(
        "deployment",
        sa.Column("id", sa.Uuid, primary_key=True),
        sa.Column("copy", sa.Uuid, nullable=False),
        sa.Column("replaced", sa.Uuid),
    )
    # From the data, so that a backup taken before this revision is known for the same deployment.
    op.execute(
        "INSERT INTO deployment (id, copy) SELECT"
        " coalesce((SELECT id FROM workspaces ORDER BY created_at LIMIT 1), gen_random_uuid()),"
        " gen_random_uuid()"
    )

    unlisted = op.create_table(
        "unlisted_agents",
        sa.Column("project_id", sa.Uuid, sa.ForeignKey("projects.id"), primary_key=True),
        sa.Column("key", sa.Text, primary_key=True),
        sa.Column("agent", sa.Text, nullable=False),
    )
    # Of several spellings, the one that is at work or waits comes last, and stays.
    used = op.get_bind().exec_driver_sql(
        "SELECT h.project_id, to_agent FROM handoffs h LEFT JOIN jobs USING (id) GROUP BY 1, 2"
        " ORDER BY bool_or(live IS TRUE), bool_or(status = 'offered'), min(position) DESC"
    )
    spellings = {(project, _folded(agent)): agent for project, agent in used}
    op.bulk_insert(
        unlisted,
        [{"project_id": project, "key": key, "agent": agent} for (project, key), agent in spellings.items()],
    )


def _folded(agent: str) -> str:
    plain = unicodedata.normalize("NFKC", unicodedata.normalize("NFKD", agent.strip()).casefold())
    return re.sub(r"[\s_-]+", "-", plain)
