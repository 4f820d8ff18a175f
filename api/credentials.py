"""Verifying people's tokens and the engine's."""

import asyncio
import hmac
import time
from dataclasses import dataclass, field
from functools import cached_property

import jwt
from pydantic import ValidationError

from domain.errors import Refusal, Unauthenticated
from domain.wire import USER_ID

_SECRET_ALGORITHM = "HS256"


@dataclass(frozen=True)
class Person:
    user_id: str
    expires_at: float


@dataclass(frozen=True)
class UserTokens:
    """Checked against `secret` or `jwks_url`, with one algorithm that no token can choose."""

    secret: str | None = field(repr=False)
    jwks_url: str | None = None
    jwks_algorithm: str = "RS256"
    issuer: str | None = None
    audience: str | None = None

    @cached_property
    def _keys(self) -> jwt.PyJWKClient:
        return jwt.PyJWKClient(self.jwks_url or "", timeout=3)

    def issue(self, user_id: str, seconds: int) -> str:
        assert self.secret
        claims = {"sub": user_id, "exp": int(time.time()) + seconds, "iss": self.issuer, "aud": self.audience}
        return jwt.encode(
            {name: value for name, value in claims.items() if value}, self.secret, _SECRET_ALGORITHM
        )

    async def verify(self, token: str) -> Person:
        try:
            key = self.secret or (await asyncio.to_thread(self._keys.get_signing_key_from_jwt, token)).key
            claims = jwt.decode(
                token,
                key,
                algorithms=[_SECRET_ALGORITHM if self.secret else self.jwks_algorithm],
                issuer=self.issuer,
                audience=self.audience,
                options={"require": ["exp", "sub"]},
            )
            return Person(USER_ID.validate_python(claims["sub"]), float(claims["exp"]))
        except jwt.PyJWKClientConnectionError:
            raise Refusal(
                503, "identity_unavailable", "The identity provider's keys are out of reach."
            ) from None
        except jwt.ExpiredSignatureError:
            raise Unauthenticated("The token has expired.") from None
        except (jwt.PyJWTError, ValidationError, TypeError, OverflowError):
            raise Unauthenticated("The token is not valid.") from None


@dataclass(frozen=True)
class ServiceTokens:
    header: str
    accepted: tuple[str, ...] = field(repr=False)

    def verify(self, token: str | None) -> None:
        sent = (token or "").encode()
        if not any(hmac.compare_digest(sent, each.encode()) for each in self.accepted):
            raise Unauthenticated(f"Send the service token in the {self.header} header.")
