"""A project's git repository and how it came to be."""

from datetime import datetime
from enum import StrEnum
from typing import Literal
from uuid import UUID

from domain.wire import Wire

DEFAULT_BRANCH = "main"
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


class Location(Wire):
    provider: Provider
    external_id: str
    url: str
    # None where a hosted repository's was not given: no host is asked.
    default_branch: str | None


class Repository(Location):
    project_id: UUID
    origin: Literal["created", "adopted"]
    provisioned_by: str
    created_at: datetime


class Bootstrap(Wire):
    status: Literal["not_started", "retrying", "failed", "done", "adopted"]
    steps: list[str]
    attempts: int
    last_error: str | None
