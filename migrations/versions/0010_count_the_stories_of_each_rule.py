"""Keep with each rule how many stories cite it, which every automatic accept asks."""

import sqlalchemy as sa
from alembic import op

revision = "0010"
down_revision = "0009"


def upgrade() -> None:
    op.add_column("business_rules", sa.Column("story_count", sa.Integer, nullable=False, server_default="0"))
    op.execute("""
        UPDATE business_rules SET story_count = cited.count
        FROM (SELECT rule_id, count(*) FROM story_rules GROUP BY rule_id) cited WHERE rule_id = id
    """)
    op.create_index("business_rules_by_coverage", "business_rules", ["project_id", "story_count", "position"])
