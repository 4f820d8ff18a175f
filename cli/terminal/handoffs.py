"""What the terminal commands ask of the HTTP API."""

import asyncio
import re
from collections.abc import Awaitable, Callable

from cli.client import ApiClient, Json
from cli.terminal import output
from service.failure import Failure
from service.home import load_settings

_CANDIDATES = 5


def run(command: Callable[[ApiClient], Awaitable[None]]) -> None:
    settings = load_settings()
    token = re.sub(r"(?i)^bearer\s+", "", settings.token or "")
    if not re.fullmatch(r"[!-~]+", token):
        problem = "is not a JWT" if token else "is not set"
        raise Failure(f'HANDOFF_TOKEN {problem}. Try: export HANDOFF_TOKEN="$(handoff token USER)"')

    async def connected() -> None:
        async with ApiClient.as_user(settings.public_url, token) as api:
            await command(api)

    try:
        asyncio.run(connected())
    except Failure as failure:
        # A refusal may quote what someone else wrote.
        raise Failure(output.harmless(str(failure))) from None


async def inbox(api: ApiClient, as_json: bool) -> None:
    cards: list[Json] = []
    for state in ("offered", "failed"):
        cursor = "0"
        while cursor:
            page = await api.get("/console/inbox", state=state, cursor=cursor, limit=200)
            cards += page["items"]
            cursor = page["nextCursor"]
    if as_json:
        output.print_json([card["handoff"] for card in cards])
    else:
        output.print_inbox(cards)


async def show(api: ApiClient, typed: str, as_json: bool) -> None:
    path = await _path_of(api, typed)
    if as_json:
        output.print_json(await api.get(path))
    else:
        output.print_card(await api.get(f"/console{path}"))


async def act(api: ApiClient, action: str, typed: str, body: Json, as_json: bool) -> None:
    path = await _path_of(api, typed)
    handoff = await api.post(f"{path}/{action}", body)
    if as_json:
        output.print_json(handoff)
    else:
        dismissed = action == "stop" and handoff["stage"] != "stopped"
        output.print_outcome(await api.get(f"/console{path}"), dismissed)


async def _path_of(api: ApiClient, typed: str) -> str:
    # A workflow's id, as the Temporal UI shows it, will do too.
    prefix = typed.strip().lower().removeprefix("handoff-")
    digits = prefix.replace("-", "")
    if not re.fullmatch(r"[0-9a-f]{1,32}", digits):
        raise Failure(f"{typed!r} is not a handoff's id or the start of one. `handoff inbox` lists them.")
    page = await api.get("/handoffs", idPrefix=digits, limit=_CANDIDATES)
    match page["items"]:
        case []:
            raise Failure(f"No handoff in your projects has an id that starts with {prefix}.")
        case [only]:
            return f"/projects/{only['projectId']}/sessions/{only['sessionId']}/handoffs/{only['id']}"
    found = [f"  {each['id']}  to {each['toAgent']}, {output.state_of(each)}" for each in page["items"]]
    more = ["  and more"] if page["nextCursor"] else []
    raise Failure("\n".join([f"More than one handoff starts with {prefix}. Type more of it:", *found, *more]))
