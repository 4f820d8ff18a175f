"""A signal's proof: a JWT that says who decides what. Nothing outside it counts."""

from datetime import datetime, timedelta
from typing import Annotated, Literal
from uuid import uuid4

import jwt
from pydantic import Field, ValidationError

from domain.errors import Refusal
from domain.wire import Identifier, Note, Wire

_ALGORITHM = "HS256"
_LIFETIME = timedelta(days=1)


class InvalidProof(Refusal):
    def __init__(self) -> None:
        super().__init__(401, "invalid_proof", "The proof is not a valid one for this signal and workflow.")


class Proof(Wire):
    sub: Identifier
    signal: str
    jti: Annotated[str, Field(min_length=1)]
    exp: Annotated[float, Field(allow_inf_nan=False)]
    nbf: float = 0
    note: Note | None = None
    via: Literal["signal", "operator"] | None = None

    def allows(self, signal: str, now: datetime) -> bool:
        return signal == self.signal and self.nbf <= now.timestamp() < self.exp


def sign(secret: str, workflow_id: str, signal: str, user_id: str, now: datetime, **more: object) -> str:
    claims = {
        "sub": user_id,
        "aud": workflow_id,
        "signal": signal,
        "jti": uuid4().hex,
        "exp": now + _LIFETIME,
    }
    return jwt.encode(claims | {name: value for name, value in more.items() if value}, secret, _ALGORITHM)


def read(secret: str, workflow_id: str, token: str) -> Proof | None:
    """None unless it was made for this workflow. Its time is for the database's clock."""
    try:
        claims = jwt.decode(
            token.strip(),
            secret,
            algorithms=[_ALGORITHM],
            audience=workflow_id,
            options={"verify_exp": False, "verify_nbf": False, "verify_iat": False},
        )
        return Proof.model_validate(claims)
    except (jwt.PyJWTError, ValidationError):
        return None
