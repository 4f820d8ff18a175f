"""An engine offers and a web back end accepts, straight through Temporal, with its SDK and a JWT library.

Usage: HANDOFF_SIGNAL_SECRET=... python examples/bare_sdk.py PROJECT_ID SESSION_ID USER_ID
"""

import asyncio
import os
import sys
import time
from uuid import uuid4

import jwt
from temporalio.client import Client, WorkflowFailureError


async def engine_offers(temporal: Client, project_id: str, session_id: str) -> dict:
    offer = {"projectId": project_id, "sessionId": session_id, "fromAgent": "po", "toAgent": "arquiteto"}
    workflow = await temporal.start_workflow("Handoff", offer, id=f"handoff-{uuid4()}", task_queue="handoffs")
    while not (handoff := await workflow.query("state")):  # Null until the offer is recorded.
        if (await workflow.describe()).close_time:
            return await workflow.result()  # Raises, if the offer was refused.
        await asyncio.sleep(0.1)
    return handoff


async def back_end_accepts(temporal: Client, workflow_id: str, user_id: str, secret: str) -> dict:
    claims = {"sub": user_id, "aud": workflow_id, "signal": "accept"}
    claims |= {"jti": str(uuid4()), "exp": int(time.time()) + 86_400}
    proof = jwt.encode(claims, jwt.Key.load(secret, "HS256"))
    workflow = temporal.get_workflow_handle(workflow_id)
    await workflow.signal("accept", {"proof": proof})
    return await asyncio.wait_for(workflow.result(), 30)


async def main(project_id: str, session_id: str, user_id: str) -> None:
    address = os.environ.get("HANDOFF_TEMPORAL_ADDRESS", "127.0.0.1:7233")
    temporal = await Client.connect(
        address, namespace=os.environ.get("HANDOFF_TEMPORAL_NAMESPACE", "default")
    )
    handoff = await engine_offers(temporal, project_id, session_id)
    print(handoff["message"])
    if handoff["status"] == "offered":
        # A repeat answers with the pending offer, so follow its workflowId, not the id that was started.
        secret = os.environ["HANDOFF_SIGNAL_SECRET"]
        print((await back_end_accepts(temporal, handoff["workflowId"], user_id, secret))["message"])


if __name__ == "__main__":
    if len(sys.argv) != 4 or "HANDOFF_SIGNAL_SECRET" not in os.environ:
        sys.exit(__doc__)
    try:
        asyncio.run(main(*sys.argv[1:]))
    except WorkflowFailureError as failure:
        sys.exit(f"Refused: {failure.cause}")
    except TimeoutError:
        sys.exit("Not active after 30 s. If the signal was refused, the session's events say why.")
