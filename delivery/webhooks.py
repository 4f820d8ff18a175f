"""Posts queued notifications, signed as the Standard Webhooks specification says."""

import time
from contextlib import aclosing
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import NamedTuple

import aiohttp
from pydantic_core import to_json
from standardwebhooks import Webhook

from activities.outbound import Remote, retry_after
from delivery.sending import drain, retry_or_abandon
from domain import links
from store.database import Database
from store.listener import Listener
from store.queues import NOTIFICATIONS, Message

_GONE = 410
_OVERLOADED = (429, 502, 503, 504)


class _Failure(NamedTuple):
    error: str
    status: int | None = None
    retry_after_seconds: float = 0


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
            about = {"handoff_id": (due.data["handoff"] or {}).get("id")}
            await retry_or_abandon(
                self._database,
                NOTIFICATIONS,
                due,
                error,
                "webhook",
                about,
                asked_seconds=asked,
                final=status == _GONE,
            )
        else:
            await self._database.write(NOTIFICATIONS.remove, due.id)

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
