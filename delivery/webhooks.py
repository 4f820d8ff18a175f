"""Posts queued notifications, signed as the Standard Webhooks specification says."""

import asyncio
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import aiohttp
import structlog
from pydantic_core import to_json
from standardwebhooks import Webhook

from domain import links
from store import notifications
from store.database import Database, DatabaseUnavailable
from store.listener import Listener
from store.notifications import Notification

log = structlog.get_logger()

_TIMEOUT_SECONDS = 15
_LEASE = timedelta(seconds=_TIMEOUT_SECONDS + 5)
_AT_ONCE = 16
_LONGEST_WAIT_SECONDS = 300
# With no end, what a receiver will never take would crowd out the rest.
_GIVE_UP_AFTER = timedelta(days=7)


class Notifier:
    def __init__(
        self, database: Database, listener: Listener, url: str, secret: str, console_url: str
    ) -> None:
        self._database = database
        self._listener = listener
        self._url = url
        self._signer = Webhook(secret)
        self._console_url = console_url

    async def run(self) -> None:
        sending: set[asyncio.Task[None]] = set()
        session = aiohttp.ClientSession(
            timeout=aiohttp.ClientTimeout(total=_TIMEOUT_SECONDS), cookie_jar=aiohttp.DummyCookieJar()
        )
        with self._listener.subscribe(notifications.QUEUED) as queued:
            async with session, asyncio.TaskGroup() as group:
                while True:
                    with suppress(DatabaseUnavailable):
                        for due in await self._database.write(
                            notifications.claim, _AT_ONCE - len(sending), _LEASE
                        ):
                            task = group.create_task(self._send(session, due))
                            sending.add(task)
                            task.add_done_callback(sending.discard)
                    if len(sending) == _AT_ONCE:
                        await asyncio.wait(sending, return_when=asyncio.FIRST_COMPLETED)
                    else:
                        await queued.wait(1)

    async def _send(self, session: aiohttp.ClientSession, due: Notification) -> None:
        error = await self._post(session, due)
        with suppress(DatabaseUnavailable):  # The lease runs out, and it goes again under the same id.
            if error is None:
                await self._database.write(notifications.remove, due.id)
                return
            about = log.bind(
                handoff_id=due.data["handoff"]["id"], type=due.type, attempt=due.attempts, error=error
            )
            if datetime.now(UTC) - due.created_at > _GIVE_UP_AFTER:
                about.error("webhook.abandoned")
                await self._database.write(notifications.remove, due.id)
                return
            about.warning("webhook.failed")
            delay = timedelta(seconds=min(2 ** (due.attempts - 1), _LONGEST_WAIT_SECONDS))
            await self._database.write(notifications.postpone, due.id, delay, error)

    async def _post(self, session: aiohttp.ClientSession, due: Notification) -> str | None:
        handoff = due.data["handoff"]
        link = self._console_url + links.handoff_page(
            handoff["projectId"], handoff["sessionId"], handoff["id"]
        )
        body = to_json({"type": due.type, "timestamp": due.created_at, "data": {**due.data, "link": link}})
        webhook_id, now = f"msg_{due.id.hex}", datetime.now(UTC)
        headers = {
            "content-type": "application/json",
            "webhook-id": webhook_id,
            "webhook-timestamp": str(int(now.timestamp())),
            "webhook-signature": self._signer.sign(webhook_id, now, body),
        }
        try:
            async with session.post(self._url, data=body, headers=headers, allow_redirects=False) as response:
                return None if 200 <= response.status < 300 else f"HTTP {response.status}"
        except Exception as error:  # Whatever it is, it must not stop the worker that runs the handoffs.
            return type(error).__name__  # Its text may repeat the URL, which may hold a secret.
