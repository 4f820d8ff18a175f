"""Trading a one-time link for a cookie, and giving the cookie up."""

from contextlib import suppress

from fastapi import APIRouter, Response

from api import origins
from api.access import Anyone, AnyUser, cookie_name, is_secure, presented_lock
from api.credentials import Person
from api.services import Services
from domain.errors import Unauthenticated
from domain.wire import Wire
from store import logins
from store.transaction import Tx

router = APIRouter(prefix="/console", include_in_schema=False)

_COOKIE_SECONDS = 12 * 3600


class Link(Wire):
    token: str


class Me(Wire):
    user_id: str
    # Behind an identity proxy, signing out is the proxy's business.
    can_sign_out: bool


@router.get("/me")
async def who_am_i(user: AnyUser) -> Me:
    return Me(user_id=user.id, can_sign_out=user.person.login_id is not None)


@router.post("/login", status_code=201)
async def sign_in(caller: Anyone, link: Link, response: Response) -> Me:
    origins.require_own_page(caller.request)
    sign_ins = caller.services.user_tokens.sign_ins
    person = sign_ins.verify("link", link.token.strip())
    earlier = None
    with suppress(Unauthenticated):
        earlier = sign_ins.verify("cookie", caller.request.cookies.get(cookie_name(caller.services), ""))
    await caller.database.write(_trade, person, earlier)
    cookie = sign_ins.issue("cookie", person.user_id, _COOKIE_SECONDS, presented_lock(caller.request))
    _set_cookie(response, caller.services, cookie, _COOKIE_SECONDS)
    return Me(user_id=person.user_id, can_sign_out=True)


def _trade(tx: Tx, link: Person, earlier: Person | None) -> None:
    """The browser is about to forget its earlier cookie, and could then never sign it out."""
    assert link.login_id
    if not logins.spend(tx, link.login_id, link.expires_at):
        raise Unauthenticated("This sign-in link has already been used.")
    if earlier and earlier.login_id:
        logins.sign_out(tx, earlier.user_id, earlier.login_id, earlier.expires_at)


@router.delete("/login", status_code=204)
async def sign_out(user: AnyUser, response: Response) -> None:
    """A copy of the cookie stops working too."""
    if user.person.login_id:
        await user.database.write(logins.sign_out, user.id, user.person.login_id, user.person.expires_at)
    _set_cookie(response, user.services, "", 0)


def _set_cookie(response: Response, services: Services, value: str, seconds: int) -> None:
    response.set_cookie(
        cookie_name(services), value, seconds, secure=is_secure(services), httponly=True, samesite="strict"
    )
