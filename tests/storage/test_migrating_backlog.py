from uuid import uuid4

from alembic import command

import migrations
from store.connecting import connect


def test_each_stored_rule_gets_the_number_of_its_stories(servers):
    engine = connect(servers.new_database())
    with engine.connect() as connection:
        run, place = connection.exec_driver_sql, uuid4()
        command.upgrade(migrations.configure(connection), "0009")
        run("SET session_replication_role = replica")  # The project and the stories themselves do not matter.
        for stories in (2, 0, 1):
            rule = uuid4()
            run("INSERT INTO business_rules (id, project_id, title) VALUES (%s, %s, 'r')", (rule, place))
            for _ in range(stories):
                run("INSERT INTO story_rules VALUES (%s, %s)", (rule, uuid4()))

        migrations.upgrade(connection)

        found = run("SELECT story_count FROM business_rules ORDER BY position").scalars().all()
    engine.dispose()
    assert found == [2, 0, 1]
