import os

import pytest
from handoff_client import Client, UserClient

from tests.client.gateway import Gateway
from tests.support.project import ok


@pytest.fixture(autouse=True)
def no_variables(monkeypatch):
    for name in [name for name in os.environ if name.startswith("HANDOFF_")]:
        if name != "HANDOFF_RUNTIME_DIR":
            monkeypatch.delenv(name)


@pytest.fixture
def key(project):
    return ok(project.post(f"{project.path}/engine-keys", {"name": "Tests"}))["key"]


@pytest.fixture
def gateway(stack):
    with Gateway(stack) as running:
        yield running


@pytest.fixture
def client(gateway, key):
    with Client(gateway.url, engine_key=key, retry_for=60) as connected:
        yield connected


@pytest.fixture
def session(client, project):
    return client.session(project.session_id).as_agent("po")


@pytest.fixture
def user(stack, project):
    with UserClient(stack.url, token=stack.token(project.owner)) as connected:
        yield connected
