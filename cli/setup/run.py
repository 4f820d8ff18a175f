"""From nothing to a project that an engine can work in. It needs no server, and works beside one."""

import asyncio
import getpass
import os
import secrets
import shlex
from pathlib import Path
from uuid import UUID

from pydantic import TypeAdapter

from cli.setup import files
from cli.terminal.text import one_line
from domain.errors import Refusal
from domain.projects import EngineKey, NewEngineKey, Project, Workspace
from domain.wire import MAX_BIGINT, USER_ID, Title
from lifecycle import teams
from operations import postgres
from service import connections, home, pipeline_file
from service.failure import Failure
from service.settings import Settings, checked, from_environment
from store import engine_keys, projects, version
from store.paging import Window
from store.transaction import Tx

PIPELINE, FOR_YOU, FOR_THE_ENGINE = Path("pipeline.toml"), Path("handoff.env"), Path("engine.env")
_ENGINE_URL = "http://127.0.0.1:4000"
_ONE_INIT_AT_A_TIME = UUID(int=2)
_ALL = Window(limit=MAX_BIGINT - 1)
_NAME: TypeAdapter[str] = TypeAdapter(Title)


def set_up(user: str | None, workspace: str | None, project: str | None) -> None:
    user = None if user is None else checked("--user", USER_ID, user.strip())
    workspace = None if workspace is None else checked("--workspace", _NAME, workspace.strip())
    project = None if project is None else checked("--project", _NAME, project.strip())
    found = home.load_settings()
    pipeline = found.pipeline or PIPELINE.absolute()
    with files.alone_in(Path()):
        kept = {each for each in (pipeline, FOR_YOU, FOR_THE_ENGINE) if os.path.lexists(each)}
        if not found.pipeline:
            files.create(pipeline, Path(__file__).with_name(PIPELINE.name).read_text(encoding="utf-8"), 0o644)
        pipeline_file.load(pipeline)
        with postgres.reached(may_create=True) as settings:
            _prepare(settings)
            with postgres.transaction(settings) as tx:
                try:
                    key = _earlier_key(tx) or _new_key(tx, settings, user, workspace, project)
                except Refusal as refusal:
                    raise Failure(one_line(str(refusal))) from None
                made = _names(tx, key, user, workspace, project)
                tx.connection.commit()
        # The key was written before its commit and is put in place after it, so no kill can lose it.
        if FOR_THE_ENGINE not in kept:
            files.draft_of(FOR_THE_ENGINE).rename(FOR_THE_ENGINE)
        files.create(FOR_YOU, _for_you(settings, pipeline, key))
    _report(settings, made, pipeline, kept)


def _prepare(settings: Settings) -> None:
    """A database that is in use is not upgraded in passing."""
    with postgres.transaction(settings) as tx:
        found = version.current(tx)
    if found is None:
        asyncio.run(connections.migrate_database(settings))
    elif problem := connections.schema_problem(found):
        raise Failure(problem)
    signs_in = home.load_settings()
    if not (signs_in.jwt_secret or signs_in.jwks_url):
        with home.locked(settings.home):
            home.ensure_secrets(settings.home)


def _earlier_key(tx: Tx) -> EngineKey | None:
    is_there = os.path.lexists(FOR_THE_ENGINE)
    written = files.token_in(FOR_THE_ENGINE if is_there else files.draft_of(FOR_THE_ENGINE), "engine_key")
    tx.lock_request(_ONE_INIT_AT_A_TIME)
    key = engine_keys.find(tx, written)[0] if written else None
    if is_there and not key:
        raise Failure(
            f"{FOR_THE_ENGINE} holds no key that works here: it was revoked, or is another deployment's. "
            f"Load {FOR_YOU} to reach that one, or move both files away to begin anew."
        )
    return key


def _new_key(
    tx: Tx, settings: Settings, user: str | None, workspace: str | None, project: str | None
) -> EngineKey:
    user = user or next(iter(settings.admins), None) or _login_name()
    workspace, project = workspace or "My team", project or checked("--project", _NAME, Path.cwd().name)
    team = _named(projects.workspaces_of(tx, user, _ALL).items, workspace)
    team = team or teams.create_workspace(tx, workspace, user)
    its_own = [each for each in projects.visible_to(tx, user, _ALL).items if each.workspace_id == team.id]
    place = _named(its_own, project) or teams.create_project(tx, team.id, project, user)
    key = teams.create_key(tx, place.id, "handoff init", user)
    files.write_draft(FOR_THE_ENGINE, _for_the_engine(settings, key))
    return key


