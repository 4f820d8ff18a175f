"""The worker: workflows, activities, the reconciler and housekeeping."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from contextlib import aclosing, suppress
from datetime import timedelta
from functools import partial
from importlib.metadata import version
from pathlib import Path

from temporalio.common import WorkerDeploymentVersion
from temporalio.worker import (
    FixedSizeSlotSupplier,
    UnsandboxedWorkflowRunner,
    Worker,
    WorkerDeploymentConfig,
    WorkerTuner,
)

from activities import git
from activities.activating import Activator
from activities.deadline import in_time
from activities.engine import STOP_SECONDS, Engine
from activities.erasing import Eraser
from activities.steps import Steps, as_activities
from activities.stopping import tell_to_stop
from activities.volume import Volume
from delivery import people
from delivery.reconciler import Reconciler
from delivery.sending import drain
from delivery.webhooks import Notifier
from domain.workflows import TASK_QUEUE
from service import destinations, home
from service.failure import Failure
from service.lifetime import Part
from service.settings import Settings
from service.slots import Slots, fit_to_the_loop
from service.wiring import Wiring
from store.queues import STOPS
from workflows.claim import ClaimWorkflow
from workflows.handoff import DirectStartWorkflow, HandoffWorkflow

GRACE = timedelta(seconds=5)
_FIRST_LOOK_SECONDS = 2


def open_engine(settings: Settings) -> Engine:
    return Engine(
        settings.required("engine_url"),
        settings.service_token_header,
        settings.sent_to_the_engine,
        settings.engine_timeout_seconds,
    )


def build_worker(wiring: Wiring, activator: Activator, volume: Volume, tuner: WorkerTuner) -> Worker:
    settings, client, database = wiring.settings, wiring.client, wiring.database
    return Worker(
        client,
        task_queue=TASK_QUEUE,
        workflows=[HandoffWorkflow, DirectStartWorkflow, ClaimWorkflow],
        activities=as_activities(
            Steps(
                database,
                volume,
                activator,
                settings.required("signal_secret"),
                settings.provisioning_wait_seconds,
            )
        ),
        # The sandbox imports modules anew for each run. The import rules and sandboxed replay tests stand in.
        workflow_runner=UnsandboxedWorkflowRunner(),
        # Left to itself, the SDK spends a second of each start hashing every loaded module for a build id.
        deployment_config=WorkerDeploymentConfig(
            WorkerDeploymentVersion("handoff", version("handoff")), use_worker_versioning=False
        ),
        # Each takes some 100 kB, and one that was dropped is replayed in milliseconds.
        max_cached_workflows=40,
        tuner=tuner,
        # They share the GIL, so more would only take memory.
        workflow_task_executor=ThreadPoolExecutor(2, "workflows"),
        # How long a dead worker's workflows wait for it before another takes them.
        sticky_queue_schedule_to_start_timeout=timedelta(seconds=2),
        max_heartbeat_throttle_interval=timedelta(seconds=1),
        graceful_shutdown_timeout=GRACE,
        on_fatal_error=wiring.dispatcher.end_eager_starts,
    )


async def run_worker(wiring: Wiring) -> None:
    settings = wiring.settings
    if settings.repos_dir is None:  # Then the repositories go into the home.
        with suppress(Failure, OSError):  # In a container, the home may be read-only or another user's.
            home.make_private(settings.home)
    volume = Volume(settings.repositories, settings.home)
    with suppress(TimeoutError):  # Most work needs no repository, so none waits for a folder that hangs.
        await asyncio.wait_for(in_time(volume.note_unless_replaced), _FIRST_LOOK_SECONDS)
    # A call that hangs costs only a socket, so there is room for many projects' at once.
    workflow_slots, activity_slots = slots = Slots(32), Slots(1000)
    tuner = WorkerTuner.create_composite(
        workflow_supplier=workflow_slots,
        activity_supplier=activity_slots,
        local_activity_supplier=FixedSizeSlotSupplier(100),
        nexus_supplier=FixedSizeSlotSupplier(1),
    )
    async with (
        aclosing(open_engine(settings)) as engine,
        aclosing(Activator(wiring.database, engine)) as activator,
        build_worker(wiring, activator, volume, tuner),
    ):
        fitting = asyncio.create_task(fit_to_the_loop(workflow_slots))
        try:
            await wiring.stop.wait()
            await asyncio.gather(wiring.dispatcher.end_eager_starts(), *(each.drain() for each in slots))
        finally:
            fitting.cancel()


def chores(wiring: Wiring) -> list[Part]:
    settings, database = wiring.settings, wiring.database
    kept = timedelta(days=settings.retention_days) if settings.retention_days else None
    parts: list[Part] = [
        Reconciler(wiring.client, database, wiring.dispatcher).run,
        partial(_tell_the_engine_to_stop, wiring),
        Eraser(database, wiring.listener, Volume(settings.repositories, settings.home), kept).run,
        partial(_sweep_repositories, settings.repositories),
        partial(people.forget_unsendable, database, database.pipeline.destinations),
    ]
    for each in destinations.load_all(database.pipeline):
        parts.append(partial(people.tell, database, wiring.listener, each, settings.public_url))
    if settings.webhook_url:
        secret = settings.required("webhook_secret")
        parts.append(
            Notifier(
                database,
                wiring.listener,
                settings.webhook_url,
                secret,
                settings.public_url,
                settings.webhook_timeout_seconds,
            ).run
        )
    return parts


async def _tell_the_engine_to_stop(wiring: Wiring) -> None:
    async with aclosing(open_engine(wiring.settings)) as engine:
        await drain(
            wiring.database,
            wiring.listener,
            STOPS,
            STOP_SECONDS,
            partial(tell_to_stop, wiring.database, engine),
        )


async def _sweep_repositories(folder: Path) -> None:
    while True:
        with suppress(OSError):
            await in_time(git.sweep, folder)
        await asyncio.sleep(60)
