"""The checks of the work itself: what is stuck, failed or undelivered."""

from collections.abc import Callable
from datetime import timedelta
from uuid import UUID

from domain import links
from domain.handoffs import Kind, Stage
from domain.records import Activation, HandoffRecord
from operations.report import MOST_LISTED, Finding, count, duration, ok, problem, shortened
from store import diagnosis, gauges
from store.queues import STOPS
from store.transaction import Tx

_NEEDS_A_WORKER = "See Temporal and Workers above, then the workers' logs."


def handoffs(tx: Tx, console_url: str, stuck_after: timedelta) -> list[Finding]:
    def unprovisioned(failed: tuple[UUID, str], _: str) -> Finding:
        return problem(
            f"Project {failed[0]} has no repository. {failed[1]}",
            f"Mend the folder, then provision it at {console_url}{links.provisioning_page(failed[0])}",
        )

    now = gauges.read(tx)
    standing = f"{count(now['pending_offers'], 'offer')} waiting for a person"
    if now["pending_offers"]:
        standing += f" (the oldest for {duration(timedelta(seconds=now['oldest_pending_offer_seconds']))})"
    standing += f", {count(now['starts_under_way'], 'start')} under way,"
    standing += f" {count(now['active_agents'], 'agent')} active."
    return [
        ok(standing),
        *_each(diagnosis.stuck_starts(tx, stuck_after, MOST_LISTED), _stuck),
        *_each(diagnosis.failed_starts(tx, MOST_LISTED), _failed),
        *_each(diagnosis.dead_ends(tx, MOST_LISTED), _dead_end),
        *_each(diagnosis.overdue_agents(tx, stuck_after, MOST_LISTED), _past_its_timeout),
        *_each(diagnosis.overdue_offers(tx, stuck_after, MOST_LISTED), _overdue),
        *_each(diagnosis.failed_provisioning(tx, MOST_LISTED), unprovisioned),
    ]


def _each[T](found: diagnosis.Oldest[T], describe: Callable[[T, str], Finding]) -> list[Finding]:
    oldest, total = found
    return shortened([describe(each, duration(age)) for each, age in oldest], total)


def _name(start: Activation) -> str:
    if start.handoff_id:
        return f"Handoff {start.handoff_id} to {start.agent}"
    what = "Provisioning" if start.kind == Kind.REPOSITORY else f"The start of {start.agent or start.kind}"
    return f"{what} in project {start.facts.project_id}"


def _stuck(start: Activation, age: str) -> Finding:
    if start.last_error is None:
        advice = (
            f"Either the engine is slow, or no worker has it. Open {start.workflow_id} in the Temporal UI."
        )
    elif start.stage == Stage.PROVISIONING:
        advice = "Mend the repository folder. Provisioning is retried by itself."
    else:
        advice = "Mend the engine (401 or 403: its service token differs). The start is retried by itself."
    return problem(
        f"{_name(start)} has been {start.stage} for {age}. {start.last_error or ''}".strip(), advice
    )


def _failed(start: Activation, age: str) -> Finding:
    if start.handoff_id:
        advice = f"run `handoff retry {start.handoff_id}`, or `handoff stop {start.handoff_id}` to give it up"
    elif start.agent:
        path = f"/projects/{start.facts.project_id}/sessions/{start.facts.session_id}/activations/{start.id}"
        advice = f"POST {path}/retry, or /stop to give it up"
    else:
        advice = f"start it again, or close session {start.facts.session_id} to give it up"
    return problem(
        f"{_name(start)} failed {age} ago. {(start.last_error or '')[:600]}", f"Mend the cause and {advice}."
    )


def _dead_end(offer: HandoffRecord, age: str) -> Finding:
    return problem(
        f"Handoff {offer.id} to {offer.to_agent} was {offer.status} {age} ago, and left nobody at work.",
        f"Hand the work on, or dismiss it with `handoff stop {offer.id}`.",
    )


def _past_its_timeout(start: Activation, age: str) -> Finding:
    return problem(f"{_name(start)} should have timed out {age} ago.", _NEEDS_A_WORKER)


def _overdue(offer: HandoffRecord, age: str) -> Finding:
    return problem(
        f"Handoff {offer.id} to {offer.to_agent} should have expired {age} ago.",
        _NEEDS_A_WORKER,
    )


def changes(tx: Tx, stuck_after: timedelta) -> list[Finding]:
    late = _late(tx, "change", stuck_after)
    return [
        problem(f"{late} Nothing is lost.", _NEEDS_A_WORKER) if late else ok("None is late for Temporal.")
    ]


def stops(tx: Tx, stuck_after: timedelta) -> list[Finding]:
    if not (late := _late(tx, "stop", stuck_after)):
        return [ok("None is late for the engine.")]
    if error := STOPS.last_error(tx):
        return [problem(f"{late} {error}", "Mend the engine: its agents may still run. They are sent again.")]
    return [problem(f"{late} None has been tried.", _NEEDS_A_WORKER)]


def _late(tx: Tx, noun: str, stuck_after: timedelta) -> str | None:
    now = gauges.read(tx)
    age = timedelta(seconds=now[f"oldest_undelivered_{noun}_seconds"])
    if age <= stuck_after:
        return None
    return f"{count(now[f'undelivered_{noun}s'], noun)} undelivered, the oldest for {duration(age)}."
