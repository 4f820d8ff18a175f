"""Verifying people's tokens, their sign-ins to the console, and the engine's token."""

import asyncio
import hashlib
import hmac
import time
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal
from uuid import UUID, uuid4

import jwt
from pydantic import ValidationError

from domain.errors import Refusal, Unauthenticated
from domain.wire import USER_ID

_SECRET_ALGORITHM = "HS256"


@dataclass(frozen=True)
class Person:
    user_id: str
    expires_at: float
    # Set for a sign-in link or cookie, which can be spent before it expires.
    login_id: UUID | None = None
    # The digest of the key that must come with the cookie.
    lock: str | None = None


def lock_for(page_key: str | None) -> str | None:
    return hashlib.sha256(page_key.encode()).hexdigest() if page_key else None


Purpose = Literal["link", "cookie"]


@dataclass(frozen=True)
class SignIns:
    """The console's tokens. Each purpose has a key of its own, so none passes for another or for a JWT."""

    secret: str = field(repr=False)

    def _key(self, purpose: str) -> bytes:
        # With no colon, this can never be the text of a signal's proof.
        return hmac.digest(self.secret.encode(), f"handoff console {purpose}".encode(), "sha256")

    @cached_property
    def cookie_name(self) -> str:
        """Browsers share cookies between ports, so two installations on one host need two names."""
        return f"handoff_{self._key('name').hex()[:8]}"

    def issue(self, purpose: Purpose, user_id: str, seconds: int, lock: str | None = None) -> str:
        claims = {"sub": user_id, "exp": int(time.time()) + seconds, "jti": uuid4().hex, "lock": lock}
        return jwt.encode(claims, self._key(purpose), _SECRET_ALGORITHM)

    def verify(self, purpose: Purpose, token: str) -> Person:
        try:
            claims = jwt.decode(token, self._key(purpose), algorithms=[_SECRET_ALGORITHM])
        except jwt.ExpiredSignatureError:
            raise Unauthenticated(f"This sign-in {purpose} has expired.") from None
        except (jwt.PyJWTError, UnicodeError):
            raise Unauthenticated(f"This sign-in {purpose} is not valid here.") from None
        return Person(claims["sub"], claims["exp"], UUID(claims["jti"]), claims.get("lock"))


@dataclass(frozen=True)
class UserTokens:
    """Checked against `secret` or `jwks_url`, with one algorithm that no token can choose."""

    secret: str | None = field(repr=False)
    jwks_url: str | None = None
    jwks_algorithm: str = "RS256"
    issuer: str | None = None
    audience: str | None = None
    # Keys the console's sign-ins where there is no `secret`.
    sign_in_secret: str | None = field(default=None, repr=False)

    @cached_property
    def sign_ins(self) -> SignIns:
        secret = self.secret or self.sign_in_secret
        assert secret
        return SignIns(secret)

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
