"""What must hold after any run, checked against the database, the disk and the engine's own log."""

import asyncio
import re
import subprocess
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor

from temporalio.client import WorkflowFailureError
from temporalio.service import RPCError, RPCStatusCode

from tests.chaos.clients import REFUSED_ONCE
from tests.support.git import BOOTSTRAPPED, inspect
from workflows import claim

DOORS = ("arquiteto", "dev-lead")
ENDINGS = ("agent.completed", "agent.failed", "agent.stopped")
# A call that was on its way when its activation ended may arrive this much later.
IN_FLIGHT_SECONDS = 10


def handoffs(deployment):
    rows = deployment.sql(
        "SELECT h.id::text, h.project_id::text, h.workflow_id, to_agent, decided_by, approvals,"
        " coalesce(stage, status) AS state FROM handoffs h "
        " LEFT JOIN activations a ON a.handoff_id = h.id AND NOT replaced"
    )
    return {row["id"]: row for row in rows}


def activations(deployment):
    rows = deployment.sql(
        "SELECT id::text, handoff_id::text, session_id, agent, stage, ending, output, last_error"
        " FROM activations ORDER BY position"
    )
    return {row["id"]: row for row in rows}


def unsettled(deployment, ledger):
    found = handoffs(deployment)
    for id in found.keys() - ledger.expected.keys():
        yield f"handoff {id} was never acknowledged: a repeated request made a second one"
    for row in deployment.sql("SELECT id FROM activations WHERE handoff_id IS NULL AND open"):
        yield f"direct start {row['id']} is still under way"
    for id, state in ledger.expected.items():
        if id not in found:
            yield f"acknowledged offer {id} is lost"
        elif found[id]["state"] != state:
            yield f"handoff {id} is {found[id]['state']}, not {state}"
        elif id in ledger.deciders and found[id]["decided_by"]["id"] != ledger.deciders[id]:
            yield f"the acknowledged decision on {id} is someone else's"


def unfollowed(deployment):
    """Not among `violations`: a late delivery or the reconciler may unsettle this again for a moment."""

    async def running():
        listed = (await deployment.temporal()).list_workflows("ExecutionStatus = 'Running'")
        return {each.id async for each in listed}

    workflows = asyncio.run(running())
    of_handoffs = {row["workflow_id"]: row for row in handoffs(deployment).values()}
    for row in of_handoffs.values():
        is_open = row["state"] == "offered" or (row["state"], row["to_agent"]) == ("failed", REFUSED_ONCE)
        if is_open and row["workflow_id"] not in workflows:
            yield f"open handoff {row['id']} has no running workflow"
        if not is_open and row["workflow_id"] in workflows:
            yield f"handoff {row['id']} is {row['state']} and still costs a workflow"
    for id in (each for each in workflows if each not in of_handoffs and each != claim.ID):
        yield f"workflow {id} runs for nothing that is open"
    for queue, what in (("outbox", "changes"), ("engine_stops", "stops")):
        if left := deployment.sql(f"SELECT FROM {queue}"):
            yield f"{len(left)} {what} are undelivered"


def violations(deployment, ledger, engine):
    found, attempts = handoffs(deployment), activations(deployment)
    return [
        *unsettled(deployment, ledger),
        *_events(deployment, ledger, found, attempts),
        *_approvals(ledger, found),
        *_direct_starts(deployment, ledger, attempts),
        *_endings(deployment, ledger, attempts),
        *_scopes(deployment),
        *_awaited(deployment, ledger),
        *_repositories(deployment, found),
        *_starts(deployment, ledger, attempts, engine),
        *_stops(deployment, ledger, attempts, engine),
    ]


def _events(deployment, ledger, found, attempts):
    for row in deployment.sql("SELECT session_id FROM events GROUP BY 1 HAVING max(seq) <> count(*)"):
        yield f"session {row['session_id']} has a gap in seq"
    logged, lives = defaultdict(list), defaultdict(list)
    for row in deployment.sql(
        "SELECT type, payload->>'handoffId' AS id FROM events ORDER BY session_id, seq"
    ):
        logged[row["id"]].append(row["type"])
    for row in attempts.values():
        lives[row["handoff_id"]].append(_life_of(row))
    for id, row in found.items():
        if lives[id]:
            rest = " handoff.accepted( repository.provisioned)? " + " handoff.retried ".join(lives[id])
        else:
            rest = "" if row["state"] == "offered" else f" handoff.{row['state']}"
        first_approval = " handoff.approved" * (id in ledger.approvers)
        if not re.fullmatch("handoff.offered" + first_approval + rest, " ".join(logged[id])):
            yield f"handoff {id} is {row['state']} with the events {logged[id]}"


def _approvals(ledger, found):
    for id, approvers in ledger.approvers.items():
        if not (row := found.get(id)):
            continue
        kept = sorted(each["actor"]["id"] for each in row["approvals"])
        if kept != sorted(approvers):
            yield f"the acknowledged approvals of {id} are {sorted(approvers)}, and it has {kept}"
        if row["state"] not in ("offered", "rejected") and len(set(kept)) < 2:
            yield f"handoff {id} was accepted by fewer than two people"


