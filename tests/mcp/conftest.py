import pytest

from tests.mcp.servers import Scripted


@pytest.fixture
async def scripted(tmp_path):
    server = Scripted(tmp_path)
    yield server
    for connector in server.connectors:
        await connector.aclose()
