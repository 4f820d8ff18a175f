"""Finding what a person means by a name, an id or the start of an id. Nothing is guessed."""

import re
import unicodedata
from collections.abc import Callable
from typing import TYPE_CHECKING
from uuid import UUID

from cli.answers import Json, Refused
from service import variables
from service.failure import Failure

if TYPE_CHECKING:
    from cli.terminal.api import Api

_CANDIDATES = 10


def whole_id(typed: str | None) -> str | None:
    try:
        return str(UUID((typed or "").strip()))
    except ValueError:
        return None


def workspace(api: Api, typed: str | None) -> Json:
    return _one("workspace", api.items("/workspaces"), typed)


def project(api: Api, typed: str | None) -> Json:
    """With none typed, that of HANDOFF_PROJECT_ID, or else the only one."""
    if typed is None:
        typed = variables.given().get("project_id")

    def places(candidates: list[Json]) -> list[str]:
        names = names_of(api, "/workspaces")
        return [f"in {names.get(each['workspaceId'], each['workspaceId'])}" for each in candidates]

    return _by_id(api, "/projects", typed) or _one("project", api.items("/projects"), typed, places)


def session(api: Api, project_id: str, typed: str | None, *, only_open: bool = False) -> Json:
    path = f"/projects/{project_id}/sessions"
    if found := _by_id(api, path, typed):
        return found
    sessions = [each for each in api.items(path) if not only_open or each["status"] == "active"]
    return _one("open session" if only_open else "session", sessions, typed)


def key(api: Api, project_id: str, typed: str) -> Json:
    return _one("key", api.items(f"/projects/{project_id}/engine-keys"), typed)


def names_of(api: Api, path: str) -> dict[str, str]:
    return {each["id"]: each["name"] for each in api.items(path)}


def _by_id(api: Api, path: str, typed: str | None) -> Json | None:
    try:
        found: Json | None = api.get(f"{path}/{id}") if (id := whole_id(typed)) else None
    except Refused as refusal:
        if refusal.status != 404:
            raise
        return None  # It may be a name: an engine's key for a session often is a UUID.
    return found


def _dates(candidates: list[Json]) -> list[str]:
    return [f"made {each['createdAt'][:10]}" for each in candidates]


def _one(
    kind: str, known: list[Json], typed: str | None, details: Callable[[list[Json]], list[str]] = _dates
) -> Json:
    found, noun = known if typed is None else _matching(known, typed), kind.split()[-1]
    if len(found) == 1:
        return found[0]
    if not found:
        if typed is None:
            verb = "open" if noun == "session" else "create"
            raise Failure(f"You have no {kind}. `handoff {noun} {verb}` makes one.")
        raise Failure(f"You have no {kind} with the name or id {typed!r}. `handoff {noun} list` lists them.")
    shown = found[:_CANDIDATES]
    lines = [
        " ".join(f"{each['id']} {each['name'] or each.get('key') or ''} ({detail})".split())
        for each, detail in zip(shown, details(shown), strict=True)
    ]
    lines += [f"and {len(found) - len(shown)} more"] * (found != shown)
    ask = f". Choose with --{noun}" if typed is None else f" that {typed!r} could mean. Give its id"
    raise Failure("\n  ".join([f"You have more than one {kind}{ask}:", *lines]))


def _matching(known: list[Json], typed: str) -> list[Json]:
    if same_id := [each for each in known if each["id"] == whole_id(typed)]:
        return same_id
    loose = _loosely(typed)
    is_prefix = re.fullmatch(r"[0-9a-f-]{8,36}", loose)
    found = [
        each
        for each in known
        if loose in map(_loosely, _names(each)) or (is_prefix and each["id"].startswith(loose))
    ]
    return [each for each in found if typed in _names(each)] or found


def _names(thing: Json) -> list[str]:
    return [name for name in (thing["name"], thing.get("key")) if name]


def _loosely(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())
