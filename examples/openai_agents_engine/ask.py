"""Sends a customer's message to triage, and prints the reply.

Usage: HANDOFF_TOKEN=... python examples/openai_agents_engine/ask.py MESSAGE
"""

import os
import sys
import time

from handoff_client import HandoffError, UserClient


def main(user: UserClient, message: str) -> None:
    project = user.create_project(user.create_workspace("Support").id, "Refunds")
    session = user.open_session(project.id)
    if answer := user.result(user.accept(session.offer("triage", context=message))):
        print(answer)
        return

    # Triage has handed on. The rule's verdict follows its offer by a moment.
    while not (refund := next(user.handoffs(session_id=session.id, to_agent="billing"))).auto_accept:
        time.sleep(0.1)
    if refund.status == "offered":
        print(f"Waits for you. Run: handoff accept {refund.id}", flush=True)
    print(user.result(refund))


if __name__ == "__main__":
    if len(sys.argv) != 2 or "HANDOFF_TOKEN" not in os.environ:
        sys.exit(__doc__)
    try:
        with UserClient() as user:
            main(user, sys.argv[1])
    except HandoffError as error:
        sys.exit(str(error))
