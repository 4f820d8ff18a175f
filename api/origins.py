"""Refusing writes that another site's page makes a browser send, with a cookie or through a proxy."""

from urllib.parse import urlsplit

from starlette.requests import Request

from api.services import services_of
from domain.errors import Refusal

_READS = ("GET", "HEAD")
_FORMS = ("application/x-www-form-urlencoded", "multipart/form-data", "text/plain")


def require_own_page(request: Request) -> None:
    """For the cookie, which only the console has a use for. Another port of this host is another origin."""
    if request.method not in _READS and not _is_own(request):
        raise _refused("The console's sign-in works only from the console's own pages.")


def require_trusted_sender(request: Request) -> None:
    """For what goes with all that a browser sends, forged or not: a proxy's token, or a kept password."""
    if request.method in _READS or not is_from_browser(request):
        return
    if not _is_own(request) and not _is_let_in(request):
        raise _refused("A page of another origin sent this. To let it in, name it in HANDOFF_CORS_ORIGINS.")


def is_from_browser(request: Request) -> bool:
    return "origin" in request.headers or "sec-fetch-site" in request.headers


def _is_own(request: Request) -> bool:
    if site := request.headers.get("sec-fetch-site"):
        return site in ("same-origin", "none")
    # Over plain HTTP, browsers send only `Origin`. A proxy may have rewritten `Host`.
    public = urlsplit(services_of(request).public_url.lower())
    host = request.headers.get("host")
    return request.headers.get("origin") in (
        f"{public.scheme}://{public.netloc}",
        f"http://{host}",
        f"https://{host}",
    )


def _is_let_in(request: Request) -> bool:
    headers, origins = request.headers, services_of(request).cors_origins
    if headers.get("origin") in origins:
        return True
    scripted = headers.get("sec-fetch-mode", "cors") == "cors"
    return "*" in origins and scripted and not headers.get("content-type", "").lower().startswith(_FORMS)


def _refused(message: str) -> Refusal:
    return Refusal(403, "cross_site_request", message)
