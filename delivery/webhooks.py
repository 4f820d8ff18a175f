"""Posts queued notifications, signed as the Standard Webhooks specification says."""

import random
import time
from contextlib import aclosing
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import NamedTuple

import aiohttp
import structlog
from pydantic_core import to_json
from standardwebhooks import Webhook

from activities.outbound import Remote, retry_after
from delivery.sending import drain
from domain import links
from store.database import Database
from store.listener import Listener
from store.queues import NOTIFICATIONS, Message

log = structlog.get_logger()

_LONGEST_WAIT_SECONDS = 300
# With no end, what a receiver will never take would crowd out the rest.
_GIVE_UP_AFTER = timedelta(days=7)
_GONE = 410
_OVERLOADED = (429, 502, 503, 504)


class _Failure(NamedTuple):
    error: str
    status: int | None = None
    retry_after_seconds: float = 0


def seconds_until_retry(attempts: int, asked: float) -> float:
    """Spread out, so that what failed together does not come back together."""
    return max(asked, min(2.0 ** min(attempts - 1, 16), _LONGEST_WAIT_SECONDS)) * random.uniform(1, 1.25)


class Notifier:
    def __init__(
        self, database: Database, listener: Listener, url: str, secret: str, console_url: str, timeout: float
    ) -> None:
        self._database = database
        self._listener = listener
        self._url = url
        self._signers = [Webhook(each) for each in secret.split(",")]
        self._console_url = console_url
        self._timeout = timeout
        self._paused_until = 0.0

    async def run(self) -> None:
        async with aclosing(Remote(self._url, {}, aiohttp.ClientTimeout(total=self._timeout))) as receiver:
            await drain(
                self._database,
                self._listener,
                NOTIFICATIONS,
                self._timeout,
                partial(self._send, receiver),
                lambda: self._paused_until - time.monotonic(),
            )

    async def _send(self, receiver: Remote, due: Message) -> None:
        if failure := await self._post(receiver, due):
            error, status, asked = failure
            if status in _OVERLOADED:  # That is about the receiver, so the other notifications wait too.
                self._paused_until = max(self._paused_until, time.monotonic() + (asked or 1))
            handoff_id = (due.data["handoff"] or {}).get("id")
            about = log.bind(handoff_id=handoff_id, type=due.type, attempt=due.attempts, error=error)
            if status != _GONE and datetime.now(UTC) - due.created_at <= _GIVE_UP_AFTER:
                about.warning("webhook.failed")
                delay = timedelta(seconds=seconds_until_retry(due.attempts, asked))
                return await self._database.write(NOTIFICATIONS.postpone, due.id, delay, error)
            about.error("webhook.abandoned")
        return await self._database.write(NOTIFICATIONS.remove, due.id)

    async def _post(self, receiver: Remote, due: Message) -> _Failure | None:
        if handoff := due.data["handoff"]:
            page = links.handoff_page(handoff["projectId"], handoff["sessionId"], handoff["id"])
        else:
            page = links.session_page(due.data["projectId"], due.data["sessionId"])
        link = self._console_url + page
        body = to_json({"type": due.type, "timestamp": due.created_at, "data": {**due.data, "link": link}})
        webhook_id, now = f"msg_{due.id.hex}", datetime.now(UTC)
        headers = {
            "content-type": "application/json",
            "webhook-id": webhook_id,
            "webhook-timestamp": str(int(now.timestamp())),
            "webhook-signature": " ".join(signer.sign(webhook_id, now, body) for signer in self._signers),
        }
        try:
            async with receiver.request("POST", headers=headers, data=body) as response:
                if 200 <= response.status < 300:
                    return None
                asked = retry_after(response) or timedelta()
                return _Failure(f"HTTP {response.status}", response.status, asked.total_seconds())
        except Exception as error:  # Whatever it is, it must not stop the worker that runs the handoffs.
            return _Failure(type(error).__name__)  # Its text may repeat the URL, which may hold a secret.
