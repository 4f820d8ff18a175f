"""An engine that does without HTTP: it starts the workflow, and signals it."""

import time
from datetime import UTC, datetime
from uuid import uuid4

from temporalio.client import Client

from benchmarks import seeding
from benchmarks.seeding import Place
from benchmarks.system import until
from benchmarks.wide.scene import Scene, new_agent
from domain.proofs import sign
from domain.workflows import HANDOFF_WORKFLOW, TASK_QUEUE, handoff_workflow_id
from service.failure import Failure


async def tour(scene: Scene) -> None:
    system, user = scene.system, scene.driver.user
    client = await Client.connect(system.settings.required("temporal_address"))

    async def start(place: Place, to: str) -> str:
        offer = {"projectId": place.project, "sessionId": place.session, "fromAgent": "po", "toAgent": to}
        workflow_id = handoff_workflow_id(uuid4())
        await client.start_workflow(HANDOFF_WORKFLOW, offer, id=workflow_id, task_queue=TASK_QUEUE)
        return workflow_id

    async def time_engine_call(name: str, workflow_id: str, began: float) -> None:
        handoff = await client.get_workflow_handle(workflow_id).result()
        if handoff["stage"] != "active":
            raise Failure(f"This should have ended active: {handoff}")
        scene.seconds[name].append(system.engine.told[handoff["id"]][0] - began)

    [place] = await seeding.sessions(system, [scene.place.project], user)
    await system.drain()
    began = time.monotonic()
    await time_engine_call("Start, auto-accepted → engine told", await start(place, "arquiteto"), began)
    close = f"/projects/{place.project}/sessions/{place.session}/close"
    (await system.http.post(close, headers=scene.driver.as_user, raise_for_status=True)).release()

    async with scene.timing("Start → `state` shows the offer"):
        handle = client.get_workflow_handle(await start(scene.place, new_agent()))
        await until(lambda: handle.query("state"), "the offer to be recorded", every=0)
    async with scene.timing("Query `state`"):
        await handle.query("state")

    proof = sign(system.settings.required("signal_secret"), handle.id, "accept", user, datetime.now(UTC))
    await system.drain()
    began = time.monotonic()
    await handle.signal("accept", {"proof": proof})
    await time_engine_call("Signal `accept` → engine told", handle.id, began)
