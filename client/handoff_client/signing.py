"""Checking a webhook's signature, and signing a person's decision for Temporal."""

import base64
import hmac
import json
import time
from collections.abc import Mapping
from typing import Any, Literal
from uuid import uuid4

from handoff_client import _settings
from handoff_client._http import Duration, encode, seconds
from handoff_client.errors import ConfigurationError, InvalidWebhook
from handoff_client.models import Handoff, Notification

_HEADERS = ("webhook-id", "webhook-timestamp", "webhook-signature")


def verify_webhook(
    body: bytes | str, headers: Mapping[str, str], secret: str | None = None, *, tolerance: Duration = 300
) -> Notification:
    """The notification in a request, if Handoff signed it within `tolerance`; else `InvalidWebhook`.

    `body` is as it came, unparsed. `secret` defaults to HANDOFF_WEBHOOK_SECRET, and may list several.
    """
    keys = [_key(each) for each in _settings.required(secret, "secret", "HANDOFF_WEBHOOK_SECRET").split(",")]
    if not isinstance(body, bytes | bytearray | str):
        raise TypeError("`body` must be the request's bytes as they came, not its parsed JSON.")
    given = {name.lower(): value for name, value in headers.items()}
    if missing := [name for name in _HEADERS if not given.get(name)]:
        raise InvalidWebhook(f"The request has no {missing[0]} header.")
    id, sent_at, signatures = (given[name] for name in _HEADERS)
    signed = _bytes(f"{id}.{sent_at}.") + _bytes(body)
    expected = [b"v1," + base64.b64encode(hmac.digest(key, signed, "sha256")) for key in keys]
    if not any(
        hmac.compare_digest(ours, theirs) for ours in expected for theirs in _bytes(signatures).split()
    ):
        raise InvalidWebhook("No signature matches. Check the secret, and pass the body as it came.")
    if not (sent_at.isdecimal() and abs(time.time() - int(sent_at)) <= seconds(tolerance)):
        raise InvalidWebhook("The request was not signed just now: it is a replay, or a clock is wrong.")
    sent = json.loads(body)
    return Notification.model_validate({**sent["data"], **sent, "id": id})


def sign_signal(
    handoff: Handoff | str,
    signal: Literal["accept", "reject"],
    user_id: str,
    *,
    note: str | None = None,
    context: Any = None,
    revision: int | None = None,
    expires_in: Duration = 86_400,
    secret: str | None = None,
) -> dict[str, str]:
    """The argument of that Temporal signal, as this user's decision on a handoff or a workflow id.

    `secret` defaults to HANDOFF_SIGNAL_SECRET. Whoever holds it can stand for any person.
    """
    key = _settings.required(secret, "secret", "HANDOFF_SIGNAL_SECRET")
    if revision is None and isinstance(handoff, Handoff):
        revision = handoff.revision
    claims = {
        "sub": user_id,
        "aud": handoff.workflow_id if isinstance(handoff, Handoff) else handoff,
        "signal": signal,
        "jti": str(uuid4()),
        "exp": int(time.time() + seconds(expires_in)),
        "note": note,
        "context": context,
        "revision": revision,
    }
    signed = f"{_segment(encode({'alg': 'HS256', 'typ': 'JWT'}))}.{_segment(encode(claims))}"
    return {"proof": f"{signed}.{_segment(hmac.digest(key.encode(), signed.encode(), 'sha256'))}"}


def _segment(raw: bytes) -> str:
    return base64.urlsafe_b64encode(raw).rstrip(b"=").decode()


def _bytes(text: bytes | str) -> bytes:
    return text.encode(errors="replace") if isinstance(text, str) else text


def _key(secret: str) -> bytes:
    text = secret.strip().removeprefix("whsec_").rstrip("=")
    try:
        key = base64.b64decode(text + "=" * (-len(text) % 4), validate=True)
    except ValueError:
        key = b""
    if not key:  # Anyone could sign with an empty one.
        raise ConfigurationError("A webhook's secret is `whsec_` and then base64.")
    return key
