import pytest

from tests.console.browsing import visitors
from tests.support.browser import chromium


@pytest.fixture(scope="module")
def browser(stack):
    """For one module, and after the stack, because asyncio.run() cannot be called while it is open."""
    with chromium() as running:
        yield running


@pytest.fixture
def visit(browser, stack):
    with visitors(browser, stack) as visit:
        yield visit
