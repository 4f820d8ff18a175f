"""Making an offer, searching handoffs, and exporting the audit feed."""

import sys
from typing import Annotated, Literal

import typer

from cli.arguments import context_of, moment_of
from cli.terminal import naming
from cli.terminal.options import AsJson, InProject, InWorkspace, connected, group

app = typer.Typer()
audit = group(app, "audit", "Export a workspace's audit feed.")

Since = Annotated[
    str | None, typer.Option(metavar="TIME", help="An age such as 2d, or a date. With no offset, it is UTC.")
]
Until = Annotated[str | None, typer.Option(metavar="TIME", help="Before this. Written as --since is.")]
OnlyProject = Annotated[
    str | None, typer.Option("--project", metavar="NAME", help="Or its id. Default: all.")
]


@app.command()
def offer(
    agent: str,
    session: Annotated[
        str | None, typer.Option(metavar="NAME", help="Or its id. Default: the only open one.")
    ] = None,
    project: InProject = None,
    context: Annotated[str | None, typer.Option(metavar="JSON", help="What AGENT starts with.")] = None,
    task: str | None = None,
    artifact: Annotated[str | None, typer.Option(metavar="ID")] = None,
    as_json: AsJson = False,
) -> None:
    """Offer a handoff to AGENT. It waits until a person accepts it."""
    from cli.terminal import output, tables

    body = {"toAgent": agent, "context": context_of(context), "task": task, "artifactId": artifact}
    with connected() as api:
        place = naming.session(api, naming.project(api, project)["id"], session, only_open=True)
        made = api.post(f"/projects/{place['projectId']}/sessions/{place['id']}/handoffs", body)
    if as_json:
        output.print_json(made)
        return
    outcomes = {"ja_oferecido": "An offer was already waiting", "substituiu_oferta": "Replaced the offer"}
    said = f"{outcomes.get(made['desfecho'], 'Made an offer')} to {made['toAgent']}."
    print(tables.one_line(f"{said} `handoff accept {made['id'][:8]}` accepts it."))


@app.command("list")
def list_handoffs(
    text: Annotated[str | None, typer.Argument(help="To find in ids, names, tasks and notes.")] = None,
    state: Annotated[str | None, typer.Option(help="A status or a stage, such as offered or failed.")] = None,
    project: OnlyProject = None,
    session: Annotated[str | None, typer.Option(metavar="NAME", help="Or its id.")] = None,
    target: Annotated[str | None, typer.Option("--to", metavar="AGENT")] = None,
    source: Annotated[str | None, typer.Option("--from", metavar="AGENT")] = None,
    decided_by: Annotated[str | None, typer.Option(metavar="USER")] = None,
    id: Annotated[str | None, typer.Option(metavar="PREFIX", help="The start of a handoff's id.")] = None,
    since: Since = None,
    until: Until = None,
    needs_attention: Annotated[
        bool | None, typer.Option(help="It waits, has failed, is stuck, or has left nobody at work.")
    ] = None,
    order: Literal["newest", "oldest"] = "newest",
    limit: Annotated[int, typer.Option(min=0, help="0 lists all.")] = 50,
    as_json: AsJson = False,
) -> None:
    """Search the handoffs of all your projects."""
    from cli.terminal import output, tables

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
            output.print_json(shown)
        else:
            tables.print_handoffs(shown, naming.names_of(api, "/projects") if shown else {})
    if len(found) > len(shown):
        print(f"There are more than these {limit}. `--limit 0` lists all.", file=sys.stderr)


@audit.command()
def export(
    workspace: InWorkspace = None,
    since: Since = None,
    until: Until = None,
    project: OnlyProject = None,
    type: Annotated[str | None, typer.Option(help="Such as handoff.accepted.")] = None,
    format: Annotated[Literal["jsonl", "csv"], typer.Option(case_sensitive=False)] = "jsonl",
    cursor: Annotated[str | None, typer.Option(help="Where an export that was cut short ended.")] = None,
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
