"""Which repository a project has, and which git credentials."""

from uuid import UUID

from sqlalchemy import bindparam, delete, exists, func, select, update
from sqlalchemy.dialects.postgresql import insert

from domain.handoffs import Stage
from domain.repositories import Bootstrap, Location, Repository
from store import activations, projects, schema
from store.schema import project_git_connections, project_repositories, repo_bootstraps
from store.transaction import Tx

_GET = select(project_repositories).where(project_repositories.c.project_id == bindparam("project"))
_INSERT = insert(project_repositories)
_ADOPT = _INSERT.values(origin="adopted").on_conflict_do_nothing().returning(project_repositories)
_ORIGIN = select(
    projects.stands(bindparam("project")),
    _GET.with_only_columns(project_repositories.c.origin).scalar_subquery(),
)
_attempt = insert(repo_bootstraps).values(attempts=1)
_NOTE_ATTEMPT = _attempt.on_conflict_do_update(
    index_elements=["project_id"],
    set_={name: _attempt.excluded[name] for name in ("status", "steps", "last_error")}
    | {"attempts": repo_bootstraps.c.attempts + 1},
)
_CONNECTED = select(exists().where(project_git_connections.c.project_id == bindparam("project")))
_BEING_MADE = exists().where(
    schema.activations.c.project_id == bindparam("project"),
    activations.IS_UNDER_WAY,
    schema.activations.c.stage == Stage.PROVISIONING,
)
# In one statement, or an attempt that succeeds between two would look like one that was given up.
_BOOTSTRAP = select(repo_bootstraps, _BEING_MADE.label("being_made")).where(
    repo_bootstraps.c.project_id == bindparam("project")
)
# Ids are random, so the first few are a fair sample, and the primary key finds them at once.
SOME_MADE = func.array(
    select(project_repositories.c.url)
    .filter_by(origin="created")
    .order_by(project_repositories.c.project_id)
    .limit(15)
    .correlate(None)
    .scalar_subquery()
)


def some_made(tx: Tx) -> list[str]:
    """The URLs of a few of the repositories that Handoff made."""
    return list(tx.scalar(select(SOME_MADE)))


def get(tx: Tx, project_id: UUID) -> Repository | None:
    row = tx.first(_GET, project=project_id)
    return Repository.served_at(tx.public_url, row._asdict()) if row else None


def origin(tx: Tx, project_id: UUID) -> tuple[bool, str | None]:
    """Whether the project stands, and where its repository came from."""
    stands, found = tx.one(_ORIGIN, project=project_id)
    return stands, found


def add_made(tx: Tx, project_id: UUID, location: Location, user_id: str) -> None:
    tx.execute(_INSERT, project_id=project_id, origin="created", provisioned_by=user_id, **vars(location))


def adopt(tx: Tx, project_id: UUID, location: Location, user_id: str) -> Repository | None:
    """None if the project has a repository, or another project has this local one."""
    row = tx.first(_ADOPT, project_id=project_id, provisioned_by=user_id, **vars(location))
    return Repository.served_at(tx.public_url, row._asdict()) if row else None


def set_branch(tx: Tx, project_id: UUID, branch: str) -> Repository:
    change = update(project_repositories).filter_by(project_id=project_id).values(default_branch=branch)
    return Repository.served_at(tx.public_url, tx.one(change.returning(project_repositories))._asdict())


def note_attempt(tx: Tx, project_id: UUID, status: str, steps: list[str], error: str | None) -> None:
    tx.execute(_NOTE_ATTEMPT, project_id=project_id, status=status, steps=steps, last_error=error)


def remove(tx: Tx, project_id: UUID) -> None:
    tx.execute(delete(project_repositories).filter_by(project_id=project_id))
    # A failure from before the adoption is no longer why the project has none.
    tx.execute(delete(repo_bootstraps).filter_by(project_id=project_id))
    tx.execute(insert(repo_bootstraps), project_id=project_id, status="forgotten", steps=[], attempts=0)


def bootstrap_status(tx: Tx, project_id: UUID) -> str | None:
    status: str | None = tx.scalar(select(repo_bootstraps.c.status).filter_by(project_id=project_id))
    return status


def bootstrap(tx: Tx, project_id: UUID) -> Bootstrap:
    row = tx.first(_BOOTSTRAP, project=project_id)
    repository = get(tx, project_id)
    if repository and repository.origin == "adopted":
        return Bootstrap(status="adopted", steps=[], attempts=row.attempts if row else 0, last_error=None)
    if row is None or row.status == "forgotten":
        return Bootstrap(status="not_started", steps=[], attempts=0, last_error=None)
    # Whatever was trying has been stopped, or its session closed.
    gave_up = row.status == "retrying" and not row.being_made
    return Bootstrap(**row._asdict() | ({"status": "failed"} if gave_up else {}))


def is_being_made(tx: Tx, project_id: UUID) -> bool:
    return bool(tx.scalar(select(_BEING_MADE), project=project_id))


def has_connection(tx: Tx, project_id: UUID) -> bool:
    return bool(tx.scalar(_CONNECTED, project=project_id))


def set_connection(tx: Tx, project_id: UUID, provider: str, made_by: str | None) -> bool:
    """Whether that changed anything."""
    key = {"project_id": project_id, "provider": provider}
    if made_by:
        add = insert(project_git_connections).on_conflict_do_nothing().returning(project_git_connections)
        return bool(tx.first(add, **key, connected_by=made_by))
    return bool(tx.count(delete(project_git_connections).filter_by(**key)))
