"""What the terminal commands ask of the HTTP API."""

import asyncio
import json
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
    cursor: str | None = ""
    while cursor is not None:
        page = await api.get("/console/inbox", cursor=cursor, limit=200)
        cards += page["items"]
        cursor = page["nextCursor"]
    # Trouble comes last, where it is still in sight when the list is long.
    cards.sort(key=lambda card: card["handoff"]["status"] != "offered")
    if as_json:
        output.print_json(list(map(_as_json, cards)))
    else:
        output.print_inbox(cards)


async def show(api: ApiClient, typed: str, as_json: bool) -> None:
    card = await _find(api, typed)
    if as_json and not card["direct"]:
        output.print_json(await api.get(_path_of(card)))
        return
    card = await api.get(f"/console{_path_of(card)}")
    if as_json:
        output.print_json(_as_json(card) | {name: json.loads(card[name]) for name in ("context", "output")})
    else:
        output.print_card(card)


async def act(api: ApiClient, action: str, typed: str, body: Json, as_json: bool) -> None:
    card = await _find(api, typed)
    path = _path_of(card)
    if not card["direct"]:
        answer = await api.post(f"{path}/{action}", body)
    elif action in ("stop", "retry"):
        run = "/projects/{projectId}/sessions/{sessionId}/activations/{activationId}".format_map(
            card["handoff"]
        )
        await api.post(f"{run}/{action}", body)
        answer = _as_json(await api.get(f"/console{path}"))
    else:
        raise Failure(f"{card['target']} was started directly, so there is no offer to {action}.")
    if as_json:
        output.print_json(answer)
    else:
        dismissed = action == "stop" and answer["stage"] != "stopped"
        output.print_outcome(await api.get(f"/console{path}"), dismissed)


def _as_json(card: Json) -> Json:
    return {**card["handoff"], **({"directStart": True} if card["direct"] else {})}


def _path_of(card: Json) -> str:
    return "/projects/{projectId}/sessions/{sessionId}/handoffs/{id}".format_map(card["handoff"])


async def _find(api: ApiClient, typed: str) -> Json:
    # A workflow's id, as the Temporal UI shows it, will do too.
    prefix = re.sub(r"^(handoff|job)-", "", typed.strip().lower())
    digits = prefix.replace("-", "")
    if not re.fullmatch(r"[0-9a-f]{1,32}", digits):
        raise Failure(f"{typed!r} is not a handoff's id or the start of one. `handoff inbox` lists them.")
    cards: list[Json] = await api.get("/console/cards", prefix=digits)
    if not cards:
        raise Failure(f"No handoff in your projects has an id that starts with {prefix}.")
    if len(cards) == 1:
        return cards[0]
    found = [f"  {each['handoff']['id']}  to {each['target']}, {output.state_of(each)}" for each in cards]
    more = ["  and more"] if found[_CANDIDATES:] else []
    lead = f"More than one handoff starts with {prefix}. Type more of it:"
    raise Failure("\n".join([lead, *found[:_CANDIDATES], *more]))
