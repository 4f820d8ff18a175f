"""Asks for release notes as a person would, and prints the session's events until the review is in.

Usage: HANDOFF_TOKEN=... python examples/langgraph_engine/ask.py CHANGE...
"""

import os
import sys
import time

from handoff_client import HandoffError, UserClient

ENDINGS = ("handoff.rejected", "handoff.withdrawn", "handoff.expired")
ENDINGS += ("agent.activation_failed", "agent.failed", "agent.stopped")


def main(user: UserClient, changes: list[str]) -> None:
    project = user.create_project(user.create_workspace("Releases").id, "Release notes")
    session = user.open_session(project.id)
    user.accept(session.offer("planner", context={"changes": changes}))

    seen = 0
    while True:
        for event in session.events(after_seq=seen):
            seen, kind, payload = event.seq, event.type, event.payload
            print(f"{kind:<24}{payload.get('toAgent') or payload}", flush=True)
            if (kind, payload.get("toAgent")) == ("handoff.offered", "reviewer"):
                print(f"Waits for you. Run: handoff accept {payload['handoffId']}", flush=True)
            elif (kind, payload.get("toAgent")) == ("agent.completed", "reviewer"):
                print("The review:", user.result(payload["handoffId"]))
                print(f"git clone -b release-notes {user.repository(project.id).clone_url} notes")
                return
            elif kind in ENDINGS:
                sys.exit(f"Stopped by {kind}: {payload.get('note') or payload.get('error') or 'no note'}")
        time.sleep(0.3)


if __name__ == "__main__":
    if len(sys.argv) < 2 or "HANDOFF_TOKEN" not in os.environ:
        sys.exit(__doc__)
    try:
        with UserClient() as user:
            main(user, sys.argv[1:])
    except HandoffError as error:
        sys.exit(str(error))
