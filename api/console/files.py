"""The page and its scripts and styles, served as they are written."""

import hashlib
from functools import cache
from importlib.resources import files
from pathlib import PurePath

from fastapi import APIRouter, Response

from api.access import Anyone, Caller
from domain.errors import NotFound

router = APIRouter(include_in_schema=False)

_TYPES = {".html": "text/html", ".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    # Always asked for again, so that an upgrade never mixes old scripts with new ones.
    "Cache-Control": "no-cache",
}


@cache
def _contents() -> dict[str, bytes]:
    folder = files("api.console") / "static"
    return {each.name: each.read_bytes() for each in folder.iterdir() if PurePath(each.name).suffix in _TYPES}


def _serve(caller: Caller, name: str) -> Response:
    if (content := _contents().get(name)) is None:
        raise NotFound("file")
    headers = _HEADERS | {"ETag": f'"{hashlib.sha256(content).hexdigest()[:16]}"'}
    if headers["ETag"] in caller.request.headers.get("if-none-match", ""):
        return Response(status_code=304, headers=headers)
    return Response(content, headers=headers, media_type=_TYPES[PurePath(name).suffix])


@router.api_route("/", methods=["GET", "HEAD"])
async def console_page(caller: Anyone) -> Response:
    return _serve(caller, "index.html")


@router.get("/console/static/{name}")
async def console_file(caller: Anyone, name: str) -> Response:
    return _serve(caller, name)
