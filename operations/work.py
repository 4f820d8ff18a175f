"""The checks of the work itself: what is stuck, failed or undelivered."""

from collections.abc import Callable, Sequence
from datetime import timedelta

from domain import links
from domain.handoffs import Stage
from domain.progress import JobKind
from operations.report import MOST_LISTED, Finding, count, duration, ok, problem, shortened
from store import diagnosis, gauges
from store.transaction import Row, Tx

_NEEDS_A_WORKER = "See Temporal and Workers above, then the workers' logs."


def handoffs(tx: Tx, console_url: str, stuck_after: timedelta) -> list[Finding]:
    def unprovisioned(row: Row) -> Finding:
        return problem(
            f"Project {row.project_id} has no repository. {row.last_error}",
            f"Mend the folder, then provision it at {console_url}{links.provisioning_page(row.project_id)}",
        )

    now = gauges.read(tx)
    standing = f"{count(now['pending_offers'], 'offer')} waiting for a person"
    if now["pending_offers"]:
        standing += f" (the oldest for {duration(timedelta(seconds=now['oldest_pending_offer_seconds']))})"
    standing += f", {count(now['starts_under_way'], 'start')} under way."
    return [
        ok(standing),
        *_each(diagnosis.stuck_starts(tx, stuck_after, MOST_LISTED), _stuck),
        *_each(diagnosis.failed_starts(tx, MOST_LISTED), _failed),
        *_each(diagnosis.overdue_offers(tx, stuck_after, MOST_LISTED), _overdue),
        *_each(diagnosis.failed_provisioning(tx, MOST_LISTED), unprovisioned),
    ]


def _each(rows: Sequence[Row], describe: Callable[[Row], Finding]) -> list[Finding]:
    return shortened([describe(row) for row in rows], rows[0].total if rows else 0)


def _name(job: Row) -> str:
    if job.handoff_id:
        return f"Handoff {job.handoff_id} to {job.agent}"
    what = "Provisioning" if job.kind == JobKind.REPOSITORY else f"The start of {job.agent or job.kind}"
    return f"{what} in project {job.project_id}"


def _stuck(job: Row) -> Finding:
    if job.last_error is None:
        advice = f"Either the engine is slow, or no worker has it. Open {job.workflow_id} in the Temporal UI."
    elif job.stage == Stage.PROVISIONING:
        advice = "Mend the repository folder. Provisioning is retried by itself."
    else:
        advice = "Mend the engine (401 or 403: its service token differs). The start is retried by itself."
    return problem(
        f"{_name(job)} has been {job.stage} for {duration(job.age)}. {job.last_error or ''}".strip(), advice
    )


def _failed(job: Row) -> Finding:
    again = f"run `handoff retry {job.handoff_id}`" if job.handoff_id else "start it again"
    return problem(
        f"{_name(job)} failed {duration(job.age)} ago. {job.last_error}",
        f"Mend the cause and {again}, or close session {job.session_id} to give it up.",
    )


def _overdue(offer: Row) -> Finding:
    return problem(
        f"Handoff {offer.id} to {offer.to_agent} should have expired {duration(offer.age)} ago.",
        _NEEDS_A_WORKER,
    )


def changes(tx: Tx, stuck_after: timedelta) -> list[Finding]:
    late = _late(tx, "change", stuck_after)
    return [
        problem(f"{late} Nothing is lost.", _NEEDS_A_WORKER) if late else ok("None is late for Temporal.")
    ]


def notifications(tx: Tx, stuck_after: timedelta) -> list[Finding]:
    if not (late := _late(tx, "notification", stuck_after)):
        return [ok("None is late for the webhook.")]
    if error := diagnosis.last_webhook_error(tx):
        advice = "Mend the receiver at HANDOFF_WEBHOOK_URL. They are sent again by themselves."
        return [problem(f"{late} Last error: {error}.", advice)]
    return [problem(f"{late} None has been tried.", "Start a worker that has HANDOFF_WEBHOOK_URL set.")]


def _late(tx: Tx, noun: str, stuck_after: timedelta) -> str | None:
    now = gauges.read(tx)
    age = timedelta(seconds=now[f"oldest_undelivered_{noun}_seconds"])
    if age <= stuck_after:
        return None
    return f"{count(now[f'undelivered_{noun}s'], noun)} undelivered, the oldest for {duration(age)}."
