"""Making an offer, searching handoffs, and exporting the audit feed."""

import sys
from argparse import BooleanOptionalAction
from typing import Literal

from cli.arguments import context_of, moment_of
from cli.parsing import Argument, Group, number
from cli.terminal import naming
from cli.terminal.options import connected, json_option, project_option, workspace_option
from cli.terminal.text import one_line, print_json

app = Group()
audit = app.group("audit", "Export a workspace's audit feed.")

since_option = Argument(
    "--since", metavar="TIME", help="An age such as 2d, or a date. With no offset, it is UTC."
)
until_option = Argument("--until", metavar="TIME", help="Before this. Written as --since is.")
only_project_option = Argument("--project", metavar="NAME", help="Or its id. Default: all.")


@app.command(
    Argument("agent"),
    Argument("--session", metavar="NAME", help="Or its id. Default: the only open one."),
    project_option,
    Argument("--context", metavar="JSON", help="What AGENT starts with."),
    Argument("--task"),
    Argument("--artifact", metavar="ID"),
    json_option,
)
def offer(
    agent: str,
    session: str | None,
    project: str | None,
    context: str | None,
    task: str | None,
    artifact: str | None,
    as_json: bool,
) -> None:
    """Offer a handoff to AGENT. It waits until a person accepts it."""
    body = {"toAgent": agent, "context": context_of(context), "task": task, "artifactId": artifact}
    with connected() as api:
        place = naming.session(api, naming.project(api, project)["id"], session, only_open=True)
        made = api.post(f"/projects/{place['projectId']}/sessions/{place['id']}/handoffs", body)
    if as_json:
        print_json(made)
        return
    outcomes = {"ja_oferecido": "An offer was already waiting", "substituiu_oferta": "Replaced the offer"}
    said = f"{outcomes.get(made['desfecho'], 'Made an offer')} to {made['toAgent']}."
    print(one_line(f"{said} `handoff accept {made['id'][:8]}` accepts it."))


@app.command(
    Argument("text", nargs="?", help="To find in ids, names, tasks and notes."),
    Argument("--state", help="A status or a stage, such as offered or failed."),
    only_project_option,
    Argument("--session", metavar="NAME", help="Or its id."),
    Argument("--to", dest="target", metavar="AGENT"),
    Argument("--from", dest="source", metavar="AGENT"),
    Argument("--decided-by", metavar="USER"),
    Argument("--id", metavar="PREFIX", help="The start of a handoff's id."),
    since_option,
    until_option,
    Argument(
        "--needs-attention",
        action=BooleanOptionalAction,
        help="It waits, has failed, is stuck, or has left nobody at work.",
    ),
    Argument(
        "--order",
        type=str.lower,
        default="newest",
        help="Default: %(default)s.",
        choices=["newest", "oldest"],
    ),
    number("--limit", 0, default=50, help="0 lists all. Default: %(default)s."),
    json_option,
    name="list",
)
def list_handoffs(
    text: str | None,
    state: str | None,
    project: str | None,
    session: str | None,
    target: str | None,
    source: str | None,
    decided_by: str | None,
    id: str | None,
    since: str | None,
    until: str | None,
    needs_attention: bool | None,
    order: Literal["newest", "oldest"],
    limit: int,
    as_json: bool,
) -> None:
    """Search the handoffs of all your projects."""
    wanted = {
        "q": text,
        "state": state and state.strip().lower(),
        "toAgent": target,
        "fromAgent": source,
        "decidedBy": decided_by,
        "idPrefix": id and id.strip().removeprefix("handoff-"),
        "since": moment_of("--since", since),
        "until": moment_of("--until", until),
        "needsAttention": needs_attention,
        "order": order,
    }
    with connected() as api:
        if project is not None:
            wanted["projectId"] = project = naming.project(api, project)["id"]
        if session is not None:
            # An id is enough to search by, in whichever project.
            wanted["sessionId"] = (project is None and naming.whole_id(session)) or naming.session(
                api, naming.project(api, project)["id"], session
            )["id"]
        found = api.items("/handoffs", limit + 1 if limit else None, **wanted)
        shown = found[: limit or None]
        if as_json:
            print_json(shown)
        else:
            from cli.terminal import tables

            tables.print_handoffs(shown, naming.names_of(api, "/projects") if shown else {})
    if len(found) > len(shown):
        print(f"There are more than these {limit}. `--limit 0` lists all.", file=sys.stderr)


@audit.command(
    workspace_option,
    since_option,
    until_option,
    only_project_option,
    Argument("--type", help="Such as handoff.accepted."),
    Argument(
        "--format", type=str.lower, default="jsonl", help="Default: %(default)s.", choices=["jsonl", "csv"]
    ),
    Argument("--cursor", help="Where an export that was cut short ended."),
)
def export(
    workspace: str | None,
    since: str | None,
    until: str | None,
    project: str | None,
    type: str | None,
    format: Literal["jsonl", "csv"],
    cursor: str | None,
) -> None:
    """Write the audit feed, as it is now, to standard output. The oldest entry comes first."""
    from cli.terminal.export import write_feed

    wanted = {"since": moment_of("--since", since), "until": moment_of("--until", until), "type": type}
    with connected() as api:
        # A deleted project has entries, and no name to look up.
        wanted["projectId"] = naming.whole_id(project)
        if project is not None and not wanted["projectId"]:
            found = naming.project(api, project)
            wanted["projectId"], workspace = found["id"], workspace or found["workspaceId"]
        write_feed(api, f"/workspaces/{naming.workspace(api, workspace)['id']}/audit", wanted, format, cursor)
