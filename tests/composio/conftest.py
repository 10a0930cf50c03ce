import pytest

from signoff_connectors.composio import composio_connector
from tests.composio.standin import KEY, Composio


@pytest.fixture(scope="session")
def _composio_server():
    with Composio() as server:
        yield server


@pytest.fixture
def composio(_composio_server):
    _composio_server.reset()
    return _composio_server


@pytest.fixture
def connector(composio):
    return composio_connector(KEY, ["gmail", "slack", "hackernews"], base_url=composio.url)
