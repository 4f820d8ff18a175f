from contextlib import ExitStack

import pytest
from hypothesis import settings

from tests.support.deployment import Deployment
from tests.support.servers import running_servers

settings.register_profile("seeded", derandomize=True, database=None, deadline=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def servers(tmp_path_factory):
    """Shared by all tests, so none may kill them."""
    with running_servers(tmp_path_factory.mktemp("servers")) as running:
        yield running


@pytest.fixture(scope="session")
def stack(servers, tmp_path_factory):
    """One `handoff up` that tests share, each in a project of its own."""
    with Deployment(tmp_path_factory.mktemp("stack"), servers) as deployment:
        deployment.start("up")
        yield deployment


@pytest.fixture
def project(stack):
    return stack.project()


@pytest.fixture
def deploy(servers, tmp_path_factory):
    """Makes a migrated Deployment with these settings, and nothing started."""
    with ExitStack() as exits:
        yield lambda **given: exits.enter_context(
            Deployment(tmp_path_factory.mktemp("own"), servers, **given)
        )


@pytest.fixture
def expendable(tmp_path):
    """A Deployment on servers of its own, which the test may kill."""
    with running_servers(tmp_path) as own, Deployment(tmp_path, own, namespace="default") as deployment:
        yield deployment
