"""One class for each cause. All are a `HandoffError`, and all that Handoff itself says are a `Refused`."""

from typing import TYPE_CHECKING, Any, ClassVar

from handoff_client import _glossary

if TYPE_CHECKING:
    from handoff_client.models import HandoffDetail


class HandoffError(Exception):
    def __str__(self) -> str:
        return str(self.args[0])


class ConfigurationError(HandoffError):
    """An address, a credential or a registration is missing or malformed."""


class Unavailable(HandoffError):
    """Handoff gave no answer while the call was retried.

    A write may have been stored. To repeat it safely, pass this error's `idempotency_key`.
    """

    def __init__(self, message: str, idempotency_key: str | None = None) -> None:
        super().__init__(message, idempotency_key)
        self.idempotency_key = idempotency_key


class _AboutHandoff(HandoffError):
    def __init__(self, message: str, handoff: HandoffDetail) -> None:
        super().__init__(message, handoff)
        self.handoff = handoff


class WaitTimeout(_AboutHandoff):
    """What was waited for has not come yet. `handoff` is how far it has got."""


class NotCompleted(_AboutHandoff):
    """There is no result: `handoff` was not accepted, or its agent failed or was stopped."""


class InvalidWebhook(HandoffError):
    """The request is not one that Handoff signed within the last minutes."""


class Refused(HandoffError):
    """Handoff turned the request down, and would again. `details` has the answer's other fields."""

    _by_cause: ClassVar[dict[str | int, type[Refused]]] = {}

    def __init__(
        self, message: str, reason: str, status_code: int, details: dict[str, Any] | None = None
    ) -> None:
        super().__init__(message, reason, status_code, details)
        self.message, self.reason, self.status_code = message, reason, status_code
        self.details = details or {}

    def __init_subclass__(cls, of: tuple[str | int, ...] = ()) -> None:
        cls._by_cause.update(dict.fromkeys(of, cls))

    @classmethod
    def from_answer(cls, status_code: int, problem: dict[str, Any]) -> Refused:
        reason = _glossary.code(problem["reason"])
        details = {key: problem[key] for key in problem.keys() - {"statusCode", "reason", "message"}}
        kind = cls._by_cause.get(reason) or cls._by_cause.get(status_code, Refused)
        return kind(problem["message"], reason, status_code, details)


class InvalidInput(Refused, of=(400, 422)):
    """Also raised, with nothing sent, for what cannot be put into a request."""

    @classmethod
    def at(cls, field: str, cause: str) -> InvalidInput:
        return cls(f"{field}: {cause}", "invalid_input", 400, {"field": field})

    @property
    def field(self) -> str | None:
        return self.details.get("field")


class TooLarge(InvalidInput, of=(413,)):
    """The request is over 2 MiB, or over a proxy's limit."""


class IdempotencyKeyReused(InvalidInput, of=("idempotency_key_reused",)):
    """The key was first sent with other arguments."""


class InvalidTarget(InvalidInput, of=("self_handoff", "target_is_subagent", "agent_not_addressable")):
    """That agent cannot be offered to."""

    @property
    def agents(self) -> list[str]:
        """Those that can, where Handoff lists them."""
        return list(self.details.get("agents", ()))


class UnknownAgent(InvalidTarget, of=("unknown_agent",)):
    """The pipeline does not list that agent."""


class TargetNotAllowed(InvalidTarget, of=("target_not_allowed",)):
    """The target is not in the offering agent's `offers_to`."""


class UnknownActivation(InvalidInput, of=("unknown_activation",)):
    """The activation is not the offering agent's, in this session."""


class UnknownBusinessRule(InvalidInput, of=("unknown_business_rule",)):
    """A story cites a rule that the project does not have."""


class ReservedEventType(InvalidInput, of=("reserved_event_type",)):
    """Only Handoff logs events of that type."""


class Unauthenticated(Refused, of=(401,)):
    """The credential is wrong, revoked or expired."""


class Forbidden(Refused, of=(403,)):
    """The credential is good, but not for this."""


class InsufficientRole(Forbidden, of=("insufficient_role",)):
    """The person's role is too low."""


class SelfApproval(Forbidden, of=("self_approval",)):
    """Who asked for the work cannot approve it."""


class NotAnAdmin(Forbidden, of=("not_an_admin",)):
    """Only those in HANDOFF_ADMINS may create a workspace."""


class EngineKeyRequired(Forbidden, of=("engine_key_required",)):
    """The shared service token cannot open a session."""


class NoAcceptedHandoff(Forbidden, of=("no_accepted_handoff",)):
    """The agent starts only after a handoff to it is accepted."""


class NotFound(Refused, of=(404,)):
    """It does not exist, or lies in a project that the credential does not open."""


class Conflict(Refused, of=(409,)):
    """The request does not fit the present state."""


class AgentBusy(Conflict, of=("agent_busy",)):
    """The target is at work in its scope."""


class SessionClosed(Conflict, of=("session_closed",)):
    """The session takes no more work."""


class AlreadyOffered(Conflict, of=("already_offered",)):
    """An offer that would end its maker's turn equals someone else's pending one."""


class AlreadyDecided(Conflict, of=("handoff_not_offered",)):
    """The offer no longer waits."""


class StaleRevision(Conflict, of=("stale_revision",)):
    """The offer was amended since it was read. Read it again, and show it to the person."""


class NotAccepted(Conflict, of=("handoff_not_accepted",)):
    """The handoff has no agent to stop or retry."""


class NotFailed(Conflict, of=("handoff_not_failed",)):
    """There is no failure to retry."""


class LaterActivation(Conflict, of=("later_activation",)):
    """The agent has been started again since this failure."""


class ActivationEnded(Conflict, of=("activation_ended",)):
    """The activation has ended in another way, so drop its work."""


class ActivationNotStarted(Conflict, of=("activation_not_started",)):
    """The engine has not been told to start this activation yet."""
