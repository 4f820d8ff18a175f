"""Listing and changing workspaces, projects, members, engine keys and sessions."""

import sys
from typing import TYPE_CHECKING, Literal
from urllib.parse import quote

from cli.answers import Json
from cli.parsing import Argument, Group, flag
from cli.terminal import naming
from cli.terminal.options import connected, json_option, project_option, workspace_option
from cli.terminal.text import one_line, print_json
from service.failure import Failure

if TYPE_CHECKING:
    from cli.terminal.api import Api

app = Group()
workspaces = app.group("workspace", "List or create workspaces.")
projects = app.group("project", "List, create or delete projects.")
members = app.group("member", "List or change who has which role.")
keys = app.group("key", "List, create or revoke a project's engine keys.")
sessions = app.group("session", "List, open or close a project's sessions.")

roles_project_option = Argument("--project", metavar="NAME", help="Roles in this project, not the workspace.")


@workspaces.command(json_option, name="list")
def list_workspaces(as_json: bool) -> None:
    """List your workspaces."""
    with connected() as api:
        _list(api.items("/workspaces"), as_json, "workspaces", ID="id", NAME="name", ROLE="myRole")


@workspaces.command(Argument("name"), json_option, name="create")
def create_workspace(name: str, as_json: bool) -> None:
    """Create a workspace, which you then own."""
    with connected() as api:
        made = api.post("/workspaces", {"name": name})
    _done(made, as_json, f"Created the workspace {_called(made)}.")


@projects.command(Argument("--workspace", metavar="NAME", help="Only this one's."), json_option, name="list")
def list_projects(workspace: str | None, as_json: bool) -> None:
    """List your projects."""
    with connected() as api:
        found = api.items("/projects")
        if workspace is not None:
            id = naming.workspace(api, workspace)["id"]
            found = [each for each in found if each["workspaceId"] == id]
        if not as_json:
            names = naming.names_of(api, "/workspaces")
            found = [each | {"in": names.get(each["workspaceId"], each["workspaceId"])} for each in found]
    _list(found, as_json, "projects", ID="id", NAME="name", WORKSPACE="in", ROLE="myRole")


@projects.command(Argument("name"), workspace_option, json_option, name="create")
def create_project(name: str, workspace: str | None, as_json: bool) -> None:
    """Create a project."""
    with connected() as api:
        made = api.post(f"/workspaces/{naming.workspace(api, workspace)['id']}/projects", {"name": name})
    _done(made, as_json, f"Created the project {_called(made)}.")


@projects.command(
    Argument("project", metavar="NAME", help="Or its id."),
    Argument("--confirm", metavar="NAME", help="Its exact name. A terminal asks for it."),
    json_option,
    name="delete",
)
def delete_project(project: str, confirm: str | None, as_json: bool) -> None:
    """Erase a project's data and the repository that Handoff made for it. This cannot be undone."""
    with connected() as api:
        found = naming.project(api, project)
        if confirm is None:
            warning = one_line(f"This erases the project {_called(found)} for good.")
            if not sys.stdin.isatty():
                raise Failure(f"{warning} Give its name with --confirm.")
            print(f"{warning}\nType its name to go on: ", end="", file=sys.stderr, flush=True)
            if not (confirm := sys.stdin.readline().removesuffix("\n")):
                raise Failure("Nothing was deleted.")
        api.send("DELETE", f"/projects/{found['id']}", confirm=confirm)
    _done(found, as_json, f"Deleted the project {_called(found)}.")


@members.command(workspace_option, roles_project_option, json_option, name="list")
def list_members(workspace: str | None, project: str | None, as_json: bool) -> None:
    """List who has a role in a workspace or a project."""
    with connected() as api:
        found = api.items(_members_of(api, workspace, project)[0])
    _list(found, as_json, "members", USER="userId", ROLE="role", **{"FROM": "source"} if project else {})


@members.command(
    Argument("user"),
    Argument(
        "role",
        help="viewer, developer, maintainer or owner.",
        type=str.lower,
        choices=["viewer", "developer", "maintainer", "owner"],
    ),
    workspace_option,
    roles_project_option,
    json_option,
    name="set",
)
def set_member(
    user: str,
    role: Literal["viewer", "developer", "maintainer", "owner"],
    workspace: str | None,
    project: str | None,
    as_json: bool,
) -> None:
    """Give USER a role. One in a project replaces that in its workspace."""
    with connected() as api:
        path, place = _members_of(api, workspace, project)
        made = api.send("PUT", f"{path}/{quote(user.strip(), safe='', errors='replace')}", {"role": role})
    _done(made, as_json, f"{made['userId']} now has the role {role} in {place}.")


