import time
from dataclasses import replace
from types import SimpleNamespace

import pytest

from tests.chaos import invariants
from tests.chaos.faults import FAULTS
from tests.chaos.run import run_chaos
from tests.support.git import git
from tests.support.waiting import eventually
from tests.support.workflows import Workflow

DAMAGE = (
    *("gap in seq", "with the events", "someone else's", "repo_bootstraps", "not whole", "is lost"),
    *("no activation of it", "engine's log disagrees", "started again after its end"),
    *("with the endings", "neither runs nor has ended", "acknowledged end", "acknowledged report"),
    *("live at once", "never reached the engine", "was told to stop it", "caller that awaits"),
    *("no running workflow", "still costs a workflow", "changes are undelivered", "stops are undelivered"),
    *("acknowledged approvals", "fewer than two", "stored and was never", "and logged", "runs for nothing"),
)


@pytest.mark.timeout(600)
def test_nothing_is_lost_under_each_fault_and_the_check_notices_when_something_is(expendable):
    run = run_chaos(expendable, handoffs=72, faults=len(FAULTS), seed=1, long_spell=1)

    assert run.violations() == []
    assert (len(run.ledger.expected), set(run.faults)) == (72, set(FAULTS))

    damage_offers(expendable, run)
    damage_endings(expendable, run)
    eventually(lambda: any("stray" in each for each in invariants.unfollowed(expendable)))
    found = "\n".join([*run.violations(), *invariants.unfollowed(expendable)])
    assert [each for each in DAMAGE if each not in found] == []


def damage_offers(deployment, run):
    [door, *_] = deployment.sql(
        "SELECT handoff_id::text AS id, session_id, project_id::text FROM activations"
        " WHERE agent = 'dev-lead'"
    )
    deployment.sql(
        "DELETE FROM events WHERE session_id = %s AND type = 'handoff.accepted'", door["session_id"]
    )
    deployment.sql("""UPDATE handoffs SET decided_by = '{"id": "nobody"}' WHERE id = %s""", door["id"])
    deployment.sql("DELETE FROM repo_bootstraps WHERE project_id = %s", door["project_id"])
    git("-C", deployment.settings["repos_dir"] / door["project_id"], "branch", "-D", "qa")
    calls = deployment.engine.calls
    calls.append(replace(calls[0], headers={"idempotency-key": "another"}))
    del run.engine.taken[door["id"]]
    run.ledger.expected["never-stored"] = "active"


def damage_endings(deployment, run):
    for process in deployment.processes:  # They would mend some of it.
        process.crash()
    for statement in (
        "INSERT INTO events SELECT session_id, seq + 1000, id, type, actor, payload FROM events"
        " WHERE type = 'agent.completed'",
        "UPDATE activations SET output = NULL, updated_at = now() WHERE agent = 'writer'",
        "UPDATE activations SET stage = 'activating' WHERE agent = 'reviewer'",
        "UPDATE activations SET stage = 'completed' WHERE agent = 'ux-designer'",
        "UPDATE handoffs SET status = 'offered', decided_by = NULL WHERE status = 'superseded'",
        "UPDATE handoffs SET approvals = '[]'",
        "UPDATE activations SET stage = 'completed' WHERE agent = 'helper' AND stage = 'active'",
        "INSERT INTO outbox (workflow_id, token, urgent) VALUES ('left', gen_random_uuid(), false)",
        "INSERT INTO engine_stops (id, type, data) VALUES (gen_random_uuid(), 'stopped', '{}')",
    ):
        deployment.sql(statement)
    Workflow(SimpleNamespace(deployment=deployment, session_id=None), "stray").start()
    engine = deployment.engine
    ended = next(call for call in engine.calls if call.body["agent"] == "reviewer")
    engine.calls.append(replace(ended, at=time.monotonic() + 60))
    engine.stops.append(replace(ended, body=ended.body | {"reason": "stopped"}))
    run.engine.stopped.clear()
    run.ledger.direct.pop()
    run.ledger.awaited["never-started"] = run.ledger.wipes, "stopped"
