"""The checks of what Handoff runs on."""

import shlex
import shutil
import tempfile
from collections.abc import Sequence
from contextlib import aclosing
from pathlib import Path

import aiohttp
from temporalio.service import RPCError, RPCStatusCode
from yarl import URL

from activities.outbound import FAILURES, Remote, describe_failure
from activities.volume import VOUCHER, Volume, path_of
from delivery import namespace
from operations import repositories
from operations.report import Finding, count, ok, problem, shortened, skipped
from service import connections
from service.settings import Settings
from store import diagnosis, version
from store.database import Database

_LEAST_FREE_BYTES = 100_000_000
_GATEWAY_ERRORS = (502, 503, 504)


async def database(database: Database) -> list[Finding]:
    found = await database.read(version.current)
    if wrong := connections.schema_problem(found):
        return [problem(wrong)]
    return [ok(f"PostgreSQL {await database.read(diagnosis.server_version)}, schema version {found}.")]


async def temporal(settings: Settings) -> list[Finding]:
    try:
        client = await connections.connect_temporal(settings)
        await namespace.identity(client)
    except (RPCError, RuntimeError) as error:
        advice = "Start Temporal or `handoff up`, or correct the setting. Decisions are kept meanwhile."
        if isinstance(error, RPCError) and error.status == RPCStatusCode.NOT_FOUND:
            advice = "Create the namespace and run `handoff migrate`, or correct HANDOFF_TEMPORAL_NAMESPACE."
        return [problem(str(connections.temporal_failure(settings, error)), advice)]
    reached = f"{settings.temporal_address}, namespace {settings.temporal_namespace}"
    try:
        missing = await namespace.missing_search_attributes(client)
    except RPCError as error:
        advice = "Check with Temporal's own tools that they are registered."
        unlisted = f"The search attributes cannot be checked: {error.message}"
        return [ok(f"{reached}."), problem(unlisted, advice)]
    if missing:
        advice = "No workflow starts without them. Run `handoff migrate`. If Temporal denies that: "
        advice += namespace.by_hand(client, missing)
        return [ok(f"{reached}."), problem(f"Search attributes are missing: {', '.join(missing)}.", advice)]
    return [ok(f"{reached}, with the search attributes.")]


async def workers(settings: Settings) -> list[Finding]:
    if polling := await namespace.workers(await connections.connect_temporal(settings)):
        return [ok(f"{count(len(polling), 'worker')} seen lately: {', '.join(polling)}.")]
    return [problem("No worker is running.", "Start `handoff worker`. Accepted handoffs wait for one.")]


async def engine(settings: Settings) -> list[Finding]:
    """A GET with no token, which can start nothing. So it cannot tell whether the engine takes ours."""
    if settings.engine_url is None:
        return [skipped("HANDOFF_ENGINE_URL")]
    url = URL(settings.engine_url).with_user(None)
    advice = "Start the engine, or correct HANDOFF_ENGINE_URL. Starts are retried until it is back."
    try:
        async with (
            aclosing(Remote(str(url), {}, aiohttp.ClientTimeout(total=5))) as remote,
            remote.request("GET") as response,
        ):
            if response.status in _GATEWAY_ERRORS:
                return [problem(f"{url.origin()} answers HTTP {response.status}.", advice)]
    except FAILURES as error:
        return [problem(f"{url.origin()} {describe_failure(error)}.", advice)]
    return [ok(f"{url.origin()} answers.")]


def repository_folder(folder: Path) -> list[Finding]:
    try:
        # The first provisioning makes the folder, so until then its parent is what counts.
        existing = next(each for each in (folder, *folder.parents) if each.exists())
        tempfile.TemporaryFile(dir=existing).close()
    except OSError as error:
        advice = "Let the workers' user write there, or correct HANDOFF_REPOS_DIR."
        return [problem(f"{folder} cannot be written: {error.strerror}.", advice)]
    free = shutil.disk_usage(existing).free
    if free < _LEAST_FREE_BYTES:
        return [problem(f"{folder} has only {free / 1e6:.0f} MB free.", "Make room on its disk.")]
    return [ok(f"{folder} can be written, and has {free / 1e9:.1f} GB free.")]


def repository_volume(volume: Volume, made: list[str]) -> list[Finding]:
    if not volume.is_away(made):
        return []
    folder, voucher = (shlex.quote(str(each)) for each in (volume.folder, volume.folder / VOUCHER))
    return [
        problem(
            f"The volume of {volume.folder} is not mounted, or was replaced, so no repository is made.",
            f"Mount it. If it is gone for good, go on here with `mkdir -p {folder} && touch {voucher}`.",
        )
    ]


def recorded_repositories(rows: Sequence[diagnosis.LocalRepository]) -> list[Finding]:
    lost = [
        problem(
            f"The repository of project {row.project_id} is not at {path}.",
            "Mount its volume, or copy it back from a backup. Handoff does not make it again.",
        )
        for row in rows
        if not repositories.is_at(path := path_of(row.url))
    ]
    return shortened(lost, len(lost))
