"""A project's git repository and how it came to be."""

import re
from collections.abc import Mapping
from datetime import datetime
from enum import StrEnum
from typing import Annotated, Any, Literal, Self
from uuid import UUID

from pydantic import AfterValidator, Field, StringConstraints

from domain.errors import InvalidInput
from domain.wire import MAX_ID_LENGTH, Wire

DEFAULT_BRANCH = "main"
# Under the API's address.
GIT_PATH = "/git/"
MAX_PROVISION_FAILURES = 5
BOOTSTRAP_STEPS = (
    "create_repo",
    "commit_pr_template",
    "commit_branching_policy",
    "create_dev_branch",
    "create_qa_branch",
)


class Provider(StrEnum):
    LOCAL = "local"
    GITHUB = "github"
    GITLAB = "gitlab"


HostedProvider = Literal["github", "gitlab"]


# The rules of `git check-ref-format --branch`.
_NO_BRANCH = re.compile(r"[\x00-\x20\x7f~^:?*\[\\]|\.\.|@\{|//|/\.|\.lock(/|$)|^[-./]|[./]$|^(@|HEAD)$")


def _branch(name: str) -> str:
    name = name.removeprefix("refs/heads/")
    if _NO_BRANCH.search(name):
        raise ValueError("must be a name that git allows for a branch")
    return name


Branch = Annotated[
    str, StringConstraints(strip_whitespace=True, max_length=MAX_ID_LENGTH), AfterValidator(_branch)
]


class NotAdoptable(InvalidInput):
    def __init__(self, cause: str, field: str = "externalId") -> None:
        super().__init__(field, cause, "repository_not_adoptable")


class Location(Wire):
    provider: Provider
    external_id: str
    url: str
    # None where a hosted repository's was not given: no host is asked.
    default_branch: str | None


class Repository(Location):
    project_id: UUID
    clone_url: str = Field(description="What to give `git clone`, on any machine.")
    origin: Literal["created", "adopted"]
    provisioned_by: str
    created_at: datetime

    @classmethod
    def served_at(cls, public_url: str, stored: Mapping[str, Any]) -> Self:
        """The address is not stored, so it follows the deployment's."""
        ours = f"{public_url}{GIT_PATH}{stored['project_id']}.git"
        return cls(**stored, clone_url=ours if stored["provider"] == Provider.LOCAL else stored["url"])


class Bootstrap(Wire):
    status: Literal["not_started", "retrying", "failed", "done", "adopted"]
    steps: list[str]
    attempts: int
    last_error: str | None
