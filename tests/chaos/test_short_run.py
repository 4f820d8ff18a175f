from dataclasses import replace

import pytest

from tests.chaos.faults import VICTIMS
from tests.chaos.run import run_chaos
from tests.support.git import git


@pytest.mark.timeout(600)
def test_nothing_is_lost_when_each_part_is_killed_and_the_check_notices_when_something_is(expendable):
    run = run_chaos(expendable, handoffs=88, kills=len(VICTIMS), seed=1)

    assert run.violations() == []
    assert (len(run.ledger.expected), set(run.kills)) == (88, set(VICTIMS))

    [door, *_] = expendable.sql(
        "SELECT handoff_id::text AS id, session_id, project_id::text FROM activations"
        " WHERE agent = 'dev-lead'"
    )
    expendable.sql(
        "DELETE FROM events WHERE session_id = %s AND type = 'handoff.accepted'", door["session_id"]
    )
    expendable.sql("""UPDATE handoffs SET decided_by = '{"id": "nobody"}' WHERE id = %s""", door["id"])
    expendable.sql("DELETE FROM repo_bootstraps WHERE project_id = %s", door["project_id"])
    git("-C", expendable.settings["repos_dir"] / door["project_id"], "branch", "-D", "qa")
    expendable.engine.calls.append(
        replace(expendable.engine.calls[0], headers={"idempotency-key": "another"})
    )
    run.ledger.expected["never-stored"] = "active"

    found = "\n".join(run.violations())
    for damage in (
        "gap in seq",
        "with the events",
        "someone else's",
        "repo_bootstraps",
        "not whole",
        "keys",
        "is lost",
    ):
        assert damage in found
