"""Posts queued notifications, signed as the Standard Webhooks specification says."""

from datetime import UTC, datetime, timedelta
from functools import partial

import aiohttp
import structlog
from pydantic_core import to_json
from standardwebhooks import Webhook

from delivery.sending import drain
from domain import links
from store.database import Database
from store.listener import Listener
from store.queues import NOTIFICATIONS, Message

log = structlog.get_logger()

_LONGEST_WAIT_SECONDS = 300
# With no end, what a receiver will never take would crowd out the rest.
_GIVE_UP_AFTER = timedelta(days=7)


class Notifier:
    def __init__(
        self, database: Database, listener: Listener, url: str, secret: str, console_url: str, timeout: float
    ) -> None:
        self._database = database
        self._listener = listener
        self._url = url
        self._signer = Webhook(secret)
        self._console_url = console_url
        self._timeout = timeout

    async def run(self) -> None:
        timeout = aiohttp.ClientTimeout(total=self._timeout)
        async with aiohttp.ClientSession(timeout=timeout, cookie_jar=aiohttp.DummyCookieJar()) as session:
            await drain(
                self._database, self._listener, NOTIFICATIONS, self._timeout, partial(self._send, session)
            )

    async def _send(self, session: aiohttp.ClientSession, due: Message) -> None:
        if error := await self._post(session, due):
            handoff_id = (due.data["handoff"] or {}).get("id")
            about = log.bind(handoff_id=handoff_id, type=due.type, attempt=due.attempts, error=error)
            if datetime.now(UTC) - due.created_at <= _GIVE_UP_AFTER:
                about.warning("webhook.failed")
                delay = timedelta(seconds=min(2 ** (due.attempts - 1), _LONGEST_WAIT_SECONDS))
                return await self._database.write(NOTIFICATIONS.postpone, due.id, delay, error)
            about.error("webhook.abandoned")
        return await self._database.write(NOTIFICATIONS.remove, due.id)

    async def _post(self, session: aiohttp.ClientSession, due: Message) -> str | None:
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
            "webhook-signature": self._signer.sign(webhook_id, now, body),
        }
        try:
            async with session.post(self._url, data=body, headers=headers, allow_redirects=False) as response:
                return None if 200 <= response.status < 300 else f"HTTP {response.status}"
        except Exception as error:  # Whatever it is, it must not stop the worker that runs the handoffs.
            return type(error).__name__  # Its text may repeat the URL, which may hold a secret.
