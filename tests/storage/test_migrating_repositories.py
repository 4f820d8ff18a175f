from uuid import uuid4

from alembic import command

import migrations
from store.connecting import connect

MENDED = [
    "gitlab.com/acme/shop",
    "www.GitLab.com/acme/shop",
    "acme/shop/-/tree/main",
    "acme/shop/tree/main",
    "gitlab.com/acme/shop/-/blob/main/docs/a.md",
]
KEPT = ["acme/shop", "acme/team/shop", "git.example.com/acme/shop", "gitlab.com/acme", "gitlab.com/acme/-/x"]


def test_guessed_branches_are_dropped_and_only_certain_addresses_are_mended(servers):
    stored = [("gitlab", name, f"https://gitlab.com/{name}.git") for name in MENDED + KEPT]
    stored += [("github", "acme/shop", "https://github.com/acme/shop.git"), ("local", "a", "file:///a")]
    engine = connect(servers.new_database())
    with engine.connect() as connection:
        run, workspace = connection.exec_driver_sql, uuid4()
        command.upgrade(migrations.configure(connection), "0001")
        run("INSERT INTO workspaces (id, name) VALUES (%s, 'w')", (workspace,))
        for row in stored:
            run(
                "INSERT INTO projects (id, workspace_id, name) VALUES (%s, %s, 'p')",
                (id := uuid4(), workspace),
            )
            run(
                "INSERT INTO project_repositories VALUES (%s, %s, 'adopted', %s, %s, 'main', 'ann')",
                (id, *row),
            )

        migrations.upgrade(connection)

        columns = "provider, external_id, url, default_branch"
        found = run(f"SELECT {columns} FROM project_repositories ORDER BY created_at").all()
    engine.dispose()
    assert found == [
        *[("gitlab", "acme/shop", "https://gitlab.com/acme/shop.git", None)] * len(MENDED),
        *[(*row, None) for row in stored[len(MENDED) : -1]],
        ("local", "a", "file:///a", "main"),
    ]
