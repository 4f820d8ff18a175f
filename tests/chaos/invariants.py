"""What must hold after any run, checked against the database, the disk and the engine's own log."""

import asyncio
import subprocess
from collections import Counter, defaultdict

from tests.support.git import BOOTSTRAPPED, inspect

DOORS = ("arquiteto", "dev-lead")
STARTED = ["handoff.offered", "handoff.accepted"]


def handoffs(deployment):
    rows = deployment.sql(
        "SELECT h.id::text, h.project_id::text, h.workflow_id, to_agent, decided_by, attempt,"
        " coalesce(stage, status) AS state FROM handoffs h "
        " LEFT JOIN activations a ON a.handoff_id = h.id AND NOT replaced"
    )
    return {row["id"]: row for row in rows}


def unsettled(deployment, ledger):
    found = handoffs(deployment)
    for id in found.keys() - ledger.expected.keys():
        yield f"handoff {id} was never acknowledged: a repeated request made a second one"
    for id, state in ledger.expected.items():
        if id not in found:
            yield f"acknowledged offer {id} is lost"
        elif found[id]["state"] != state:
            yield f"handoff {id} is {found[id]['state']}, not {state}"
        elif id in ledger.deciders and found[id]["decided_by"]["id"] != ledger.deciders[id]:
            yield f"the acknowledged decision on {id} is someone else's"


def unfollowed(deployment):
    async def running():
        listed = (await deployment.temporal()).list_workflows("ExecutionStatus = 'Running'")
        return {each.id async for each in listed}

    workflows = asyncio.run(running())
    for row in handoffs(deployment).values():
        if row["state"] in ("offered", "failed") and row["workflow_id"] not in workflows:
            yield f"open handoff {row['id']} has no running workflow"
    if left := deployment.sql("SELECT FROM outbox"):
        yield f"{len(left)} changes are undelivered"


def violations(deployment, ledger, engine):
    found = handoffs(deployment)
    return [
        *unsettled(deployment, ledger),
        *unfollowed(deployment),
        *_events(deployment, found),
        *_repositories(deployment, found),
        *_engine_calls(deployment, found, engine),
    ]


def _events(deployment, found):
    for row in deployment.sql("SELECT session_id FROM events GROUP BY 1 HAVING max(seq) <> count(*)"):
        yield f"session {row['session_id']} has a gap in seq"
    logged = defaultdict(list)
    for row in deployment.sql(
        "SELECT type, payload->>'handoffId' AS id FROM events ORDER BY session_id, seq"
    ):
        logged[row["id"]].append(row["type"])
    for id, row in found.items():
        retries = ["agent.activation_failed", "handoff.retried"] * ((row["attempt"] or 1) - 1)
        expected = {
            "offered": ["handoff.offered"],
            "active": [*STARTED, *retries, "agent.activated"],
            "failed": [*STARTED, *retries, "agent.activation_failed"],
        }.get(row["state"], ["handoff.offered", f"handoff.{row['state']}"])
        if logged[id] not in (expected, [*STARTED, "repository.provisioned", *expected[2:]]):
            yield f"handoff {id} is {row['state']} with the events {logged[id]}"


def _repositories(deployment, found):
    once_each = Counter({row["project_id"] for row in found.values() if row["to_agent"] in DOORS})
    folder = deployment.settings["repos_dir"]
    provisioned = "events JOIN sessions s ON s.id = session_id WHERE type = 'repository.provisioned'"
    for source in ("project_repositories", "repo_bootstraps WHERE status = 'done'", provisioned):
        if (
            Counter(row["id"] for row in deployment.sql(f"SELECT project_id::text AS id FROM {source}"))
            != once_each
        ):
            yield f"not one for each project in {source}"
    if {path.name for path in folder.iterdir() if not path.name.startswith(".")} != once_each.keys():
        yield "not one folder for each project"
    for project in once_each:
        try:
            whole = inspect(folder / project) == BOOTSTRAPPED
        except subprocess.CalledProcessError:
            whole = False
        if not whole:
            yield f"repository {project} is not whole"


def _engine_calls(deployment, found, engine):
    keys = defaultdict(set)
    for call in deployment.engine.calls:
        keys[call.body["handoffId"]].add(call.key)
    for id, row in found.items():
        if len(keys[id]) != (row["attempt"] or 0):
            yield f"handoff {id} is {row['state']} and the engine got {len(keys[id])} keys for it"
        if (row["state"] == "active") != (id in engine.taken):
            yield f"handoff {id} is {row['state']} and the engine's log disagrees"
    if sum(map(len, keys.values())) != len(set().union(*keys.values())):
        yield "two activations shared a key"
    for id in engine.called_too_early:
        yield f"the engine was called for {id} before its repository was there"
