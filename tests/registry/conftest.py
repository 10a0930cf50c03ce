import pytest

from signoff_connectors.registry import Registry
from tests.registry.standin import McpRegistry


@pytest.fixture(scope="session")
def _registry_server():
    with McpRegistry() as server:
        yield server


@pytest.fixture
def upstream(_registry_server):
    _registry_server.reset()
    return _registry_server


@pytest.fixture
def folder(tmp_path):
    (tmp_path / ".vendo").mkdir()
    return tmp_path / ".vendo"


@pytest.fixture
def registry(folder):
    return Registry(folder)
