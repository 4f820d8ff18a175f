"""What the terminal commands ask of the HTTP API. Those that print one sentence load no layout."""

import json
import re
from collections.abc import Callable

from cli.answers import Json
from cli.terminal.api import Api, connected
from cli.terminal.text import one_line, print_json
from service.failure import Failure

_CANDIDATES = 5


def run(command: Callable[[Api], None]) -> None:
    with connected() as api:
        command(api)


def inbox(api: Api, as_json: bool) -> None:
    cards = api.get("/console/inbox/entries")
    # Trouble comes last, where it is still in sight when the list is long.
    cards.sort(key=lambda card: card["handoff"]["status"] != "offered")
    if as_json:
        print_json(list(map(_as_json, cards)))
    else:
        from cli.terminal import output

        output.print_inbox(cards)


def show(api: Api, typed: str, as_json: bool) -> None:
    card = _find(api, typed, whole=not as_json)
    if not as_json:
        from cli.terminal import output

        output.print_card(card)
    elif card["direct"]:
        card = api.get(f"/console{_path_of(card)}")
        print_json(_as_json(card) | {name: json.loads(card[name]) for name in ("context", "output")})
    else:
        print_json(api.get(_path_of(card)))


def act(api: Api, action: str, typed: str, body: Json, as_json: bool) -> None:
    card = _find(api, typed)
    path = _path_of(card)
    if not card["direct"]:
        answer = api.post(f"{path}/{action}", body)
    elif action in ("stop", "retry"):
        run = "/projects/{projectId}/sessions/{sessionId}/activations/{activationId}".format_map(
            card["handoff"]
        )
        api.post(f"{run}/{action}", body)
        answer = _as_json(api.get(f"/console{path}"))
    else:
        raise Failure(f"{card['target']} was started directly, so there is no offer to {action}.")
    if as_json:
        print_json(answer)
    else:
        dismissed = action == "stop" and answer["stage"] != "stopped"
        _print_outcome(api.get(f"/console{path}"), dismissed)


def _print_outcome(card: Json, dismissed: bool) -> None:
    handoff = card["handoff"]
    print("Dismissed. " * dismissed + one_line(card["standing"]))
    if handoff["lastError"] and handoff["stage"] != "failed":
        from cli.terminal import output

        output.print_line(f"Still trying: {handoff['lastError']}", "yellow")


def _as_json(card: Json) -> Json:
    return {**card["handoff"], **({"directStart": True} if card["direct"] else {})}


def _path_of(card: Json) -> str:
    return "/projects/{projectId}/sessions/{sessionId}/handoffs/{id}".format_map(card["handoff"])


def _find(api: Api, typed: str, *, whole: bool = False) -> Json:
    # A workflow's id, as the Temporal UI shows it, will do too.
    prefix = re.sub(r"^(handoff|job)-", "", typed.strip().lower())
    digits = prefix.replace("-", "")
    if not re.fullmatch(r"[0-9a-f]{1,32}", digits):
        raise Failure(f"{typed!r} is not a handoff's id or the start of one. `handoff inbox` lists them.")
    cards: list[Json] = api.get("/console/cards", prefix=digits, whole=whole)
    if not cards:
        raise Failure(f"No handoff in your projects has an id that starts with {prefix}.")
    if len(cards) == 1:
        return cards[0]
    from cli.terminal import output

    found = [f"  {each['handoff']['id']}  to {each['target']}, {output.state_of(each)}" for each in cards]
    more = ["  and more"] if found[_CANDIDATES:] else []
    lead = f"More than one handoff starts with {prefix}. Type more of it:"
    raise Failure("\n".join([lead, *found[:_CANDIDATES], *more]))
