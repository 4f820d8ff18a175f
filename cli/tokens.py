"""People's tokens, as the settings say they are made and checked."""

from pydantic import ValidationError

from api.credentials import UserTokens
from cli.failure import Failure
from cli.settings import Settings
from domain.errors import explain
from domain.wire import USER_ID


def user_tokens(settings: Settings) -> UserTokens:
    secret = None if settings.jwks_url else settings.required("jwt_secret")
    return UserTokens(
        secret, settings.jwks_url, settings.jwks_algorithm, settings.jwt_issuer, settings.jwt_audience
    )


def issue(settings: Settings, user_id: str, seconds: int) -> str:
    if settings.jwks_url:
        raise Failure("HANDOFF_JWKS_URL is set, so tokens come from your identity provider.")
    return user_tokens(settings).issue(user_id, seconds)


def checked_user(user_id: str) -> str:
    try:
        return USER_ID.validate_python(user_id)
    except ValidationError as error:
        raise Failure(f"USER: {explain(error.errors()[0])[1]}.") from None
