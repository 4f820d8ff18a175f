"""What may be signalled to a handoff's workflow, and the proof that a person sent it."""

import hmac
from enum import StrEnum
from typing import Any, Self

from pydantic import ValidationError

from domain.wire import USER_ID, Identifier, Note, Wire


class SignalName(StrEnum):
    ACCEPT = "accept"
    REJECT = "reject"
    RETRY = "retry"
    WITHDRAW = "withdraw"
    # Carries nothing and decides nothing: the workflow reads its handoff again.
    REFRESH = "refresh"


class SignalArgument(Wire):
    user_id: Identifier | None = None
    proof: Identifier | None = None
    note: Note | None = None


class Signal(Wire):
    """A signal as it was received. `key` is the same each time that this one signal is applied."""

    key: str
    # None for a name that the workflow does not know.
    name: SignalName | None
    argument: SignalArgument
    malformed: bool = False

    @classmethod
    def received(cls, key: str, name: SignalName | None, arguments: tuple[Any, ...]) -> Self:
        sent = arguments[0] if arguments and arguments[0] is not None else {}
        try:
            return cls(key=key, name=name, argument=sent, malformed=len(arguments) > 1)
        except ValidationError:
            return cls(key=key, name=name, argument=SignalArgument(user_id=_claimed(sent)), malformed=True)


def _claimed(sent: Any) -> str | None:
    try:
        return USER_ID.validate_python(sent.get("userId") if isinstance(sent, dict) else None)
    except ValidationError:
        return None


def sign(secret: str, workflow_id: str, signal: str, user_id: str, note: str | None = None) -> SignalArgument:
    proof = hmac.digest(secret.encode(), f"{workflow_id}:{signal}:{user_id}".encode(), "sha256").hex()
    return SignalArgument(user_id=user_id, proof=proof, note=note)


def proves(secret: str, workflow_id: str, signal: str, user_id: str, proof: str) -> bool:
    expected = sign(secret, workflow_id, signal, user_id).proof or ""
    return hmac.compare_digest(expected.encode(), proof.strip().lower().encode())
