"""Verifying people's tokens, their sign-ins to the console, and the engine's token."""

import hashlib
import hmac
import time
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal
from uuid import UUID, uuid4

import jwt
import structlog
from pydantic import ValidationError

from api.minting import SECRET_ALGORITHM, mint
from api.provider_keys import ProviderKeys, UnknownKey
from domain.errors import Unauthenticated
from domain.wire import USER_ID

log = structlog.get_logger()

_CLOCK_LEEWAY_SECONDS = 60
# Anyone can send a bad token, so each cause is logged only this often.
_LOG_EVERY_SECONDS = 60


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

    def _derived(self, purpose: str) -> bytes:
        # With no colon, this can never be the text of a signal's proof.
        return hmac.digest(self.secret.encode(), f"handoff console {purpose}".encode(), "sha256")

    def _key(self, purpose: Purpose) -> jwt.Key:
        return jwt.Key.from_secret(self._derived(purpose), SECRET_ALGORITHM)

    @cached_property
    def cookie_name(self) -> str:
        """Browsers share cookies between ports, so two installations on one host need two names."""
        return f"handoff_{self._derived('name').hex()[:8]}"

    def issue(self, purpose: Purpose, user_id: str, seconds: int, lock: str | None = None) -> str:
        claims = {"sub": user_id, "exp": int(time.time()) + seconds, "jti": uuid4().hex, "lock": lock}
        return jwt.encode(claims, self._key(purpose))

    def verify(self, purpose: Purpose, token: str) -> Person:
        try:
            claims = jwt.decode(token, self._key(purpose))
        except jwt.ExpiredSignatureError:
            raise Unauthenticated(f"This sign-in {purpose} has expired.") from None
        except jwt.PyJWTError, UnicodeError:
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
    _logged_at: dict[str, float] = field(default_factory=dict, init=False, repr=False)

    @cached_property
    def sign_ins(self) -> SignIns:
        secret = self.secret or self.sign_in_secret
        assert secret
        return SignIns(secret)

    @cached_property
    def _keys(self) -> ProviderKeys:
        return ProviderKeys(self.jwks_url or "")

    def issue(self, user_id: str, seconds: int) -> str:
        assert self.secret
        return mint(self.secret, user_id, seconds, self.issuer, self.audience)

    @property
    def _algorithm(self) -> str:
        return SECRET_ALGORITHM if self.secret else self.jwks_algorithm

    async def verify(self, token: str) -> Person:
        try:
            claims = jwt.decode(
                token,
                jwt.Key.load(self.secret, SECRET_ALGORITHM)
                if self.secret
                else await self._keys.key_for(token),
                algorithms=[self._algorithm],
                issuer=self.issuer,
                audience=self.audience,
                leeway=_CLOCK_LEEWAY_SECONDS,
                options={"require": ["exp", "sub"]},
            )
            # Whoever holds the secret chose the token's life, and gets no more than that.
            expires_at = float(claims["exp"]) + (0 if self.secret else _CLOCK_LEEWAY_SECONDS)
            if expires_at <= time.time():
                raise jwt.ExpiredSignatureError
            return Person(USER_ID.validate_python(claims["sub"]), expires_at)
        except (jwt.PyJWTError, ValueError, TypeError, OverflowError, RecursionError) as error:
            cause = self._cause(error)
            self._log(cause, error, token)
            raise Unauthenticated(cause) from None

    def _cause(self, error: Exception) -> str:
        """It quotes nothing that the caller wrote, and no setting's value but the algorithm."""
        match error:
            case jwt.ExpiredSignatureError():
                return "The token has expired."
            case jwt.ImmatureSignatureError():
                return "The token is not valid yet. Compare its issuer's clock with this server's."
            case jwt.InvalidAudienceError():
                return "The token's `aud` is not the one in HANDOFF_JWT_AUDIENCE."
            case jwt.InvalidIssuerError():
                return "The token's `iss` is not the one in HANDOFF_JWT_ISSUER."
            case jwt.MissingRequiredClaimError():
                return f"The token has no `{error.claim}`."
            case jwt.exceptions.InvalidSubjectError() | ValidationError():
                return "The token's `sub` is not a valid user id."
            case jwt.InvalidAlgorithmError():
                return f"The token is not signed with {self._algorithm}."
            case jwt.InvalidSignatureError():
                return "The token's signature is wrong."
            case UnknownKey():
                return "The token's key is not among those at HANDOFF_JWKS_URL."
        return "The token is not valid."

    def _log(self, cause: str, error: Exception, token: str) -> None:
        now = time.monotonic()
        if cause in self._logged_at and now - self._logged_at[cause] < _LOG_EVERY_SECONDS:
            return
        self._logged_at[cause], found = now, {}
        # These are checked after the signature, so the values are the issuer's.
        if isinstance(error, jwt.InvalidAudienceError | jwt.InvalidIssuerError):
            claims = jwt.decode(token, options={"verify_signature": False})
            found = {"aud": claims.get("aud"), "iss": claims.get("iss")}
        log.warning("identity.token_refused", cause=cause, **found)


@dataclass(frozen=True)
class ServiceTokens:
    header: str
    accepted: tuple[str, ...] = field(repr=False)

    def accepts(self, token: str) -> bool:
        return any(hmac.compare_digest(token.encode(), each.encode()) for each in self.accepted)
