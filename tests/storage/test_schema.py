from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

import migrations
from store import version
from store.connecting import connect
from store.schema import metadata

# Everything that Postgres knows of the schema, checks and partial indexes included.
CATALOGUE = """
SELECT concat_ws(' ', table_name, column_name, data_type, is_nullable, column_default, is_identity)
  FROM information_schema.columns WHERE table_schema = 'public'
UNION SELECT concat_ws(' ', conname, pg_get_constraintdef(oid))
  FROM pg_constraint WHERE connamespace = 'public'::regnamespace
UNION SELECT indexdef FROM pg_indexes WHERE schemaname = 'public'
"""


def build(url, how):
    engine = connect(url)
    with engine.connect() as connection:
        how(connection)
        connection.commit()
        described = connection.exec_driver_sql(CATALOGUE).scalars().all()
    engine.dispose()
    return {line for line in described if "alembic_version" not in line}


def test_the_migrations_produce_the_declared_schema(servers):
    declared = build(servers.new_database(), metadata.create_all)
    assert build(servers.new_database(), migrations.upgrade) == declared
    assert any("one_pending_offer" in line for line in declared)


def test_the_version_that_the_code_needs_is_the_newest_migration():
    assert migrations.revisions()[0] == version.NEEDED


def test_two_migrations_at_once_both_succeed(servers, stack):
    url = servers.new_database()
    with ThreadPoolExecutor() as pool:
        runs = list(pool.map(lambda _: stack.run("migrate", database_url=url), range(2)))
    assert [run.returncode for run in runs] == [0, 0], [run.stderr for run in runs]


@pytest.mark.parametrize(
    ("statement", "constraint"),
    [
        ("UPDATE handoffs SET to_agent = 'qa'", "one_pending_offer"),
        ("UPDATE handoffs SET status = 'rejected'", "handoffs_decided_by_someone"),
        ("UPDATE handoffs SET session_id = gen_random_uuid()", "handoffs_project_id_session_id_fkey"),
        ("UPDATE activations SET agent = 'staff'", "one_live_activation"),
        ("UPDATE activations SET stage = 'failed'", "activations_failure_is_visible"),
        ("UPDATE sessions SET kind = 'execution'", "one_open_execution_session"),
        ("INSERT INTO project_repositories SELECT * FROM project_repositories", "project_repositories_pkey"),
        ("INSERT INTO repo_bootstraps SELECT * FROM repo_bootstraps", "repo_bootstraps_pkey"),
    ],
)
def test_the_invariants_are_constraints(project, statement, constraint):
    project.in_new_session()
    for target in ("staff", "arquiteto"):
        project.activate(target)
    for target in ("qa", "infra"):
        project.offer(target)

    with pytest.raises(psycopg.IntegrityError, match=constraint):
        project.deployment.sql(f"{statement} WHERE project_id = %s", project.id)
