"""What may be signalled to a handoff's workflow."""

from contextlib import suppress
from enum import StrEnum
from typing import Annotated, Any, Self

from pydantic import StringConstraints, ValidationError

from domain.handoffs import Status
from domain.wire import Identifier, Note, Wire

# Room for a context at its limit, within what Temporal lets a step be given.
_LONGEST_PROOF = 1_900_000


class SignalName(StrEnum):
    ACCEPT = "accept"
    REJECT = "reject"
    RETRY = "retry"
    WITHDRAW = "withdraw"
    STOP = "stop"
    # Carries nothing and decides nothing: the workflow reads its handoff again.
    REFRESH = "refresh"


DECISIONS: dict[SignalName | None, Status] = {
    SignalName.ACCEPT: Status.ACCEPTED,
    SignalName.REJECT: Status.REJECTED,
    SignalName.WITHDRAW: Status.WITHDRAWN,
}


class SignalArgument(Wire):
    # Only a claim. It names the sender of a signal that is refused for want of a proof.
    user_id: Identifier | None = None
    proof: Annotated[str, StringConstraints(min_length=1, max_length=_LONGEST_PROOF)] | None = None
    note: Note | None = None


class Signal(Wire):
    """A signal as it was received. `key` is the same each time that this one signal is applied."""

    key: str
    # None for a name that the workflow does not know.
    name: SignalName | None
    argument: SignalArgument
    malformed: bool = False
    # Set for one that came after a reset had applied the old ones again, and so is none of them.
    since_reset: str | None = None

    @classmethod
    def received(
        cls, key: str, since_reset: str | None, name: SignalName | None, arguments: tuple[Any, ...]
    ) -> Self:
        sent = arguments[0] if arguments and arguments[0] is not None else {}
        try:
            argument, malformed = SignalArgument.model_validate(sent), len(arguments) > 1
        except ValidationError:
            argument, malformed = _legible(sent), True
        return cls(key=key, name=name, argument=argument, malformed=malformed, since_reset=since_reset)


def _legible(sent: Any) -> SignalArgument:
    """What a malformed argument still says of its sender."""
    for fields in (("userId", "proof"), ("proof",), ("userId",)) if isinstance(sent, dict) else ():
        with suppress(ValidationError):
            return SignalArgument.model_validate({field: sent.get(field) for field in fields})
    return SignalArgument()
