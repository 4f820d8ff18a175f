"""A project's repository and git connections."""

import asyncio

from fastapi import APIRouter

from api.access import Maintainer, Viewer
from api.waiting import start_settled
from domain import hosted_addresses
from domain.errors import Refusal
from domain.handoffs import Stage
from domain.repositories import Bootstrap, Branch, HostedProvider, Provider, Repository
from domain.wire import Title, Wire
from lifecycle import managing, starting
from store import repositories

router = APIRouter(prefix="/projects/{projectId}/git", tags=["git"])

# Five attempts take about 10 s.
_PROVISIONING_SECONDS = 14


class Adoption(Wire):
    external_id: Title
    default_branch: Branch | None = None


class WithRepository(Wire):
    repository: Repository


class GitConnection(Wire):
    provider: HostedProvider


@router.get("/repository")
async def get_repository(user: Viewer) -> Repository | None:
    return await user.database.read(repositories.get, user.project_id)


@router.get("/bootstrap")
async def get_bootstrap(user: Viewer) -> Bootstrap:
    return await user.database.read(repositories.bootstrap, user.project_id)


@router.post("/local/repository", status_code=201)
async def provision_repository(user: Maintainer) -> WithRepository:
    """Changes nothing where the project has a repository."""
    if started := await user.database.write(starting.provisioning, user.project_id, user.id):
        started = await start_settled(user, started, _PROVISIONING_SECONDS)
    if repository := await user.database.read(repositories.get, user.project_id):
        return WithRepository(repository=repository)
    unfinished = "The repository is not made yet. The request is stored, and a worker will carry it out."
    error = started.last_error if started and started.stage == Stage.FAILED else None
    raise Refusal(503, "provisioning_failed", error or unfinished)


@router.post("/{provider}/repository/adopt", status_code=201)
async def adopt_repository(user: Maintainer, provider: Provider, body: Adoption) -> WithRepository:
    """Contacts no host. Adopting the same one again changes nothing but a `defaultBranch` that is given."""
    branch = body.default_branch or None  # A form sends an empty field.
    if provider == Provider.LOCAL:
        # Loaded on first use: most API processes never need libgit2, which is large.
        from api import adoption

        folders = user.services.adopt_dir, user.services.repos_dir
        location = await asyncio.to_thread(adoption.locate, body.external_id, branch, *folders)
    else:
        location = hosted_addresses.locate(provider, body.external_id, branch)
    adopted = await user.database.write(managing.adopt, user.project_id, location, user.id, branch)
    return WithRepository(repository=adopted)


@router.delete("/repository", status_code=204)
async def forget_repository(user: Maintainer) -> None:
    """Only an adopted one. It touches no file."""
    await user.database.write(managing.forget_repository, user.project_id, user.id)


@router.put("/connections/{provider}")
async def add_git_connection(user: Maintainer, provider: HostedProvider) -> GitConnection:
    """Records that the project has a credential there. No secret is stored."""
    await user.database.write(managing.set_connection, user.project_id, provider, user.id, exists=True)
    return GitConnection(provider=provider)


@router.delete("/connections/{provider}", status_code=204)
async def remove_git_connection(user: Maintainer, provider: HostedProvider) -> None:
    await user.database.write(managing.set_connection, user.project_id, provider, user.id, exists=False)
