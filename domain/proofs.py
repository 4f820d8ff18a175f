"""Who sent a signal. A person's has a proof: a JWT that says who decides what. Nothing outside it counts."""

from datetime import datetime, timedelta
from typing import Annotated, Literal
from uuid import uuid4

from pydantic import Field, StrictInt, ValidationError

from domain.decisions import Via
from domain.errors import Refusal
from domain.handoffs import OPERATOR, Actor
from domain.roles import ROLE_TO_DECIDE, Role, suffices
from domain.signals import Signal, SignalName
from domain.wire import Identifier, Json, Note, Wire

_ALGORITHM = "HS256"
_LIFETIME = timedelta(days=1)


class Proof(Wire):
    sub: Identifier
    signal: str
    jti: Annotated[str, Field(min_length=1)]
    exp: Annotated[float, Field(allow_inf_nan=False)]
    nbf: float = 0
    note: Note | None = None
    revision: StrictInt | None = None
    context: Json = None
    via: Literal["signal", "operator"] | None = None


def sign(secret: str, workflow_id: str, signal: str, user_id: str, now: datetime, **more: object) -> str:
    import jwt

    claims: dict[str, object] = {
        "sub": user_id,
        "aud": workflow_id,
        "signal": signal,
        "jti": uuid4().hex,
        "exp": now + _LIFETIME,
    }
    claims |= {name: value for name, value in more.items() if value is not None}
    return jwt.encode(claims, jwt.Key.load(secret, _ALGORITHM))


def read(secret: str, workflow_id: str, token: str) -> Proof | None:
    """None unless it was made for this workflow. Its time is for the database's clock."""
    import jwt  # Not before the process has chosen whether it gets cryptography.

    try:
        claims = jwt.decode(
            token.strip(),
            jwt.Key.load(secret, _ALGORITHM),
            audience=workflow_id,
            options={"verify_exp": False, "verify_nbf": False, "verify_iat": False},
        )
        return Proof.model_validate(claims)
    except jwt.PyJWTError, ValidationError:
        return None


def keys_of(signal: Signal, proof: Proof | None) -> list[str]:
    """What it is known by when it comes again. All are kept, and the last says whether it is new."""
    if proof:
        return [f"proof {proof.jti}"]
    in_order = signal.model_dump_json(exclude={"since_reset"})
    return [in_order, f"{signal.since_reset} {in_order}"] if signal.since_reset else [in_order]


def sender(
    signal: Signal, proof: Proof | None, role: Role | None, now: datetime
) -> tuple[Actor, str | None, Via]:
    """With their note. `role` is that of the proof's user."""
    personal = signal.name in (SignalName.ACCEPT, SignalName.REJECT)
    if signal.name is None:
        raise Refusal(400, "unknown_signal", "A handoff takes accept, reject, retry, withdraw and stop.")
    if (signal.malformed and not proof) or (personal and not signal.argument.proof):
        raise Refusal(400, "malformed_signal", "The signal's argument is not of the expected shape.")
    if not personal:
        return OPERATOR, signal.argument.note, "signal"
    if not (proof and proof.signal == signal.name and proof.nbf <= now.timestamp() < proof.exp):
        raise Refusal(401, "invalid_proof", "The proof is not a valid one for this signal and workflow.")
    if not suffices(role, ROLE_TO_DECIDE):
        raise Refusal(403, "insufficient_role", f"Deciding needs the role {ROLE_TO_DECIDE}.")
    return Actor.user(proof.sub), proof.note, proof.via or "signal"
