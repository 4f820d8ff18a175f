"""People's tokens, as the settings say they are made and checked. `handoff token` loads little of this."""

import re
import secrets
from typing import TYPE_CHECKING

from api.minting import mint
from service import home
from service.failure import Failure

if TYPE_CHECKING:
    from api.credentials import UserTokens
    from service.settings import Settings


def user_tokens(settings: Settings) -> UserTokens:
    from api.credentials import UserTokens

    return UserTokens(
        secret=None if settings.jwks_url else settings.required("jwt_secret"),
        jwks_url=settings.jwks_url,
        jwks_algorithm=settings.jwks_algorithm,
        issuer=settings.jwt_issuer,
        audience=settings.jwt_audience,
        # With none set, a key that nobody has: then only the identity provider signs people in.
        sign_in_secret=settings.login_secret or secrets.token_hex(32),
    )


def issue(settings: Settings, user_id: str, seconds: int) -> str:
    if settings.jwks_url:
        raise Failure("HANDOFF_JWKS_URL is set, so tokens come from your identity provider.")
    return user_tokens(settings).issue(user_id, seconds)


def issue_at_a_glance(user_id: str, seconds: int) -> str:
    found = home.glance()
    if "jwks_url" in found or len(found.get("jwt_secret", "")) < 32:
        return issue(home.load_settings(), user_id, seconds)  # It says what is wrong.
    return mint(found["jwt_secret"], user_id, seconds, found.get("jwt_issuer"), found.get("jwt_audience"))


def login_link(settings: Settings, user_id: str, seconds: int) -> str:
    """The token is in the fragment, which browsers do not send: no log holds it, and no GET spends it."""
    if settings.jwks_url and not settings.login_secret:
        raise Failure("With HANDOFF_JWKS_URL, sign-in links need HANDOFF_LOGIN_SECRET, here and on the API.")
    token = user_tokens(settings).sign_ins.issue("link", user_id, seconds)
    return f"{settings.public_url}/#/login?token={token}"


def checked_user(user_id: str) -> str:
    if re.fullmatch(r"[!-~]{1,100}", user_id):
        return user_id
    from domain.wire import USER_ID
    from service.settings import checked

    return checked("USER", USER_ID, user_id)
