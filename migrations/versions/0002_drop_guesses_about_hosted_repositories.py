"""Drop guesses about hosted repositories"""

import re

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

_OWN_HOST = re.compile(r"(www\.)?gitlab\.com/", re.IGNORECASE)
# GitLab lets no project or subgroup have these names, so they can only begin a page.
_NAME = re.compile(r"([^/]+(?:/[^/]+)+?)(?:\.git)?(?:/(?:-|tree|blob|blame|commits|raw|wikis)(?:/.*)?)?")


def upgrade() -> None:
    op.alter_column("project_repositories", "default_branch", nullable=True)
    op.execute("UPDATE project_repositories SET default_branch = NULL WHERE provider <> 'local'")
    op.create_check_constraint(
        op.f("project_repositories_local_has_a_branch"),
        "project_repositories",
        "provider <> 'local' OR default_branch IS NOT NULL",
    )
    op.drop_constraint(op.f("repo_bootstraps_status"), "repo_bootstraps")
    op.create_check_constraint(
        op.f("repo_bootstraps_status"),
        "repo_bootstraps",
        "status IN ('retrying', 'failed', 'done', 'forgotten')",
    )
    _mend_gitlab_addresses()


def _mend_gitlab_addresses() -> None:
    """Only GitLab's names could have more than two parts, and so swallow a host or a page."""
    connection = op.get_bind()
    stored = sa.text("SELECT project_id, external_id FROM project_repositories WHERE provider = 'gitlab'")
    mend = sa.text("UPDATE project_repositories SET external_id = :name, url = :url WHERE project_id = :id")
    for project_id, external_id in connection.execute(stored).all():
        if (name := _certain_name(external_id)) and name != external_id:
            connection.execute(
                mend, {"name": name, "url": f"https://gitlab.com/{name}.git", "id": project_id}
            )


def _certain_name(stored: str) -> str | None:
    if host := _OWN_HOST.match(stored):
        stored = stored[host.end() :]
    elif "." in stored.partition("/")[0]:
        return None  # Another host, or a group with a dot in its name.
    found = _NAME.fullmatch(stored)
    return found[1] if found and "-" not in found[1].split("/") and not stored.startswith("groups/") else None
