"""What an answer of the HTTP API means, whichever client fetched it."""

import json
from typing import Any

from service.failure import Failure

Json = dict[str, Any]


class Refused(Failure):
    def __init__(self, problem: Json, status: int = 400) -> None:
        super().__init__(f"{problem['message']} ({problem['reason']})")
        self.problem, self.status = problem, status


class Foreign(Failure):
    def __init__(self, url: str, status: int) -> None:
        super().__init__(f"{url} answered HTTP {status}, and not as Handoff does.")
        self.status = status


class Unanswered(Failure):
    def __init__(self, url: str) -> None:
        super().__init__(f"Handoff does not answer at {url}. Start it, or set HANDOFF_URL.")


class Untrusted(Failure):
    def __init__(self, url: str, why: str) -> None:
        advice = "If a private authority signed it, name that one's file in SSL_CERT_FILE."
        super().__init__(f"The certificate of {url} is not trusted: {why.rstrip('.')}. {advice}")


def answer_of(url: str, status: int, body: bytes) -> Any:
    try:
        answer = None if status == 204 else json.loads(body)
    except ValueError:
        raise Foreign(url, status) from None
    if status < 300:
        return answer
    if isinstance(answer, dict) and {"reason", "message"} <= answer.keys():
        raise Refused(answer, status)
    raise Foreign(url, status)