@members.command(Argument("user"), workspace_option, roles_project_option, json_option, name="remove")
def remove_member(user: str, workspace: str | None, project: str | None, as_json: bool) -> None:
    """End USER's role in a project, or all their roles in a workspace and its projects."""
    user = user.strip()
    with connected() as api:
        path, place = _members_of(api, workspace, project)
        held = next((each for each in api.items(path) if each["userId"] == user), None)
        if held and held.get("source") == "workspace":
            raise Failure(
                f"{user}'s role in {place} comes from the workspace. Leave out --project to end it."
            )
        # Also with no role here, since they may have some in the workspace's projects.
        api.send("DELETE", f"{path}/{quote(user, safe='', errors='replace')}")
        if not held:
            rest = "" if project else " Any role of theirs in its projects has ended."
            raise Failure(f"{user!r} had no role in {place}: check the spelling.{rest}")
    rest = " Any role in its workspace now applies." if project else ""
    _done(held, as_json, f"Removed {user} from {place}.{rest}")


def _members_of(api: Api, workspace: str | None, project: str | None) -> tuple[str, str]:
    if project is None:
        found = naming.workspace(api, workspace)
        return f"/workspaces/{found['id']}/members", f"the workspace {found['name']}"
    if workspace is not None:
        raise Failure("Give --workspace or --project, not both.")
    found = naming.project(api, project)
    return f"/projects/{found['id']}/members", f"the project {found['name']}"


@keys.command(project_option, json_option, name="list")
def list_keys(project: str | None, as_json: bool) -> None:
    """List a project's engine keys. The keys themselves are not stored."""
    with connected() as api:
        found = api.items(f"/projects/{naming.project(api, project)['id']}/engine-keys")
    _list(found, as_json, "engine keys", ID="id", NAME="name", BY="createdBy", CREATED="createdAt")


@keys.command(Argument("name"), project_option, json_option, name="create")
def create_key(name: str, project: str | None, as_json: bool) -> None:
    """Print a new key for an engine's HANDOFF_ENGINE_KEY. It is shown only this once."""
    with connected() as api:
        made = api.post(f"/projects/{naming.project(api, project)['id']}/engine-keys", {"name": name})
    _done(made, as_json, made["key"])


@keys.command(Argument("key", metavar="NAME", help="Or its id."), project_option, json_option, name="revoke")
def revoke_key(key: str, project: str | None, as_json: bool) -> None:
    """Revoke an engine key, at once."""
    with connected() as api:
        found = naming.key(api, naming.project(api, project)["id"], key)
        api.send("DELETE", f"/projects/{found['projectId']}/engine-keys/{found['id']}")
    _done(found, as_json, f"Revoked the key {_called(found)}.")


@sessions.command(
    project_option, flag("--open", "Leave out the closed ones.", dest="only_open"), json_option, name="list"
)
def list_sessions(project: str | None, only_open: bool, as_json: bool) -> None:
    """List a project's sessions."""
    with connected() as api:
        found = api.items(f"/projects/{naming.project(api, project)['id']}/sessions")
    found = [each for each in found if not only_open or each["status"] == "active"]
    columns = {"ID": "id", "NAME": "name", "KEY": "key", "STATUS": "status", "BY": "createdBy"}
    _list(found, as_json, "sessions", **columns, OPENED="createdAt")


@sessions.command(Argument("name", nargs="?"), project_option, json_option, name="open")
def open_session(name: str | None, project: str | None, as_json: bool) -> None:
    """Open a session."""
    with connected() as api:
        made = api.post(f"/projects/{naming.project(api, project)['id']}/sessions", {"name": name})
    _done(made, as_json, f"Opened the session {_called(made)}.")


@sessions.command(
    Argument("session", metavar="NAME", help="Or its id."), project_option, json_option, name="close"
)
def close_session(session: str, project: str | None, as_json: bool) -> None:
    """Close a session. That withdraws its offers and stops its agents."""
    with connected() as api:
        found = naming.session(api, naming.project(api, project)["id"], session, only_open=True)
        closed = api.post(f"/projects/{found['projectId']}/sessions/{found['id']}/close")
    _done(closed, as_json, f"Closed the session {_called(closed)}.")


def _called(thing: Json) -> str:
    return f"{thing['name']} ({thing['id']})" if thing["name"] else str(thing["id"])


def _list(found: list[Json], as_json: bool, what: str, /, **fields: str) -> None:
    if as_json:
        print_json(found)
    else:
        from cli.terminal import tables

        tables.print_table(found, fields, f"There are no {what}.")


def _done(thing: Json, as_json: bool, sentence: str) -> None:
    if as_json:
        print_json(thing)
    else:
        print(one_line(sentence))
