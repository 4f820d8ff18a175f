"""A place where people are told, reached through Apprise. Its URL is a secret, and stays in this file."""

import asyncio
import html
import logging
import re
from functools import cached_property, partial

from apprise import Apprise, AppriseAsset, NotifyFormat, NotifyType
from apprise.conversion import convert_between

from domain.chat import inert
from store.threads import Threads

# Apprise gives each connection 4 to 15 s, and a message may take several.
SECONDS = 60
_LONGEST_TEXT, _SHORTEST_TEXT = 900, 40
_LABEL = "Open in Handoff"
_STATUS = re.compile(r"\berror[=:] ?([1-5]\d\d)\b", re.IGNORECASE)
_NO_CONNECTION = re.compile(r"connection error|socket", re.IGNORECASE)
_TONES = {
    "handoff.reminder": NotifyType.WARNING,
    "agent.activation_failed": NotifyType.FAILURE,
    "agent.failed": NotifyType.FAILURE,
    "agent.completed": NotifyType.SUCCESS,
}


class UnusableUrl(Exception):
    pass


class Destination:
    def __init__(self, name: str, url: str) -> None:
        self.name = name
        # Their warnings quote parts of the URL.
        for library in ("apprise", "urllib3"):
            logging.getLogger(library).propagate = False
        # With no images, which readers would fetch from Apprise's site, and no threads but ours.
        asset = AppriseAsset(
            app_id="Handoff",
            app_desc="Handoff",
            image_url_mask="",
            image_url_logo="",
            async_mode=False,
            service_timeout=0,
        )
        self._apprise = Apprise(asset=asset)
        # An environment file for `docker run` keeps the quotes.
        if not self._apprise.add(url.strip().strip("\"'")) or not len(self._apprise):
            raise UnusableUrl("is no URL that Apprise takes. Try it with `apprise --dry-run -vv URL`")
        if len(self._apprise) > 1:
            raise UnusableUrl("holds several URLs. Give each a variable and a [[notify]] of its own")
        self._service = self._apprise[0]

    @property
    def service_name(self) -> str:
        return str(self._service.service_name)

    @cached_property
    def _thread(self) -> Threads:
        """Its own, so that a service which hangs holds up no other."""
        return Threads(1, "notify")

    async def send(self, type: str, title: str, text: str, link: str) -> str | None:
        """Why it failed, if it did."""
        sending = self._thread.submit(partial(self._send, type, inert(title), inert(text), link))
        try:
            return await asyncio.wait_for(asyncio.wrap_future(sending), SECONDS)
        except TimeoutError:
            return f"no answer in {SECONDS} s"
        except Exception as error:
            return error.__class__.__name__  # Its text may repeat the URL.

    def _send(self, type: str, title: str, text: str, link: str) -> str | None:
        # In the service's own format, since Apprise's conversion would escape the link too.
        format = self._service.resolve_format(NotifyFormat.TEXT)
        room = self._service.body_maxlen - len(link) - len(title) - 2 * len(_LABEL)
        if len(text) > (room := max(min(room, _LONGEST_TEXT), _SHORTEST_TEXT)):
            text = f"{text[: room - 1]}…"
        ending = {
            NotifyFormat.TEXT: f"\n{link}",
            NotifyFormat.MARKDOWN: f"\n\n[{_LABEL}]({link})",
            NotifyFormat.HTML: f'<br/><a href="{html.escape(link)}">{_LABEL}</a>',
        }[format]
        body = convert_between(NotifyFormat.TEXT, format, text) + ending  # type: ignore[no-untyped-call]
        tone = _TONES.get(type, NotifyType.INFO)
        with self._apprise.notify(body, title, tone, format, log_level=logging.WARNING) as result:
            return None if result else _cause(" ".join(entry.message for entry in result.logs()))


def _cause(warnings: str) -> str:
    """In our own words alone."""
    if status := _STATUS.search(warnings):
        return f"HTTP {status[1]}"
    return "no connection, or it was refused" if _NO_CONNECTION.search(warnings) else "it was not taken"
