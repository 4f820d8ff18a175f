"""`handoff doctor`: runs every check that can run, whatever the others find."""

import asyncio
from collections.abc import Awaitable
from contextlib import closing
from datetime import timedelta

from activities.deadline import in_time
from activities.volume import Volume
from operations import notify_check, parts, settings_check, work
from operations.git_check import repositories_over_http
from operations.report import Finding, Findings, Level, problem, skipped
from service import connections, pipeline_file
from service.failure import Failure
from service.settings import Settings
from store import diagnosis, repositories
from store.database import DatabaseFault, DatabaseUnavailable

_PATIENCE_SECONDS = 15
_NEED_THE_DATABASE = ("Handoffs", "Changes", "Stops", "Notifications")


async def examine(stuck_after: timedelta, *, test_notifications: bool = False) -> Findings:
    settings, about_settings = settings_check.read()
    if settings is None:
        return {"Settings": about_settings}
    stored, temporal, engine, folder = await asyncio.gather(
        _examine_database(settings, stuck_after),
        _examine_temporal(settings),
        _guarded(parts.engine(settings)),
        _guarded(in_time(parts.repository_folder, settings.repositories)),
    )
    stored["Notifications"] += await notify_check.each_destination(
        pipeline_file.load(settings.pipeline), settings.public_url, send=test_notifications
    )
    return {
        "Settings": about_settings,
        "Database": stored.pop("Database"),
        **temporal,
        "Engine": engine,
        "Repositories": folder + stored.pop("Repositories", []),
        "Git": await _guarded(repositories_over_http(settings)),
        **stored,
    }


async def _examine_database(settings: Settings, stuck_after: timedelta) -> Findings:
    out_of_reach = {part: [skipped("the database")] for part in _NEED_THE_DATABASE}
    if settings.database_url is None:
        return {"Database": [skipped("HANDOFF_DATABASE_URL")], **out_of_reach}
    with closing(connections.open_database(settings)) as database:
        found = await _guarded(parts.database(database))
        if found[0].level != Level.OK:
            return {"Database": found, **out_of_reach}

        async def recorded_repositories() -> list[Finding]:
            rows = await database.read(diagnosis.local_repositories)
            made = await database.read(repositories.some_made)
            volume = Volume(settings.repositories, settings.home)
            away = await in_time(parts.repository_volume, volume, made)
            return away + await in_time(parts.recorded_repositories, tuple(rows))

        return {
            "Database": found,
            "Repositories": await _guarded(recorded_repositories()),
            "Handoffs": await _guarded(database.read(work.handoffs, settings.public_url, stuck_after)),
            "Changes": await _guarded(database.read(work.changes, stuck_after)),
            "Stops": await _guarded(database.read(work.stops, stuck_after)),
            "Notifications": await _guarded(database.read(notify_check.undelivered, stuck_after)),
        }


async def _examine_temporal(settings: Settings) -> Findings:
    if settings.temporal_address is None:
        return {"Temporal": [skipped("HANDOFF_TEMPORAL_ADDRESS")], "Workers": [skipped("Temporal")]}
    found = await _guarded(parts.temporal(settings))
    workers = await _guarded(parts.workers(settings)) if found[0].level == Level.OK else [skipped("Temporal")]
    return {"Temporal": found, "Workers": workers}


async def _guarded(check: Awaitable[list[Finding]]) -> list[Finding]:
    try:
        return await asyncio.wait_for(check, _PATIENCE_SECONDS)
    except (DatabaseUnavailable, DatabaseFault) as error:
        advice = "Start PostgreSQL or `handoff up`, or correct the setting. Workflows wait for it."
        return [problem(str(connections.database_failure(error)), advice)]
    except TimeoutError:
        advice = "Check the address, the network and the load."
        return [problem(f"No answer in {_PATIENCE_SECONDS} s.", advice)]
    except (Failure, OSError) as error:
        return [problem(str(error), "Correct the setting, or the file that it names.")]
    except Exception as error:
        # An unforeseen error's text could hold a secret.
        return [problem(f"The check broke with {type(error).__name__}.")]
