"""The three requests of git's smart HTTP protocol."""

from fastapi import APIRouter, Response

from activities.volume import path_of
from api.git_http import disk
from api.git_http.backend import FETCH, PUSH, Exchange
from api.git_http.callers import ROLE_TO_PUSH, Fetcher, GitCaller, Pusher
from api.git_http.refusals import GitRoute
from domain.errors import Refusal
from domain.repositories import GIT_PATH, Provider
from domain.roles import require
from store import repositories

router = APIRouter(prefix=GIT_PATH + "{projectId}.git", route_class=GitRoute, include_in_schema=False)


@router.get("/info/refs")
async def list_refs(caller: Fetcher, service: str = "") -> Response:
    if service not in (FETCH, PUSH):
        raise Refusal(400, "invalid_input", "This address is for `git clone`, over the smart HTTP protocol.")
    if service == PUSH:
        require(caller.role, ROLE_TO_PUSH)
    return await _exchange(caller, service)


@router.post(f"/{FETCH}")
async def fetch(caller: Fetcher) -> Response:
    return await _exchange(caller, FETCH)


@router.post(f"/{PUSH}")
async def push(caller: Pusher) -> Response:
    return await _exchange(caller, PUSH)


async def _exchange(caller: GitCaller, service: str) -> Response:
    repository = await caller.database.read(repositories.get, caller.project_id)
    if repository is None:
        raise Refusal(404, "not_found", "The project has no repository yet.")
    if repository.provider != Provider.LOCAL:
        raise Refusal(404, "not_found", f"The project's repository is hosted at {repository.url}")
    path, adopted = path_of(repository.url), repository.origin == "adopted"
    if adopted and service == PUSH:
        raise Refusal(403, "fetch_only", "This repository is adopted, so Handoff takes no push to it.")
    if adopted:
        path = await disk.adopted_git_dir(path, caller.services.adopt_dir)
    return Exchange(caller, service, path, adopted=adopted)