def _login_name() -> str:
    try:
        return getpass.getuser()
    except KeyError, OSError:
        raise Failure("This account has no login name. Name the owner with --user.") from None


def _named[T: (Workspace, Project)](known: list[T], name: str) -> T | None:
    same = [each for each in known if each.name == name]
    if len(same) > 1:
        raise Failure(
            f"More than one {type(same[0]).__name__.lower()} is called {name!r}. Choose another name."
        )
    return same[0] if same else None


def _names(tx: Tx, key: EngineKey, user: str | None, workspace: str | None, project: str | None) -> str:
    teams_of_its_maker = {
        each.id: each.name for each in projects.workspaces_of(tx, key.created_by, _ALL).items
    }
    team = teams_of_its_maker.get(workspace_id := projects.workspace_of(tx, key.project_id), workspace_id)
    name = projects.name_of(tx, key.project_id)
    made = one_line(f"{key.created_by} has the project {name}, in the workspace {team}")
    if user not in (None, key.created_by) or workspace not in (None, team) or project not in (None, name):
        raise Failure(f"This folder is already set up: {made}. Use another folder for another project.")
    return made


def _for_the_engine(settings: Settings, key: NewEngineKey) -> str:
    token = settings.engine_token or files.token_in(FOR_YOU, "engine_token") or secrets.token_hex(32)
    values = {"url": settings.public_url, "project_id": key.project_id, "engine_key": key.key}
    values |= {"engine_token": token, "service_token_header": settings.service_token_header}
    return f"# For the engine. It opens one project. Keep it out of version control.\n{files.exports(values)}"


def _for_you(settings: Settings, pipeline: Path, key: EngineKey) -> str:
    given = from_environment()
    # Also those of a running `handoff up`, so that its restart is still where the engine looks for it.
    values = settings.model_dump(
        include={"home", "host", "port", "url", "service_token_header"}, exclude_defaults=True
    )
    engine_url = given.engine_url or home.glance().get("own_engine_url") or _ENGINE_URL
    values |= {"pipeline": pipeline, "engine_url": engine_url}
    values |= {
        "engine_token": files.token_in(FOR_THE_ENGINE, "engine_token") or "",
        "project_id": key.project_id,
    }
    token = f'export HANDOFF_TOKEN="$(handoff token -- {shlex.quote(key.created_by)})"\n'
    return (
        "# For `handoff up` and your own commands, not for the engine. Keep it out of version control.\n"
        + files.exports(values)
        + ("" if settings.jwks_url else f"# Valid for 12 hours. Load this file again for a new one.\n{token}")
    )


def _report(settings: Settings, made: str, pipeline: Path, kept: set[Path]) -> None:
    purposes = {
        pipeline: "the agents, and which offers need no click",
        FOR_YOU: "variables for `handoff up` and your own commands",
        FOR_THE_ENGINE: "variables for the engine, with its key",
    }
    print(f"{made}.\n")
    for path, purpose in purposes.items():
        print(f"  {'Kept ' if path in kept else 'Wrote'} {one_line(path.name):<15}{purpose}")
    if files.token_in(FOR_YOU, "engine_token") != files.token_in(FOR_THE_ENGINE, "engine_token"):
        raise Failure(
            f"{FOR_YOU} and {FOR_THE_ENGINE} must have the same HANDOFF_ENGINE_TOKEN. Copy that line."
        )
    print(
        "\nThe last two hold secrets. Start Handoff, or restart it if it is running:\n\n"
        f"  . ./{FOR_YOU} && handoff up\n\n"
        f"In another terminal, serve your engine at the HANDOFF_ENGINE_URL of {FOR_YOU}, for example:\n\n"
        f"  . ./{FOR_THE_ENGINE} && uvicorn engine:engine --port 4000"
    )
    if settings.jwks_url:
        print("\nFor terminal commands, set HANDOFF_TOKEN to a token from your identity provider.")
