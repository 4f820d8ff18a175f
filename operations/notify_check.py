"""The checks of the pipeline's [[notify]] destinations."""

import asyncio
from datetime import timedelta

from domain.pipeline import Pipeline, folded
from operations.report import Finding, Level, count, duration, ok, problem
from service import destinations
from service.failure import Failure
from store import projects, queues
from store.transaction import Tx

_TEST = ("test", "Handoff: a test", "The command handoff doctor sent this. Nothing needs doing.")


async def each_destination(pipeline: Pipeline, console_url: str, *, send: bool) -> list[Finding]:
    if send and not pipeline.destinations:
        return [problem("No test message was sent.", "Add a [[notify]] section to the pipeline file.")]
    return await asyncio.gather(*(_destination(each, console_url, send) for each in pipeline.destinations))


async def _destination(variable: str, console_url: str, send: bool) -> Finding:
    if not (send or destinations.is_set(variable)):
        return Finding(Level.NOTE, f"{variable} is not set here.", "Every worker needs it. An API does not.")
    try:
        destination = destinations.load(variable)
    except Failure as failure:
        return problem(str(failure), "Correct it. No worker starts like this.")
    name = f"{variable} ({destination.service_name})"
    if not send:
        return ok(f"{name} is a valid URL. --test-notifications sends it a message.")
    if error := await destination.send(*_TEST, console_url):
        return problem(f"The test message to {name} failed: {error}.", _try_it(variable))
    return ok(f"{name} took a test message.")


def _try_it(variable: str) -> str:
    return f'`apprise -vv -b test "${variable}"` shows the service\'s own words.'


def undelivered(tx: Tx, stuck_after: timedelta) -> list[Finding]:
    late = [_late(tx, backlog) for backlog in queues.backlogs(tx) if backlog.age > stuck_after]
    return (late or [ok("None is late.")]) + _unknown_projects(tx)


def _late(tx: Tx, backlog: queues.Backlog) -> Finding:
    name = backlog.destination
    late = f"{count(backlog.size, 'notification')} undelivered, the oldest for {duration(backlog.age)}."
    late = f"{name}: {late}" if name else late
    if name and name not in tx.pipeline.destinations:
        advice = "Put its [[notify]] back to have them sent. Otherwise they are dropped after 7 days."
        return Finding(Level.NOTE, f"{late} The pipeline no longer has that destination.", advice)
    variable = name or "HANDOFF_WEBHOOK_URL"
    if error := (queues.to_people(name) if name else queues.NOTIFICATIONS).last_error(tx):
        advice = f"Mend the receiver at {variable}. They are sent again by themselves."
        return problem(f"{late} Last error: {error}.", f"{advice} {_try_it(name)}" if name else advice)
    return problem(f"{late} None has been tried.", f"Start a worker that has {variable} set.")


def _unknown_projects(tx: Tx) -> list[Finding]:
    named = dict.fromkeys(each for rule in tx.pipeline.notify for each in rule.projects or ())
    known = {folded(str(key)) for row in projects.names(tx) for key in row} if named else set()
    return [
        Finding(Level.NOTE, f"[[notify]] names the project {each!r}, and there is none of that name or id.")
        for each in named
        if folded(each) not in known
    ]
