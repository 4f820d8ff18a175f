"""Bodies and query parameters that several routes share."""

from difflib import get_close_matches
from typing import Annotated, Any
from uuid import UUID

from fastapi import Depends, Query, Request, params
from fastapi.dependencies.utils import get_flat_params

from domain.errors import InvalidInput
from domain.wire import MAX_BIGINT, Note, Wire
from store.paging import Window

MAX_PAGE = 200
# By route.
_FILTERS: dict[object, list[str]] = {}

ProjectQuery = Annotated[UUID | None, Query(alias="projectId", description="Needed with the service token.")]
Limit = Annotated[int, Query(ge=1, description=f"More than {MAX_PAGE} gives {MAX_PAGE}.")]


class WithNote(Wire):
    note: Note | None = None


def note_of(body: WithNote | None) -> str | None:
    return body.note if body else None


def _refuse_unknown_filters(request: Request) -> None:
    """A misspelt filter would otherwise give the whole list, which looks like an answer."""
    if (route := request.scope["route"]).endpoint not in _FILTERS:
        _FILTERS[route.endpoint] = [
            each.alias
            for each in get_flat_params(route.dependant)
            if not isinstance(each.field_info, params.Path | params.Header)
        ]
    known = _FILTERS[route.endpoint]
    # The console's key to its cookie.
    for name in sorted(request.query_params.keys() - {*known, "pageKey"}):
        close = get_close_matches(name, known, n=1)
        hint = f"did you mean {close[0]}?" if close else f"it takes {', '.join(known)}"
        raise InvalidInput(name, f"is no filter of this list; {hint}")


def _by_cursor(longest: int) -> Any:
    async def window(
        request: Request,
        cursor: Annotated[str | None, Query(pattern=r"^[0-9]{0,32}$")] = None,
        limit: Annotated[int, Query(ge=1, description=f"More than {longest} gives {longest}.")] = 50,
    ) -> Window:
        _refuse_unknown_filters(request)
        return Window(int(cursor or 0), min(limit, longest))

    return Depends(window)


async def _by_seq(
    request: Request,
    after_seq: Annotated[int, Query(alias="afterSeq", ge=0, le=MAX_BIGINT)] = 0,
    limit: Limit = 50,
) -> Window:
    _refuse_unknown_filters(request)
    return Window(after_seq, min(limit, MAX_PAGE))


ByCursor = Annotated[Window, _by_cursor(MAX_PAGE)]
ByLongCursor = Annotated[Window, _by_cursor(1000)]
BySeq = Annotated[Window, Depends(_by_seq)]
