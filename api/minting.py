"""Making a person's token. It is apart from checking one, which takes far longer to import."""

import time

import jwt

SECRET_ALGORITHM = "HS256"


def mint(secret: str, user_id: str, seconds: int, issuer: str | None, audience: str | None) -> str:
    claims = {"sub": user_id, "exp": int(time.time()) + seconds, "iss": issuer, "aud": audience}
    given = {name: value for name, value in claims.items() if value}
    return jwt.encode(given, jwt.Key.load(secret, SECRET_ALGORITHM))