def _direct_starts(deployment, ledger, attempts):
    stored = {id for id, row in attempts.items() if not row["handoff_id"]}
    for id in stored ^ ledger.direct:
        yield f"direct start {id} is {'stored and was never acknowledged' if id in stored else 'lost'}"
    logged, lives = defaultdict(list), defaultdict(list)
    for row in deployment.sql(
        "SELECT type, session_id FROM events"
        " WHERE type ^@ 'agent.' AND payload->>'handoffId' IS NULL ORDER BY session_id, seq"
    ):
        logged[row["session_id"]].append(row["type"])
    for row in (row for id, row in attempts.items() if id in stored):
        lives[row["session_id"]].append(_life_of(row))
    for session in lives.keys() | logged.keys():
        if not re.fullmatch(" ".join(lives[session]), " ".join(logged[session])):
            yield f"the direct starts in {session} lived {lives[session]} and logged {logged[session]}"


def _life_of(activation):
    """The events that it must have logged, as a pattern."""
    return {
        "active": "agent.activated",
        "completed": "agent.activated agent.completed",
        "stopped": "(agent.activated )?agent.stopped",
        "failed": "agent.activated agent.failed" if activation["ending"] else "agent.activation_failed",
    }.get(activation["stage"], "")


def _endings(deployment, ledger, attempts):
    logged = defaultdict(list)
    for row in deployment.sql(
        "SELECT type, payload->>'activationId' AS id FROM events WHERE type = ANY(%s)", list(ENDINGS)
    ):
        logged[row["id"]].append(row["type"])
    for id, row in attempts.items():
        if row["stage"] in ("provisioning", "activating"):
            yield f"activation {id} neither runs nor has ended"
        if logged[id] != [each for each in ENDINGS if _life_of(row).endswith(each)]:
            yield f"activation {id} is {row['stage']} with the endings {logged[id]}"
    for id, (stage, report, _) in ledger.endings.items():
        row = attempts.get(id, defaultdict(str))
        if row["stage"] != stage:
            yield f"the acknowledged end of {id} was {stage}, and it is {row['stage'] or 'gone'}"
        if not all(row[{"error": "last_error"}.get(name, name)] == said for name, said in report.items()):
            yield f"the acknowledged report of {id} is not kept"


def _scopes(deployment):
    """At any time in the run. An activation that has ended was last updated by its end."""
    for row in deployment.sql(
        "SELECT a.id, b.id AS other FROM activations a JOIN activations b USING (project_id, agent)"
        " WHERE a.position < b.position AND (a.scope = 'project' OR a.session_id = b.session_id)"
        " AND (a.scope <> 'task' OR a.task IS NOT DISTINCT FROM b.task)"
        " AND (a.stage NOT IN ('completed', 'failed', 'stopped') OR a.updated_at > b.created_at)"
    ):
        yield f"activations {row['id']} and {row['other']} were live at once in one scope"


def _awaited(deployment, ledger):
    async def outcome(client, workflow_id):
        try:
            return (await asyncio.wait_for(client.get_workflow_handle(workflow_id).result(), 5))["output"]
        except WorkflowFailureError as error:
            return getattr(error.cause, "type", repr(error.cause))
        except TimeoutError:
            return "nothing yet"
        except RPCError as error:
            if error.status != RPCStatusCode.NOT_FOUND:
                raise

    async def outcomes():
        client = await deployment.temporal()
        return {id: await outcome(client, id) for id in ledger.awaited}

    for id, got in asyncio.run(outcomes()).items():
        wipes, due = ledger.awaited[id]
        went_with_temporals_data = got is None and wipes != ledger.wipes
        if got != due and not went_with_temporals_data:
            yield f"the caller that awaits {id} gets {got}, not {due}"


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
    with ThreadPoolExecutor(4) as pool:
        whole = pool.map(_is_whole, (folder / project for project in once_each))
    yield from (
        f"repository {id} is not whole" for id, it_is in zip(once_each, whole, strict=True) if not it_is
    )


def _is_whole(repository):
    try:
        return inspect(repository) == BOOTSTRAPPED
    except subprocess.CalledProcessError:
        return False


def _starts(deployment, ledger, attempts, engine):
    """The engine runs a key once, so no id runs twice if each start goes under its activation's id."""
    for call in deployment.engine.calls:
        id, handoff = call.body["activationId"], call.body["handoffId"]
        if call.key != id or id not in attempts or attempts[id]["handoff_id"] != handoff:
            yield f"handoff {handoff} was started under the key {call.key}, which is no activation of it"
        if id in ledger.endings and call.at > ledger.endings[id][2] + IN_FLIGHT_SECONDS:
            yield f"activation {id} was started again after its end"
    refused = set(engine.refused_keys.values())
    for id, row in attempts.items():
        ran = id in engine.taken.get(row["handoff_id"] or id, ())
        if ran == (row["stage"] == "failed" and id in refused):
            yield f"activation {id} is {row['stage']} and the engine's log disagrees"
    for id in engine.called_too_early:
        yield f"the engine was called for {id} before its repository was there"


def _stops(deployment, ledger, attempts, engine):
    """A timeout that Postgres forgot has sent its stop, and the agent's report may then come in time."""
    stops, refused = deployment.engine.stops, set(engine.refused_keys.values())
    told = {call.body["activationId"] for call in stops}
    told -= {
        call.body["activationId"]
        for call in stops
        if call.body["reason"] == "timeout" and ledger.past.touches(call.at, call.at)
    }
    for id, row in attempts.items():
        ended_itself = row["ending"] == "reported" or id in refused
        is_owed = row["stage"] in ("stopped", "failed") and not ended_itself
        if is_owed and id not in engine.stopped:
            yield f"the stop that is owed for {id} never reached the engine"
        if id in told and not is_owed:
            yield f"activation {id} is {row['stage']}, and the engine was told to stop it"
