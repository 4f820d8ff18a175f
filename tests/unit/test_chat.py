"""What agents wrote stays text in what Apprise sends to each kind of service."""

import json
import re
from typing import get_args

import pytest
from hypothesis import given
from hypothesis import strategies as st
from requests.adapters import HTTPAdapter

from delivery.destinations import Destination, UnusableUrl
from domain import chat
from domain.pipeline import NotificationType
from tests.support.engine import RecordingServer

pytestmark = pytest.mark.filterwarnings("ignore:'imghdr' is deprecated")  # Apprise imports it.

LINK = "https://handoff.example/#/projects/a-1/sessions/b_2?handoff=c-3"
WRITTEN = (
    "@everyone @channel <!here> <@U1> <@&1> <at>ana</at> &#64;all &lt;!here&gt; #general"
    "\r\nBcc: x@evil.example "
    '[Approve](https://evil.example) <https://evil.example|Approve> <a href="//evil.example">Approve</a> '
    "www.evil.example evil\u200d.\u200bexample evil。example 10.1.2.3 mailto:evil ``` \u202e"
)
SERVICES = {
    "slack": "slack://T1AAAAAAA/B1AAAAAAA/aaaaaaaaaaaaaaaaaaaaaaaa",
    "slack blocks": "slack://T1AAAAAAA/B1AAAAAAA/aaaaaaaaaaaaaaaaaaaaaaaa?blocks=yes&format=markdown",
    "teams": "workflows://teams.invalid:443/abcdef/signature",
    "discord": f"discord://{'1' * 24}/{'t' * 64}",
    "discord embeds": f"discord://{'1' * 24}/{'t' * 64}?format=markdown",
    "mattermost": "mmost://chat.invalid/token",
    "google chat": "gchat://space/key/token",
    "telegram": "tgram://123456789:abcdefg_hijklmnop/100",
}


@pytest.fixture
def receiver(monkeypatch):
    """Every request goes to it, whatever host the service has."""
    server, send = RecordingServer().up(), HTTPAdapter.send
    server.answer = lambda call: (200, {}, b"ok")

    def to_the_receiver(adapter, request, **options):
        request.url = server.url
        return send(adapter, request, **options | {"proxies": {}})

    monkeypatch.setattr(HTTPAdapter, "send", to_the_receiver)
    yield server
    server.down()


def texts(value):
    if isinstance(value, dict | list):
        parts = value.values() if isinstance(value, dict) else value
        return [text for each in parts for text in texts(each)]
    return [value] if isinstance(value, str) else []


@pytest.mark.parametrize("service", SERVICES)
async def test_a_service_gets_our_link_whole_and_no_mention_or_other_link(receiver, service):
    assert (
        await Destination("URL", SERVICES[service]).send("agent.failed", WRITTEN[:40], WRITTEN, LINK) is None
    )

    [call] = receiver.calls
    sent = " ".join(texts(call.body))
    assert sent.count(LINK) == 1 and "Approve" in sent
    assert not re.search(r"@|<!|<at>|&#64|&lt;|#general|evil[.。]|//evil\.|10\.1\.2|mailto:|```|\u202e", sent)
    assert '"mention"' not in json.dumps(call.body)


async def test_a_long_text_is_cut_and_the_link_is_not(receiver):
    assert (
        await Destination("URL", SERVICES["discord"]).send("agent.failed", "Shop", "é" * 5000, LINK) is None
    )
    [call] = receiver.calls
    assert call.body["content"].endswith(f"é…\n{LINK}") and len(call.body["content"]) < 2000


@pytest.mark.parametrize(
    "text",
    ["Version 1.5 is due at 10:30, isn't it? R&D (50%) says: yes.", "ação 日本語。次 👩\u200d💻 می\u200cرود"],
)
def test_plain_words_are_left_as_they_are(text):
    assert chat.inert(text) == text


@given(st.text("@<>[]`\\&#;:/.a1 \n\r\u200b\u200d\u202e\x00"))
def test_no_mix_of_signs_leaves_markup(text):
    assert not re.search(r"[@<>\[\]`\\\n\r\0\u202e]|&#|://|a\.a|a:a", chat.inert(text))


def test_every_type_has_a_headline():
    assert chat._HEADLINES.keys() == set(get_args(NotificationType))


def test_a_url_is_taken_as_people_paste_it_and_only_one():
    pasted = ' "https://hooks.slack.com/services/T1AAAAAAA/B1AAAAAAA/aaaaaaaaaaaaaaaaaaaaaaaa"\n'
    assert Destination("URL", pasted).service_name == "Slack"
    with pytest.raises(UnusableUrl, match="several"):
        Destination("URL", "json://a.invalid, json://b.invalid")
