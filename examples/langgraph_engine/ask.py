"""Asks for release notes as a person would, and prints the session's events until the review is in.

Usage: HANDOFF_TOKEN=... python examples/langgraph_engine/ask.py CHANGE...
"""

import os
import sys
import time

import httpx

ENDINGS = ("handoff.rejected", "handoff.withdrawn", "handoff.expired")
ENDINGS += ("agent.activation_failed", "agent.failed", "agent.stopped")


def main(http: httpx.Client, changes: list[str]) -> None:
    def call(method: str, path: str, **body) -> dict:
        response = http.request(method, path, json=body or None)
        return response.json() if response.is_success else sys.exit(f"Refused: {response.text}")

    workspace = call("POST", "/workspaces", name="Releases")["id"]
    project = "/projects/" + call("POST", f"/workspaces/{workspace}/projects", name="Release notes")["id"]
    session = f"{project}/sessions/" + call("POST", f"{project}/sessions")["id"]
    offer = call("POST", f"{session}/handoffs", toAgent="planner", context={"changes": changes})
    call("POST", f"{session}/handoffs/{offer['id']}/accept")

    seen = 0
    while True:
        for event in call("GET", f"{session}/events?afterSeq={seen}")["items"]:
            seen, kind, payload = event["seq"], event["type"], event["payload"]
            print(f"{kind:<24}{payload.get('toAgent') or payload}", flush=True)
            if (kind, payload.get("toAgent")) == ("handoff.offered", "reviewer"):
                print(f"Waits for you. Run: handoff accept {payload['handoffId']}", flush=True)
            elif (kind, payload.get("toAgent")) == ("agent.completed", "reviewer"):
                print("The review:", call("GET", f"{session}/handoffs/{payload['handoffId']}")["output"])
                print(f"git clone -b release-notes {call('GET', f'{project}/git/repository')['url']} notes")
                return
            elif kind in ENDINGS:
                sys.exit(f"Stopped by {kind}: {payload.get('note') or payload.get('error') or 'no note'}")
        time.sleep(0.3)


if __name__ == "__main__":
    if len(sys.argv) < 2 or "HANDOFF_TOKEN" not in os.environ:
        sys.exit(__doc__)
    url = os.environ.get("HANDOFF_URL", "http://127.0.0.1:8400")
    headers = {"Authorization": f"Bearer {os.environ['HANDOFF_TOKEN']}"}
    with httpx.Client(base_url=url, headers=headers, timeout=15, trust_env=False) as client:
        try:
            main(client, sys.argv[1:])
        except httpx.TransportError:
            sys.exit(f"Handoff does not answer at {url}.")
