"""The fixtures import what they need themselves, so that the unit tests load no server's library."""

import gc
from contextlib import ExitStack

import pytest
from hypothesis import settings

gc.set_threshold(50_000)  # By default, a tenth of the CPU goes to looking through the libraries' objects.

settings.register_profile("seeded", derandomize=True, database=None, deadline=None)
settings.load_profile("seeded")

_SLOW = (
    *("chaos", "upgrade", "operations", "survival", "test_benchmarks", "commands", "integration"),
    *("storage/test_life_cycle", "contract/test_activation", "contract/test_input", "contract/test_repo"),
)


def pytest_collection_modifyitems(items):
    """Files of slow tests go first, so that no worker begins one while the others finish."""
    items.sort(key=lambda item: not item.nodeid.removeprefix("tests/").startswith(_SLOW))


@pytest.fixture(scope="session")
def servers(tmp_path_factory):
    """Shared by all tests of one worker, so none may kill them."""
    from tests.support.servers import running_servers

    with running_servers(tmp_path_factory.mktemp("servers"), syncing=False) as running:
        yield running


@pytest.fixture(scope="session")
def stack(servers, tmp_path_factory):
    """One `handoff up` that tests share, each in a project of its own."""
    from tests.support.deployment import Deployment

    with Deployment(tmp_path_factory.mktemp("stack"), servers) as deployment:
        deployment.start("up")
        yield deployment


@pytest.fixture
def project(stack):
    return stack.project()


@pytest.fixture
def deploy(servers, tmp_path_factory):
    """Makes a migrated Deployment with these settings, and nothing started."""
    from tests.support.deployment import Deployment

    with ExitStack() as exits:
        yield lambda **given: exits.enter_context(
            Deployment(tmp_path_factory.mktemp("own"), servers, **given)
        )


@pytest.fixture
def expendable(tmp_path):
    """A Deployment on servers of its own, which the test may kill."""
    from tests.support.deployment import Deployment
    from tests.support.servers import running_servers

    with running_servers(tmp_path) as own, Deployment(tmp_path, own, namespace="default") as deployment:
        yield deployment
